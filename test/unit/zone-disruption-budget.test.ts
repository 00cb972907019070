import { decide, evictionOf, exemption } from '../../controllers/zone-disruption-budget/domain/eviction.ts';
import { covers, podFacts } from '../../controllers/zone-disruption-budget/domain/snapshot.ts';
import { outcomeOf, tally } from '../../controllers/zone-disruption-budget/domain/tally.ts';
import { budget, counted, labels, webSet } from '../support/budget-snapshots.ts';
import { ago, each, NOW } from '../support/snapshots.ts';

const UNREADY = { ready: false };
const UNSCHEDULED = { ready: false, node: undefined, zone: undefined };
const reserved = (n, secondsAgo, uid = `${n}`) => ({
  disruptedPods: { [`web-${n}`]: new Date(ago(secondsAgo)).toISOString() },
  disruptedPodUids: uid ? { [`web-${n}`]: uid } : undefined,
});
const evict = (snapshots, ordinals, dryRun = false) =>
  decide(
    [snapshots].flat(),
    ordinals.map((n) => ({ name: `web-${n}`, dryRun })),
  );
const reasons = (...args) => evict(...args).answers.map(({ reason }) => reason);

describe('the count', () => {
  test('takes a percentage of all zones’ pods, rounded up', () =>
    expect(tally(counted({ pods: { 4: UNREADY } })).status).toEqual({
      expectedPods: { a: 4, b: 4, c: 4 },
      desiredHealthy: { a: 1, b: 1, c: 1 },
      currentHealthy: { a: 4, b: 3, c: 4 },
      currentUnhealthy: { a: 0, b: 1, c: 0 },
      disruptionsAllowed: { a: 0, b: 2, c: 0 },
    }));

  test.each([
    ['no pod is down', {}, [3, 3, 3], 'Healthy'],
    ['the cap is above a zone’s size', { spec: { maxUnavailable: 9 } }, [4, 4, 4], 'Healthy'],
    ['the cap is 0', { spec: { maxUnavailable: 0 } }, [0, 0, 0], 'Healthy'],
    ['a pod is terminating', { pods: { 0: { terminating: true } } }, [2, 0, 0], 'ZoneDisrupted'],
    ['a pod is missing', { pods: { 1: null } }, [0, 2, 0], 'ZoneDisrupted'],
    ['a replacement has no node', { pods: { 1: UNSCHEDULED } }, [0, 2, 0], 'ZoneDisrupted'],
    ['a whole zone is missing', { pods: each([2, 5, 8, 11], null) }, [0, 0, 0], 'ZoneDisrupted'],
    ['two zones have a pod down', { pods: { 0: null, 1: UNREADY } }, [0, 0, 0], 'ZonesDisrupted'],
    [
      'a pod is missing from no known zone',
      { pods: { 1: null }, status: { expectedPods: {} } },
      [0, 0, 0],
      'UnknownZone',
    ],
    ['a scale-up has not created its pod', { sets: [{ ...webSet, replicas: 13 }] }, [0, 0, 0], 'UnknownZone'],
    ['a surplus pod could hide a missing one', { pods: { 1: null, 12: {} } }, [0, 2, 0], 'ZoneDisrupted'],
    [
      'another StatefulSet has lost its only pod',
      { sets: [webSet, { ...webSet, name: 'web-d', replicas: 1 }] },
      [0, 0, 0],
      'UnknownZone',
    ],
    [
      'a scale-down is over',
      { sets: [{ ...webSet, replicas: 11 }], pods: { 11: null } },
      [3, 3, 3],
      'Healthy',
    ],
    ['a replacement is up in another zone', { pods: { 0: { zone: 'b' } } }, [3, 3, 3], 'Healthy'],
    ['a replica is up and has other labels', { pods: { 0: { labels: {} } } }, [3, 3, 3], 'Healthy'],
    [
      'a replacement has yet to get its labels',
      { pods: { 0: { labels: {}, ready: false } } },
      [2, 0, 0],
      'ZoneDisrupted',
    ],
    ['a pod is reserved', { status: reserved(0, 119) }, [2, 0, 0], 'ZoneDisrupted'],
    ['a reservation has expired', { status: reserved(0, 120) }, [3, 3, 3], 'Healthy'],
    ['a reserved pod has been replaced', { status: reserved(0, 1, 'earlier') }, [3, 3, 3], 'Healthy'],
    ['upstream has reserved a pod', { status: reserved(0, 5, null) }, [2, 0, 0], 'ZoneDisrupted'],
    [
      'that pod has been replaced',
      { status: reserved(0, 5, null), pods: { 0: { createdAt: ago(4) } } },
      [3, 3, 3],
      'Healthy',
    ],
  ])('when %s', (_, changes, allowed, cause) => {
    const result = tally(counted(changes));
    expect(Object.values(result.status.disruptionsAllowed)).toEqual(allowed);
    expect(outcomeOf(result, NOW)).toMatchObject({ state: 'Settled', cause });
  });

  test('asks for a pass when a reservation expires', () =>
    expect(outcomeOf(tally(counted({ status: reserved(0, 20) })), NOW).recheckMs).toBe(100_000));

  test('is quick for a StatefulSet of two billion replicas', () =>
    expect(tally(counted({ sets: [{ ...webSet, replicas: 2e9 }] })).down).toMatch(/^web-12, .* more$/));

  test('includes a Deployment’s pods in a percentage, and leaves out a finished Job’s', () => {
    const owned = (kind, phase) => ({
      metadata: {
        name: 'p',
        ownerReferences: [{ kind, apiVersion: 'apps/v1', name: 'o', controller: true }],
      },
      spec: {},
      status: { phase },
    });
    expect(podFacts(owned('Job', 'Succeeded'))).toBeUndefined();
    expect(podFacts(owned('StatefulSet', 'Failed'))).toMatchObject({ set: 'o', ready: false });
    const { set, replicated } = podFacts(owned('ReplicaSet', 'Running'));
    expect(tally(counted({ sets: [], pods: each([...Array(12).keys()], { set, replicated }) })).cap).toBe(3);
  });
});

describe('evictions', () => {
  test('spend one zone’s allowance, and close the others in the same write', () => {
    const { answers, statuses } = evict(counted(), [0, 1, 3, 0, 6, 9]);
    expect(answers).toEqual([
      { reason: 'DisruptionAllowed' },
      {
        reason: 'DeniedByZdb',
        refusal: 'ZoneDisruptionBudget web allows no disruption in b while pods are down in a (web-0)',
      },
      { reason: 'DisruptionAllowed' },
      { reason: 'AlreadyDisrupted' },
      { reason: 'DisruptionAllowed' },
      {
        reason: 'DeniedByZdb',
        refusal: 'ZoneDisruptionBudget web allows only 3 pods to be down in a (web-0, web-3, web-6)',
      },
    ]);
    expect(statuses.get('web')).toMatchObject({
      disruptionsAllowed: { a: 0, b: 0, c: 0 },
      disruptedPods: { 'web-0': '2026-01-03T00:00:00Z' },
      disruptedPodUids: { 'web-0': '0', 'web-3': '3', 'web-6': '6' },
    });
  });

  test('go by the pods, and not by a status that is out of date', () =>
    expect(reasons(counted({ pods: { 4: UNREADY } }), [0, 4, 7])).toEqual([
      'DeniedByZdb',
      'NotReadyPod',
      'DisruptionAllowed',
    ]));

  test('of a reserved pod are refused once another zone has failed', () =>
    expect(reasons(counted({ status: reserved(0, 5), pods: { 1: UNREADY } }), [0])).toEqual(['DeniedByZdb']));

  test('need every budget’s consent, and reserve in all or none', () => {
    const { answers, statuses } = evict(
      [counted(), counted({ name: 'tight', spec: { maxUnavailable: 1 } })],
      [0, 3],
    );
    expect(answers[1].refusal).toMatch(/^ZoneDisruptionBudget tight allows only 1 pod/);
    expect([...statuses.values()].map(({ disruptedPods }) => Object.keys(disruptedPods))).toEqual([
      ['web-0'],
      ['web-0'],
    ]);
  });

  test.each([
    ['budget', { dryRun: true }, false],
    ['request', {}, true],
  ])('in a dry run of the %s are allowed and write nothing', (_, spec, dryRun) =>
    expect(evict(counted({ spec, pods: { 4: UNREADY } }), [0, 7], dryRun)).toEqual({
      answers: [
        { reason: 'DryRun', refusal: expect.stringContaining('down in b') },
        { reason: 'DisruptionAllowed' },
      ],
      statuses: new Map(),
    }),
  );

  test.each([
    [{ spec: { maxUnavailable: undefined } }, 'is invalid: spec.maxUnavailable is missing: set it to'],
    [{ spec: { maxUnavailable: -1 } }, 'is invalid: spec.maxUnavailable is -1: set it to'],
    [{ spec: { maxUnavailable: '0%' } }, 'raise spec.maxUnavailable'],
    [{ pods: { 0: { zone: undefined } } }, 'give node node-a a zone label'],
    [{ sets: [{ ...webSet, replicas: 13 }] }, 'whose zone is unknown is down (web-12)'],
  ])('under %j are refused with the cause', (changes, refusal) =>
    expect(evict(counted(changes), [0]).answers[0].refusal).toContain(refusal),
  );

  test('are dated no earlier than their pod, on a slow clock', () => {
    const slow = counted({ pods: { 0: { createdAt: NOW + 9_000 } } });
    const { disruptedPods } = evict(slow, [0]).statuses.get('web');
    expect(tally({ ...slow, budget: budget({}, { disruptedPods }) }).disrupted).toEqual(['a']);
  });

  const running = { phase: 'Running', conditions: [{ type: 'Ready', status: 'True' }] };
  test.each([
    [undefined, {}, 'canIgnoreZdb'],
    [{ status: { phase: 'Pending' } }, {}, 'canIgnoreZdb'],
    [{ status: { phase: 'Failed' } }, {}, 'canIgnoreZdb'],
    [{ metadata: { deletionTimestamp: 'now' } }, {}, 'canIgnoreZdb'],
    [{}, { preconditions: { uid: 'earlier' } }, 'canIgnoreZdb'],
    [{ status: { phase: 'Running' } }, {}, 'NotReadyPod'],
    [{}, { preconditions: { uid: 'u' } }, undefined],
    [{}, 'nonsense', undefined],
  ])('of the pod %j with the options %j are exempt as %s', (pod, deleteOptions, reason) => {
    const eviction = evictionOf({ name: 'p', dryRun: false, object: { deleteOptions } });
    expect(exemption(eviction, pod && { metadata: { uid: 'u' }, status: running, ...pod })?.reason).toBe(
      reason,
    );
  });
});

test.each([
  [undefined, 'spec.selector'],
  [{}, 'spec.selector is empty'],
  [{ matchLabels: { 'a,b': 'c' } }, 'spec.selector.matchLabels is keyed by'],
  [
    { matchExpressions: [{ key: 'app', operator: 'NotIn', values: ['a),b'] }] },
    'values.0 is not a label’s value',
  ],
  [{ matchExpressions: [{ key: 'app', operator: 'NotIn' }] }, 'values is wrong for the operator'],
])('a budget with the selector %j covers no pod, and names the field', (selector, problem) => {
  const facts = budget({ selector });
  expect([covers(facts, { labels }), facts.problem]).toEqual([false, expect.stringContaining(problem)]);
});

test('a count from before a scaling does not put a missing pod in the wrong zone', () => {
  const sets = [
    { ...webSet, name: 'a', replicas: 2 },
    { ...webSet, name: 'b', replicas: 3 },
  ];
  const pods = ['a-0', 'a-1', 'b-1', 'b-2'].map((name) => ({
    name,
    uid: name,
    createdAt: 0,
    set: name[0],
    zone: name[0],
    labels,
    ready: true,
    terminating: false,
  }));
  const stale = budget({ maxUnavailable: 2 }, { expectedPods: { a: 3, b: 2 } });
  const { answers } = decide([{ now: NOW, budget: stale, sets, pods }], [{ name: 'a-1', dryRun: false }]);
  expect(answers).toMatchObject([{ reason: 'DeniedByZdb' }]);
});
