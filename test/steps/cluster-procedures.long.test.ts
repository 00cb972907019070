// Backups, restoring and TLS, under both operators.
import './cluster/site.ts';
import './cluster/backups.ts';
import './cluster/tls.ts';
