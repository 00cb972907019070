import fc from 'fast-check';
import { failureOf, OverdueError } from '../../activities/failure.ts';
import { KubeError } from '../../clients/kubernetes/transport.ts';
import { PermanentError } from '../../domain/errors.ts';
import { backoffMs } from '../../domain/lifecycle.ts';
import { heartbeatTimeoutAfterSuccess, retryPauseMs } from '../../domain/pressure.ts';

fc.configureGlobal({ seed: 20_261_230 });

const kube = (code: number) => new KubeError(code, 'no');
const library = (fields: object) => Object.assign(new Error('no'), fields);
const circular = new Error('no');
circular.cause = circular;

describe('a failed step', () => {
  test.each([
    ['a 403', 1, kube(403)],
    ['a reworded 403', 1, new Error('cannot scale', { cause: kube(403) })],
    ['a 403 among other failures', 1, new AggregateError([kube(500), kube(403)], 'two writes failed')],
    ['a 401, after which there may be a new token', 2, kube(401)],
    ['an invalid object', 2, kube(422)],
    ['a refusal by AWS', 2, library({ name: 'AccessDeniedException', $metadata: { httpStatusCode: 400 } })],
    ['a 403 from an HTTP library', 2, library({ response: { status: 403 } })],
    ['a refusal over gRPC', 2, library({ code: 7, details: 'no' })],
  ])('ends on %s at attempt %i, and is not permanent', (_, last, error) => {
    expect([1, 2].find((attempt) => failureOf(error, attempt).nonRetryable)).toBe(last);
    expect(failureOf(error, last).type).toBe('Refused');
  });

  test.each([
    ...[404, 409, 429, 500, 503].map((code) => [`a ${code}`, kube(code)]),
    ['throttling by AWS', library({ name: 'ThrottlingException', $metadata: { httpStatusCode: 400 } })],
    ['a program’s exit code', library({ code: 7 })],
    ['an error that is its own cause', circular],
    ['a thrown null', null],
  ])('is left to Temporal’s retries on %s', (_, error) => {
    expect(failureOf(error, 4)).toMatchObject({ type: 'Error', nonRetryable: false });
  });

  test('stays permanent if the controller says so of a refusal', () => {
    expect(failureOf(new PermanentError('no', { cause: kube(403) }), 1).type).toBe('PermanentError');
  });

  test('is handed back to the workflow if the attempt was overdue', () => {
    const error = new AggregateError([kube(500), new OverdueError('late')], 'two writes failed');
    expect(failureOf(error, 1)).toMatchObject({ type: 'Overdue', nonRetryable: true });
  });
});

test('a longer heartbeat timeout is kept only while steps are slow', () => {
  expect(heartbeatTimeoutAfterSuccess(20_000, 12_000)).toBe(20_000);
  expect(heartbeatTimeoutAfterSuccess(20_000, 300)).toBe(5_000);
});

describe('the pause after a failed pass', () => {
  const failures = fc.integer({ min: 1, max: 2_000 });
  const jitter = fc.double({ min: 0, max: 1, maxExcluded: true, noNaN: true });

  test('is the usual backoff while workers keep up', () => {
    fc.assert(
      fc.property(failures, fc.nat(150), jitter, (count, delayMs, share) => {
        expect(retryPauseMs(count, delayMs, share)).toBe(backoffMs(count, share));
      }),
    );
  });

  test('is half a minute to a minute while they are far behind, unless the backoff is longer', () => {
    fc.assert(
      fc.property(failures, fc.integer({ min: 2_000 }), jitter, (count, delayMs, share) => {
        const pauseMs = retryPauseMs(count, delayMs, share);
        expect(pauseMs).toBeGreaterThanOrEqual(Math.max(30_000, backoffMs(count, share)));
        expect(pauseMs).toBeLessThanOrEqual(Math.max(60_000, backoffMs(count, share)));
      }),
    );
  });
});
