import { proxySinks, type WorkflowInterceptors } from '@temporalio/workflow';
import type { CacheSinks } from './sinks.ts';

const sinks = proxySinks<CacheSinks>();

/** Tells the worker which workflow tasks it has handled, so it can notice a restored Temporal. Not in history. */
export function interceptors(): WorkflowInterceptors {
  return {
    internals: [
      {
        activate(input, next): void {
          next(input);
          // The workflow's clock shows when its task started. A query or a rejected update leaves no task in history.
          if (!input.activation.jobs?.some((job) => job.queryWorkflow ?? job.doUpdate))
            sinks.cache.taskSeen(Date.now());
        },
      },
    ],
  };
}
