// Reused volumes, changes of machine type and dead stores, under both operators.
import './cluster/site.ts';
import './cluster/reuse.ts';
import './cluster/machines.ts';
import './cluster/setbacks.ts';
