// The lifecycle loop on a Temporal worker in this process, with no watcher. The parts share that worker.
import './lifecycle/signals.ts';
import './lifecycle/timers.ts';
import './lifecycle/failures.ts';
import './lifecycle/runs.ts';
import './lifecycle/suspension.ts';
import './lifecycle/fence.ts';
import './lifecycle/secrets.ts';
import './lifecycle/writes.ts';
import './lifecycle/approval.ts';
