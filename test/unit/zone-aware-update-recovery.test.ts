// A bad revision must not spread, and a good one must end an outage.
import { nextBatch, review } from '../../controllers/zone-aware-update/domain/batch.ts';
import { digest, isExpected } from '../../controllers/zone-aware-update/domain/digest.ts';
import { downBefore } from '../../controllers/zone-aware-update/domain/outage.ts';
import { plan } from '../../controllers/zone-aware-update/domain/plan.ts';
import { podFacts, updateFacts } from '../../controllers/zone-aware-update/domain/snapshot.ts';
import { ago, each, NOW, ordinals, snapshot } from '../support/snapshots.ts';

const ALL = [...Array(12).keys()];
const DOWN = { ready: false, since: ago(60) };
const BLIP = { ready: false, since: ago(1) };
const replaced = (seconds, rest = {}) => ({
  revision: 'v2',
  createdAt: ago(seconds),
  since: ago(seconds),
  ...rest,
});
/** The status once v2 has been seen, and once its first batch has gone. */
const SEEN = { updateRevision: 'v2' };
const BEGUN = { updateRevision: 'v2', updateStep: 1 };
const outageOf = (numbers) => ({ revision: 'v2', pods: numbers.map(String) });

function verdict(options) {
  const next = plan(snapshot(options));
  if (next.type === 'wait') return next.until ? `wait ${(next.until - NOW) / 1000}s` : next.cause;
  if (next.type !== 'replace') return next.type;
  const { pods, skipsGates } = nextBatch(next);
  return `${ordinals(pods)}${skipsGates ? ' past the gates' : ''}`;
}
const table = (rows) =>
  test.each(rows)('%s', (_, options, expected) => expect(verdict(options)).toBe(expected));

describe('with minReadySeconds', () => {
  const set = { minReadyMs: 120_000 };
  table([
    ['a new pod must stay ready that long', { set, status: BEGUN, pods: { 9: replaced(40) } }, 'wait 81s'],
    ['the next batch then goes', { set, status: BEGUN, pods: { 9: replaced(121) } }, '6,3'],
    [
      'the clock starts again when the pod has been unready',
      { set, status: BEGUN, pods: { 9: replaced(500, { since: ago(1) }) } },
      'wait 120s',
    ],
    [
      'the slowest pod of a batch counts',
      { set, status: BEGUN, pods: { 9: replaced(100), 6: replaced(90) } },
      'wait 31s',
    ],
    [
      'so does an old pod in another zone',
      { set, status: SEEN, pods: { 4: { since: ago(20) } } },
      'wait 101s',
    ],
    [
      'a pod that does not say since when it is ready is not available',
      { set, status: BEGUN, pods: { 9: replaced(500, { since: undefined }) } },
      'WaitingForPods',
    ],
    ['a repair waits too', { set, status: BEGUN, pods: { 9: replaced(40), 6: BLIP } }, 'wait 81s'],
    [
      'the revision is not recorded as good before its last pod is available',
      { set, status: BEGUN, pods: { ...each(ALL, replaced(500)), 2: replaced(40) } },
      'wait 81s',
    ],
    [
      'a new resource does not wait for a StatefulSet that has nothing to roll',
      {
        set: { ...set, updateRevision: 'v1' },
        status: { updateRevision: '' },
        pods: { 2: { since: ago(1) } },
      },
      'finish',
    ],
    [
      'a pod that is being rolled back need not become available first',
      { set, pods: { 6: replaced(40, { revision: 'bad' }) } },
      '6',
    ],
  ]);

  test('the watcher signals when a pod becomes ready, so that the workflow sets its timer', () => {
    const [starting, ready] = [false, true].map((ready) =>
      digest(snapshot({ set, status: BEGUN, pods: { 9: replaced(0, { ready }) } })),
    );
    expect(ready).not.toEqual(starting);
    expect([starting, digest(snapshot())].map((before) => isExpected(before, ready))).toEqual([false, false]);
  });
});

describe('the gates', () => {
  table([
    [
      'hold a pod that fails after the revision began',
      { status: BEGUN, pods: { 9: replaced(90), 6: BLIP } },
      '6',
    ],
    ['hold it before the first batch too', { status: SEEN, pods: { 6: BLIP } }, '6'],
    [
      'hold it if it is of an abandoned revision',
      { status: BEGUN, pods: { 9: replaced(90), 4: { ...DOWN, revision: 'bad' } } },
      '4',
    ],
    [
      'hold it if it was never scheduled',
      { status: SEEN, pods: { 5: { ...BLIP, node: undefined, zone: undefined } } },
      '5',
    ],
    ['hold it though the status was lost', { pods: { 9: replaced(90), 6: BLIP } }, '6'],
    ['let a pod through that was down before', { pods: { 6: DOWN } }, '6 past the gates'],
    [
      'let it through later, though it has been ready for a moment since',
      { status: BEGUN, outage: outageOf([6]), pods: { 9: replaced(90), 6: DOWN, 3: DOWN } },
      '6 past the gates',
    ],
    [
      'hold a pod that was down before, has recovered, and fails for a moment',
      { status: BEGUN, outage: outageOf([6]), pods: { 9: replaced(90), 6: BLIP } },
      '6',
    ],
    [
      'let a pod through that stays down while the revision has no pod yet',
      { status: SEEN, pods: each([4, 5], DOWN) },
      '4 past the gates',
    ],
    [
      'let a pod through that failed before the first new pod, though nothing noted that',
      { status: BEGUN, pods: { 9: replaced(50), 4: DOWN, 5: DOWN } },
      '4 past the gates',
    ],
    [
      'do not heed the record of another revision',
      { status: SEEN, outage: { revision: 'v1.5', pods: ['6'] }, pods: { 6: BLIP } },
      '6',
    ],
  ]);

  test('hold a repair that the last release planned, or that may no longer skip them', () => {
    const batch = nextBatch(plan(snapshot({ pods: { 6: DOWN } })));
    const later = snapshot({ pods: { 9: replaced(90), 6: BLIP } });
    expect(review(batch, later).due).toEqual([]);
    expect(ordinals(review({ ...batch, skipsGates: undefined }, later).due)).toEqual([6]);
  });

  test('a pod that is ready between two crashes counts as down before', () => {
    const { rollout } = plan(snapshot({ pods: { 4: { crashedAt: ago(200) }, 5: { crashedAt: ago(4000) } } }));
    expect([...downBefore(rollout)]).toEqual(['4']);
  });
});

describe('a broken pod whose peer in another zone is unready without it', () => {
  const broken = { ...DOWN, revision: 'bad', createdAt: ago(60) };
  const back = { set: { updateRevision: 'v1' }, status: { updateRevision: 'bad', updateStep: 1 } };
  table([
    ['is rolled back', { ...back, pods: { 0: broken, 1: BLIP } }, '0 past the gates'],
    [
      'is rolled back if it fails only after the template was put back',
      { ...back, status: { updateRevision: 'v1' }, pods: { 0: broken, 1: BLIP } },
      '0 past the gates',
    ],
    ['is rolled forward', { pods: { 1: broken, 2: BLIP } }, '1 past the gates'],
    ['goes before a peer in the active zone', { pods: { 1: broken, 0: BLIP } }, '1 past the gates'],
    [
      'is rolled back to a revision that never finished',
      { pods: { 0: { ...BLIP, revision: 'v2' }, 1: broken } },
      '1 past the gates',
    ],
  ]);
});

describe('an outage that the revision is to end', () => {
  const during = (pods, rest = {}) => ({
    status: BEGUN,
    outage: outageOf(ALL),
    pods: { ...each(ALL, DOWN), ...pods },
    ...rest,
  });
  table([
    ['is repaired from one pod on', { pods: each(ALL, DOWN) }, '9 past the gates'],
    ['goes on once that pod is available', during({ 9: replaced(2) }), '6,3 past the gates'],
    ['gives that pod time to start', during({ 9: replaced(2, { ready: false }) }), 'wait 28s'],
    [
      'then goes on, for it may need its peers',
      during({ 9: replaced(30, { ready: false }) }),
      '6,3 past the gates',
    ],
    ['waits for that pod to be created', during({ 9: null }), 'WaitingForPods'],
    [
      'unless Kubernetes will not create it before the others are ready',
      during({ 9: null }, { set: { ordered: true } }),
      '6,3 past the gates',
    ],
    ['waits for a pod to stop', during({ 9: { ...DOWN, terminating: true, stopsAt: ago(0) } }), 'wait 30s'],
    [
      'but not for ever',
      during({ 9: { ...DOWN, terminating: true, stopsAt: ago(30) } }),
      '6,3 past the gates',
    ],
    ['is repaired outside the active zone', { pods: each([4, 5], DOWN) }, '4 past the gates'],
    ['though not for a pod that has only just failed', { pods: { 4: BLIP } }, 'wait 29s'],
    [
      'takes in pods that fail later, in any zone, subject to the gates',
      { status: BEGUN, outage: outageOf([9]), pods: { 9: replaced(90), 4: DOWN, 5: DOWN } },
      '4',
    ],
    [
      'but not pods that fail for a moment',
      { status: BEGUN, outage: outageOf([9]), pods: { 9: replaced(90), 4: BLIP, 5: BLIP } },
      'wait 29s',
    ],
    [
      'takes in the abandoned revision’s pods that fail later, for the new pod may need them',
      {
        status: BEGUN,
        outage: outageOf([9]),
        pods: { 9: replaced(90, { ready: false }), 4: { ...DOWN, revision: 'bad' } },
      },
      '4',
    ],
    [
      'takes no ready pod while a correction is not ready',
      { status: BEGUN, outage: outageOf(ALL), pods: each([9, 10, 11], replaced(900, { ready: false })) },
      'WaitingForPods',
    ],
  ]);
});

test('a reason names every pod that is awaited, old and new', () => {
  const { reason } = plan(snapshot({ status: BEGUN, pods: { 9: replaced(90, { ready: false }), 4: BLIP } }));
  expect(reason).toBe('Waiting for web-9, web-4 in a, b to be ready');
});

test('the watcher signals when the reason should name a pod that the last batch did not delete', () => {
  const [both, peer] = [false, true].map((ready) =>
    digest(
      snapshot({
        status: BEGUN,
        pods: { ...each(ALL, replaced(900)), 0: replaced(5, { ready }), 1: replaced(900, BLIP) },
      }),
    ),
  );
  expect(peer).not.toEqual(both);
  expect(isExpected(both, peer)).toBe(false);
});

test('a pod that is ready, and only too young to be available, is not noted as down', () => {
  const { rollout } = plan(snapshot({ set: { minReadyMs: 120_000 }, pods: { 4: { since: ago(5) } } }));
  expect([...downBefore(rollout)]).toEqual([]);
});

test('the ramp starts at one pod for as long as no pod has been replaced', () => {
  const dryRun = { updateRevision: 'v2', updateStep: 1, oldReplicas: { a: 5, b: 4, c: 4 } };
  expect(verdict({ status: dryRun })).toBe('9');
});

test('times are read from a pod as the kubelet reports them', () => {
  const [created, crashed, ready] = ['10:00:00', '10:05:00', '10:06:00'].map((at) => `2026-01-02T${at}Z`);
  const facts = podFacts({
    metadata: { creationTimestamp: created, ownerReferences: [{ kind: 'StatefulSet', controller: true }] },
    spec: {},
    status: {
      phase: 'Running',
      conditions: [{ type: 'Ready', status: 'True', lastTransitionTime: ready }],
      containerStatuses: [{ lastState: {} }, { lastState: { terminated: { finishedAt: crashed } } }],
    },
  });
  expect([facts.createdAt, facts.crashedAt, facts.since]).toEqual([created, crashed, ready].map(Date.parse));
});

test.each(['', 'v2', ' ', '{"not": "ours"'])('a damaged record of an outage names no pod: %j', (text) => {
  const { outage } = updateFacts({ metadata: { annotations: { 'pawl.dev/down-before': text } } });
  expect(verdict({ status: SEEN, outage, pods: { 6: BLIP } })).toBe('6');
});
