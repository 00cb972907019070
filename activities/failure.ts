import { ApplicationFailure } from '@temporalio/activity';
import { KubeError } from '../clients/kubernetes/transport.ts';
import { messageOf, PermanentError } from '../domain/errors.ts';
import { PERMANENT_FAILURE } from '../domain/lifecycle.ts';

/** What Temporal is told of a failed attempt: one line of text, and whether and when to try again. */
export function failureOf(error: unknown): ApplicationFailure {
  const permanent = error instanceof PermanentError;
  return ApplicationFailure.create({
    message: messageOf(error),
    type: permanent ? PERMANENT_FAILURE : 'Error',
    nonRetryable: permanent,
    nextRetryDelay: error instanceof KubeError ? error.retryAfterMs : undefined,
  });
}
