import { ApplicationFailure } from '@temporalio/activity';
import { KubeError } from '../clients/kubernetes/transport.ts';
import { messageOf, PermanentError } from '../domain/errors.ts';
import { PERMANENT_FAILURE } from '../domain/lifecycle.ts';
import { OVERDUE_FAILURE, REFUSED_FAILURE } from '../domain/pressure.ts';

/** The attempt has stopped itself, because Temporal may have given up on it. The step starts anew, with more time. */
export class OverdueError extends Error {}

/** Kubernetes turns down the request itself, or its credentials. */
const REJECTED = [400, 401, 405, 413, 415, 422];
/** How AWS and Google Cloud name a missing permission, whatever HTTP status comes with it. */
const DENIED = /^(AccessDenied|UnauthorizedOperation|PERMISSION_DENIED|UNAUTHENTICATED)/;
/** gRPC's PERMISSION_DENIED and UNAUTHENTICATED. */
const GRPC_DENIED = [7, 16];

/** Where the common HTTP, gRPC and cloud libraries say what a server answered. */
interface LibraryError extends Error {
  code?: unknown;
  details?: unknown;
  status?: unknown;
  statusCode?: unknown;
  response?: { status?: unknown; statusCode?: unknown };
  $metadata?: { httpStatusCode?: unknown };
}

/** The error, and every error that it wraps. */
function unwrap(error: unknown): LibraryError[] {
  const found = new Set([error]);
  for (const each of found) {
    const { cause, errors } = Object(each) as { cause?: unknown; errors?: unknown };
    for (const inner of [cause, errors].flat()) found.add(inner);
  }
  return [...found].map((each) => Object(each) as LibraryError);
}

/**
 * How many attempts a step gets after this error. Kubernetes' 403 is final. Other refusals get a second attempt, which
 * may have a new token or a fresh read, or find that a cloud was only throttling.
 */
function attemptsAt(error: LibraryError): number {
  if (error instanceof KubeError)
    return error.code === 403 ? 1 : REJECTED.includes(error.code) ? 2 : Infinity;
  const { name, code, details, status, statusCode, response, $metadata } = error;
  const answers = [
    name,
    code,
    status,
    statusCode,
    response?.status,
    response?.statusCode,
    $metadata?.httpStatusCode,
  ];
  const denied =
    answers.some((each) => each === 401 || each === 403 || (typeof each === 'string' && DENIED.test(each))) ||
    (typeof details === 'string' && GRPC_DENIED.some((each) => each === code));
  return denied ? 2 : Infinity;
}

function finalType(error: unknown, attempt: number): string | undefined {
  if (error instanceof PermanentError) return PERMANENT_FAILURE;
  const errors = unwrap(error);
  if (errors.some((each) => each instanceof OverdueError)) return OVERDUE_FAILURE;
  return errors.some((each) => attempt >= attemptsAt(each)) ? REFUSED_FAILURE : undefined;
}

/** What Temporal is told of a failed attempt: one line of text, and whether and when to try again. */
export function failureOf(error: unknown, attempt: number, details?: unknown[]): ApplicationFailure {
  const type = finalType(error, attempt);
  return ApplicationFailure.create({
    message: messageOf(error),
    type: type ?? 'Error',
    details,
    nonRetryable: type !== undefined,
    nextRetryDelay: error instanceof KubeError ? error.retryAfterMs : undefined,
  });
}
