import { nextBatch, recordBatch, review } from '../../controllers/zone-aware-update/domain/batch.ts';
import { digest, forecast, isExpected } from '../../controllers/zone-aware-update/domain/digest.ts';
import { plan } from '../../controllers/zone-aware-update/domain/plan.ts';
import { batchLimit, readPolicy } from '../../controllers/zone-aware-update/domain/policy.ts';
import { pausedStatus } from '../../controllers/zone-aware-update/domain/status.ts';
import { ago, each, ordinals, snapshot } from '../support/snapshots.ts';

const NEW = { revision: 'v2' };
const UNREADY = { ready: false, since: ago(1) };
const SEEN = { updateRevision: 'v2' };
const ZONE_A = [0, 3, 6, 9];
const ALL = [...Array(12).keys()];
const valid = { statefulset: 'web', maxUnavailable: 3 };

/** The ordinals of the next batch, or else why there is none. */
function verdict(options) {
  const next = plan(snapshot(options));
  return next.type === 'replace' ? ordinals(nextBatch(next).pods) : (next.cause ?? next.type);
}

describe('a batch', () => {
  test('grows by the factor up to the cap, and never overflows', () => {
    const policy = readPolicy({ ...valid, maxUnavailable: 10, exponentialFactor: '1.5' });
    expect([0, 1, 2, 3, 4, 5, 6, 2 ** 31].map((step) => batchLimit(policy, 12, step))).toEqual([
      1, 1, 2, 3, 5, 7, 10, 10,
    ]);
  });

  test('takes a percentage of the wanted replicas, rounded up', () => {
    const limit = (maxUnavailable, replicas) =>
      batchLimit(readPolicy({ ...valid, maxUnavailable, exponentialFactor: '0' }), replicas, 0);
    expect([limit('30%', 12), limit('7%', 100), limit('1%', 3)]).toEqual([4, 7, 1]);
  });

  test('is foreseen, unless the cached pods are older than the cached status', () => {
    const status = {
      updateRevision: 'v2',
      updateStep: 1,
      deletedReplicas: 1,
      oldReplicas: { a: 4, b: 4, c: 4 },
    };
    expect(ordinals(forecast(snapshot({ status, pods: { 9: NEW } })).batch.pods)).toEqual([6, 3]);
    expect(forecast(snapshot({ status }))).toBeUndefined();
  });

  test('takes ordinals in numeric order', () => {
    const status = { updateRevision: 'v2', updateStep: 3 };
    expect(verdict({ status, pods: each(ZONE_A, NEW) })).toEqual([10, 7, 4]);
  });

  test('starts the ramp again for a new revision, also while paused', () => {
    const status = { updateRevision: 'v1.5', updateStep: 3, deletedReplicas: 3 };
    expect(verdict({ status })).toEqual([9]);
    expect(pausedStatus(snapshot({ status }))).toMatchObject({
      updateRevision: 'v2',
      updateStep: 0,
      pausedRollout: true,
    });
  });

  test('ignores steps that a dry run only reported, upstream’s runaway ones too', () => {
    const status = {
      updateRevision: 'v2',
      updateStep: 40,
      deletedReplicas: 3,
      oldReplicas: { a: 4, b: 4, c: 4 },
    };
    expect(verdict({ status })).toEqual([9]);
  });
});

test.each([
  ['statefulset', { statefulset: undefined }],
  ['statefulset', { statefulset: '../secrets' }],
  ['maxUnavailable', { maxUnavailable: undefined }],
  ...[0, -1, '0%', '3', '1.5%', ''].map((maxUnavailable) => ['maxUnavailable', { maxUnavailable }]),
  ...['0.5', '-2', 'fast', '', ' ', 'NaN', '1e999', '0x2'].map((exponentialFactor) => [
    'exponentialFactor',
    { exponentialFactor },
  ]),
])('a bad spec.%s is named with its fix: %j', (field, spec) => {
  expect(plan(snapshot({ spec }))).toEqual({
    type: 'invalid',
    problem: expect.stringMatching(`^spec.${field} is .*: set it to`),
  });
});

test.each([
  [
    'a terminating pod holds the repair of a pod that failed during the rollout',
    { status: SEEN, pods: { 5: { terminating: true }, 3: UNREADY } },
    'WaitingForPods',
  ],
  [
    'so does a new pod that is not ready',
    { status: SEEN, pods: { 9: { ...NEW, ...UNREADY }, 3: UNREADY } },
    'WaitingForPods',
  ],
  ['a missing pod holds the next zone', { pods: { ...each(ZONE_A, NEW), 0: null } }, 'WaitingForPods'],
  ['a missing pod holds the finish', { pods: { ...each(ALL, NEW), 0: null } }, 'WaitingForPods'],
  ['a surplus pod does not hide a missing one', { pods: { 1: null, 12: {} } }, 'WaitingForPods'],
  ['a scale-down goes first', { pods: { 13: {} } }, 'WaitingForPods'],
  ['ordinals may start above zero', { set: { firstOrdinal: 1 }, pods: { 0: null, 12: {} } }, [12]],
  ['the StatefulSet’s own count must agree', { set: { allReady: false } }, 'WaitingForPods'],
  ['a missing pod does not hold a first repair', { pods: { 1: null, 3: UNREADY } }, [3]],
  [
    'pods that fail in two zones during a rollout are not repaired',
    { status: SEEN, pods: each([3, 4], UNREADY) },
    'UnreadyOldPods',
  ],
  [
    'an unready pod of the good revision waits its turn',
    { status: SEEN, pods: { 4: UNREADY } },
    'UnreadyOldPods',
  ],
  [
    'one of an abandoned revision does not',
    { status: SEEN, pods: { 4: { ready: false, revision: 'bad' }, 7: UNREADY } },
    [4],
  ],
  [
    'an unscheduled old pod is repaired',
    { pods: { 5: { ...UNREADY, node: undefined, zone: undefined } } },
    [5],
  ],
  ['no zone at all is a wait, not a crash', { pods: each(ALL, { zone: undefined }) }, 'UnknownZone'],
  [
    'a pod with no revision is left alone',
    { pods: { ...each(ALL, NEW), 2: { revision: undefined } } },
    'finish',
  ],
  ['a dry run needs no OnDelete', { spec: { dryRun: true }, set: { onDelete: false } }, [9]],
  ['an unobserved StatefulSet is not trusted', { set: { observed: false } }, 'StatefulSetLagging'],
  [
    'an older resource has precedence',
    { rivals: [{ name: 'z', createdAt: '2026-01-01T00:00:00Z' }] },
    'Superseded',
  ],
  ['a younger one does not', { rivals: [{ name: 'a', createdAt: '2026-01-03T00:00:00Z' }] }, [9]],
  [
    'pod trouble outside a rollout is ignored',
    { set: { updateRevision: 'v1' }, pods: { 1: null, 2: UNREADY } },
    'settled',
  ],
])('%s', (_, options, expected) => {
  expect(verdict(options)).toEqual(expected);
});

test('a reason stays short however many replicas are missing', () => {
  const state = snapshot();
  state.set.replicas = 2 ** 31 - 1;
  expect(plan(state).reason).toBe(
    'Waiting for StatefulSet web to create web-12, web-13, web-14, web-15 and 2147483631 more',
  );
});

describe('a batch that is tried again', () => {
  const status = { updateRevision: 'v2', updateStep: 1 };
  const batch = nextBatch(plan(snapshot({ status, pods: { 9: NEW } })));
  const now = (pods, rest = {}) => snapshot({ status, ...rest, pods: { 9: NEW, ...pods } });
  const replacement = { ...NEW, ...UNREADY, uid: 'again' };

  test.each([
    ['is finished past its own missing pod', now({ 6: null }), [3]],
    ['is finished past its own starting pod', now({ 6: replacement }), [3]],
    ['stops if that pod is starting in another zone', now({ 6: { ...replacement, zone: 'b' } }), []],
    ['stops for any other missing pod', now({ 6: null, 1: null }), []],
    ['stops if the revision has changed', now({}, { set: { updateRevision: 'v3' } }), []],
    ['stops if the cap was lowered', now({}, { spec: { maxUnavailable: 1 } }), []],
    ['stops if a dry run began', now({}, { spec: { dryRun: true } }), []],
  ])('%s', (_, state, due) => {
    expect(ordinals(review(batch, state).due)).toEqual(due);
  });

  test('is recorded once, with old pods counted as before it', () => {
    const recorded = recordBatch(batch, batch.pods, now({ 6: replacement }));
    expect(recorded).toMatchObject({ updateStep: 2, deletedReplicas: 2, oldReplicas: { a: 3, b: 4, c: 4 } });
    expect(recordBatch(batch, batch.pods, now({}, { status: recorded }))).toBeUndefined();
  });
});

test('an overwrite of the StatefulSet’s currentRevision is signalled, and our own write of it is not', () => {
  const [unwritten, written] = ['v1', 'v2'].map((currentRevision) =>
    digest(snapshot({ pods: each(ALL, NEW), set: { currentRevision } })),
  );
  expect(written).not.toEqual(unwritten);
  expect([isExpected(unwritten, written), isExpected(written, unwritten)]).toEqual([true, false]);
});
