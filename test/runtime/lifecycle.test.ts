// These share one Pawl, which costs more to start than most of them do to run.
import './lifecycle/signals.ts';
import './lifecycle/failures.ts';
import './lifecycle/runs.ts';
