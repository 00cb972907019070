import type { Sinks } from '@temporalio/workflow';
import type { Report, Target } from '../domain/lifecycle.ts';

/** How a workflow reaches its worker's logs and metrics. Sinks are not called during replay. */
export interface PassSinks extends Sinks {
  pawl: {
    passEnded(target: Target, end: Report | 'gone', startedAt: number, endedAt: number): void;
    /** A pass has begun, this long after the watcher saw the change that it is for. */
    eventReached(delayMs: number): void;
  };
}

export interface CacheSinks extends Sinks {
  cache: {
    /** The worker has handled the workflow task that started at this time. */
    taskSeen(startedAt: number): void;
  };
}
