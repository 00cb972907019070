import { status } from '@grpc/grpc-js';
import type { Info } from '@temporalio/activity';
import { defaultPayloadConverter } from '@temporalio/common';
import { aborted } from '../async.ts';
import { grpcCode, type Temporal } from './connection.ts';

/** Resolves only if Temporal says that it still waits for this attempt. The SDK's own heartbeat gives no answer. */
export async function confirmAttempt(
  temporal: Temporal,
  { namespace, taskToken }: Info,
  /** Each heartbeat replaces those of the last. */
  details: unknown[],
  signal: AbortSignal,
): Promise<void> {
  const plain = details.map((each) => defaultPayloadConverter.toPayload(each));
  const payloads = (await temporal.config.codecs?.[0]?.encode(plain)) ?? plain;
  const { cancelRequested, activityPaused, activityReset } = await temporal
    .call((client) =>
      client.withAbortSignal(signal, () =>
        client.workflowService.recordActivityTaskHeartbeat({ namespace, taskToken, details: { payloads } }),
      ),
    )
    .catch((error: unknown) => {
      throw grpcCode(error) === status.NOT_FOUND ? new Error('Temporal has given up on this attempt') : error;
    });
  // The SDK's next heartbeat gets the same answer and aborts `signal`. Ending sooner would count as a failure of the step.
  if (cancelRequested || activityPaused || activityReset) await aborted(signal);
  signal.throwIfAborted();
}
