// Evictions, a rollout and the status workflow, with their reads and writes interleaved at random.
import fc from 'fast-check';
import * as rollout from '../../controllers/zone-aware-update/domain/budget.ts';
import { plan } from '../../controllers/zone-aware-update/domain/plan.ts';
import { decide } from '../../controllers/zone-disruption-budget/domain/eviction.ts';
import { tally } from '../../controllers/zone-disruption-budget/domain/tally.ts';
import { statusPatch } from '../../domain/status-patch.ts';
import { budget, counted, labels, selector, webSet } from '../support/budget-snapshots.ts';
import { each, NOW, ordinals, snapshot, ZONES } from '../support/snapshots.ts';

const ALL = [...Array(12).keys()];

function merged(target, patch) {
  if (typeof patch !== 'object') return patch;
  const entries = Object.entries(patch).map(([key, value]) => [
    key,
    value === null ? undefined : merged(target?.[key], value),
  ]);
  return JSON.parse(JSON.stringify({ ...target, ...Object.fromEntries(entries) }));
}

/** `keepsUids` is false under upstream's CRD. Each actor is a generator, which yields between two requests. */
function cluster(maxUnavailable, keepsUids) {
  const pods = each(ALL, { labels, set: 'web' });
  let stored = {
    version: 0,
    status: { ...counted({ spec: { maxUnavailable } }).budget.status, observedGeneration: 1 },
  };
  let now = NOW;
  const read = () => snapshot({ pods }).pods;
  const isUp = (n) => pods[n] && pods[n].ready !== false && !pods[n].terminating;
  const observe = ({ status }) => ({
    now,
    budget: budget({ maxUnavailable }, status),
    sets: [webSet],
    pods: read(),
  });

  function write({ version }, patch = {}) {
    if (version !== stored.version) return false;
    const status = merged(stored.status, patch);
    if (!keepsUids) delete status.disruptedPodUids;
    stored = { version: version + 1, status };
    return true;
  }
  function remove({ name, uid }) {
    const [n] = ordinals([{ name }]);
    if (read().some((pod) => pod.uid === uid)) pods[n] = { ...pods[n], terminating: true };
  }

  return {
    down: () => ALL.filter((n) => !isUp(n)),
    /** Moves a pod that is down one stage on: gone, unscheduled, starting, ready. */
    recover(n) {
      now += 500;
      const fresh = {
        labels,
        set: 'web',
        uid: `${n}@${now}`,
        createdAt: now - (now % 1000),
        revision: 'v2',
        ready: false,
      };
      if (!pods[n]) pods[n] = { ...fresh, node: undefined, zone: undefined };
      else if (pods[n].terminating) pods[n] = null;
      else if (!isUp(n)) pods[n] = { ...pods[n], ready: !!pods[n].node, node: 'node', zone: ZONES[n % 3] };
    },
    *count() {
      const seen = stored;
      yield;
      const { status } = tally(observe(seen));
      yield;
      write(seen, statusPatch(seen.status, status));
    },
    *evict(n) {
      const seen = stored;
      yield;
      const observed = observe(seen);
      const status = decide([observed], [{ name: `web-${n}`, dryRun: false }]).statuses.get('web');
      yield;
      if (!status || !write(seen, statusPatch(seen.status, status))) return;
      yield;
      remove(observed.pods.find(({ name }) => name === `web-${n}`));
    },
    *roll() {
      const observed = snapshot({ pods });
      yield;
      const seen = stored;
      const facts = rollout.budgetFacts({
        metadata: { name: 'web', generation: 1 },
        spec: { selector, maxUnavailable },
        ...seen,
      });
      const next = plan({ ...observed, budgets: [facts] });
      if (next.type !== 'replace' || next.repair) return;
      yield;
      if (!write(seen, rollout.reservation(facts, next.zone, next.candidates, now))) return;
      for (const pod of next.candidates) yield remove(pod);
    },
  };
}

test('together they never disrupt two zones, or more pods than the budget allows', () => {
  const kinds = ['count', 'evict', 'roll', 'recover', 'recover', ...Array(7).fill('advance')];
  const moves = fc.array(fc.tuple(fc.constantFrom(...kinds), fc.nat(11)), { minLength: 100, maxLength: 120 });
  const reached = new Set();
  const safe = fc.property(fc.integer({ min: 1, max: 4 }), fc.boolean(), moves, (cap, keepsUids, script) => {
    const world = cluster(cap, keepsUids);
    const actors = [];
    for (const [kind, n] of script) {
      if (kind === 'recover') world.recover(world.down()[n % world.down().length] ?? n);
      else if (kind !== 'advance') actors.push(world[kind](n));
      else if (actors[n % actors.length]?.next().done) actors.splice(n % actors.length, 1);
      const down = world.down();
      if (down.length > cap || new Set(down.map((ordinal) => ordinal % 3)).size > 1) return false;
      if (down.length === cap) reached.add(`${cap} in ${down[0] % 3}`);
    }
    return true;
  });
  fc.assert(safe, { seed: 20_261_231, numRuns: 200 });
  // The runs do spend whole allowances, in every zone.
  expect([...reached]).toEqual(expect.arrayContaining(['1 in 0', '1 in 1', '1 in 2', '4 in 0']));
});

describe('a rollout under a budget', () => {
  function next({ spec = {}, status = {}, pods = {}, up = 12 }) {
    const stored = { ...counted({ spec }).budget.status, observedGeneration: 1, ...status };
    const object = {
      metadata: { name: 'b', generation: 1 },
      spec: { selector, maxUnavailable: 3, ...spec },
      status: stored,
    };
    const budgets = [rollout.budgetFacts(object) ?? []].flat().map((facts) =>
      rollout.checkedAgainst(
        facts,
        ALL.map((n) => ({ name: `web-${n}`, up: n < up })),
      ),
    );
    const result = plan({ ...snapshot({ pods: { ...each(ALL, { labels }), ...pods } }), budgets });
    return result.candidates ? ordinals(result.candidates) : result.reason;
  }
  const holding = (n, zone) => ({
    disruptedPods: { [`web-${n}`]: 'now' },
    currentHealthy: { a: 4, b: 4, c: 4, [zone]: 3 },
    currentUnhealthy: { [zone]: 1 },
    disruptionsAllowed: { [zone]: 1 },
  });
  const waits = (what) => `Waiting for ZoneDisruptionBudget b ${what}`;

  test.each([
    ['takes no more than the allowance', { spec: { maxUnavailable: 2 } }, [9, 6]],
    ['waits under a cap of 0', { spec: { maxUnavailable: 0 } }, waits('to allow a disruption in a')],
    ['waits for an eviction in another zone', { status: holding(1, 'b') }, waits('to have no pod down in b')],
    ['counts a reserved pod once', { status: holding(0, 'a') }, [9, 0]],
    [
      'waits for a new spec to be counted',
      { status: { observedGeneration: 0 } },
      waits('to be brought up to date'),
    ],
    ['waits while the status has missed a failure', { up: 11 }, waits('to be brought up to date')],
    [
      'repairs without an allowance',
      { spec: { maxUnavailable: 0 }, pods: { 3: { labels, ready: false } } },
      [3],
    ],
    ['ignores a dry run', { spec: { maxUnavailable: 0, dryRun: true } }, [9, 6, 3, 0]],
    ['ignores an empty selector', { spec: { maxUnavailable: 0, selector: {} } }, [9, 6, 3, 0]],
  ])('%s', (_, changes, expected) => expect(next(changes)).toEqual(expected));
});

test.each([
  ['every pod is up', { a: 2, b: 2 }, {}, {}, '', true],
  ['a new pod hides a failure', { a: 2, b: 2 }, {}, { 'b-0': false, 'b-2': true }, '', false],
  [
    'a reserved pod that is still up hides a failure',
    { a: 1, b: 2 },
    { 'a-1': 'now' },
    { 'b-0': false },
    '',
    false,
  ],
  ['a reserved pod is going', { a: 1, b: 2 }, { 'a-1': 'now' }, { 'a-1': false }, '', true],
  ['a pod is down in an unknown zone', { a: 1, b: 2 }, { 'a-1': 'now' }, {}, 'UnknownZone', false],
])(
  'whether a rollout trusts a status when %s',
  (_, currentHealthy, disruptedPods, changes, reason, trusted) => {
    const currentUnhealthy = { a: Object.keys(disruptedPods).length };
    const status = {
      observedGeneration: 1,
      currentHealthy,
      currentUnhealthy,
      disruptedPods,
      conditions: [{ reason }],
    };
    const facts = rollout.budgetFacts({
      metadata: { generation: 1 },
      spec: { selector, maxUnavailable: 2 },
      status,
    });
    const live = Object.entries({ 'a-0': true, 'a-1': true, 'b-0': true, 'b-1': true, ...changes });
    expect(
      rollout.checkedAgainst(
        facts,
        live.map(([name, up]) => ({ name, up })),
      ).counted,
    ).toBe(trusted);
  },
);
