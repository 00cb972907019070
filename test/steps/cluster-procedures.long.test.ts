// The procedures that span many passes, under both operators.
import './cluster/site.ts';
import './cluster/backups.ts';
