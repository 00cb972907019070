import { ActivityFailure, ApplicationFailure, isCancellation } from '@temporalio/workflow';
import { messageOf } from '../domain/errors.ts';
import { PERMANENT_FAILURE } from '../domain/lifecycle.ts';
import { REFUSED_FAILURE } from '../domain/pressure.ts';

/** Describes a step's final failure, for a pass that goes on without it. Any other error is thrown again. */
export function stepFailure(error: unknown): { message: string; permanent: boolean } {
  if (!(error instanceof ActivityFailure) || isCancellation(error)) throw error;
  const { cause } = error;
  return {
    message: messageOf(cause),
    permanent: cause instanceof ApplicationFailure && cause.type === PERMANENT_FAILURE,
  };
}

export function isRefusal(error: unknown): boolean {
  return (
    error instanceof ActivityFailure &&
    error.cause instanceof ApplicationFailure &&
    error.cause.type === REFUSED_FAILURE
  );
}
