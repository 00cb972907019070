import { isDeepStrictEqual } from 'node:util';
import fc from 'fast-check';
import { nextBatch, recordBatch, review } from '../../controllers/zone-aware-update/domain/batch.ts';
import { digest, isExpected } from '../../controllers/zone-aware-update/domain/digest.ts';
import { downBefore } from '../../controllers/zone-aware-update/domain/outage.ts';
import { plan } from '../../controllers/zone-aware-update/domain/plan.ts';
import { finishedStatus } from '../../controllers/zone-aware-update/domain/status.ts';
import { ago, NOW, snapshot, ZONES } from '../support/snapshots.ts';

fc.configureGlobal({ seed: 20_261_225, numRuns: 2_000 });

const mostly = (usual, ...unusual) =>
  fc.oneof(
    { weight: 12, arbitrary: fc.constant(usual) },
    { weight: 1, arbitrary: fc.constantFrom(...unusual) },
  );

const trouble = mostly(
  {},
  null,
  { ready: false },
  { ready: false, revision: 'bad' },
  { terminating: true },
  { since: ago(5) },
  { revision: undefined },
  { zone: undefined },
  { ready: false, node: undefined, zone: undefined },
);
const healthyPod = fc.record({
  zone: fc.constantFrom(...ZONES),
  revision: fc.constantFrom('v1', 'v1', 'v2', 'bad'),
});
const anyPod = fc.tuple(healthyPod, trouble).map(([pod, wrong]) => wrong && { ...pod, ...wrong });
const anySpec = fc.record({
  maxUnavailable: fc.oneof(
    fc.integer({ min: 1, max: 6 }),
    fc.integer({ min: 1, max: 100 }).map((n) => `${n}%`),
  ),
  exponentialFactor: fc.constantFrom('0', '1', '1.5', '2', '1e300'),
});
const anyState = fc
  .record({
    pods: fc.array(anyPod, { minLength: 1, maxLength: 12, size: 'max' }),
    spec: anySpec,
    status: fc.record({
      updateRevision: fc.constantFrom('v1', 'v2'),
      updateStep: fc.integer({ min: -2, max: 2000 }),
    }),
    set: fc.record({
      observed: mostly(true, false),
      onDelete: mostly(true, false),
      minReadyMs: fc.constantFrom(0, 60_000),
    }),
  })
  .map(({ pods, set, ...rest }) =>
    snapshot({ ...rest, pods: { ...pods }, set: { ...set, replicas: pods.length } }),
  );

const isUp = ({ ready, terminating }) => ready && !terminating;
const isOld = ({ revision }) => revision !== undefined && revision !== 'v2';
const capOf = ({ update: { spec }, set }) =>
  typeof spec.maxUnavailable === 'number'
    ? spec.maxUnavailable
    : Math.ceil((parseInt(spec.maxUnavailable) * set.replicas) / 100);
const chosen = (state, pods) => state.pods.filter(({ uid }) => pods.some((pod) => pod.uid === uid));

test('whatever state the pods are in, a batch keeps the safety rules', () => {
  const seen = { repairs: 0, rollouts: 0 };
  fc.assert(
    fc.property(anyState, (state) => {
      const next = plan(state);
      if (next.type === 'finish')
        expect(state.pods.length === state.set.replicas && !state.pods.some(isOld)).toBe(true);
      if (next.type !== 'replace') return;
      const batch = chosen(state, nextBatch(next).pods);
      seen[next.repair ? 'repairs' : 'rollouts']++;

      expect(state.set.observed && state.set.onDelete).toBe(true);
      expect(batch.length).toBeGreaterThan(0);
      expect(batch.length).toBeLessThanOrEqual(capOf(state));
      expect(batch.every(isOld)).toBe(true);
      expect(new Set(batch.map(({ zone }) => zone)).size).toBe(1);
      // Only what is down already may skip the gates.
      expect(batch.map(({ ready }) => ready)).toEqual(batch.map(() => !next.repair));
      if (next.skipsGates) expect(next.repair).toBe(true);
      if (next.repair) return;
      const young = state.pods.filter(({ since }) => NOW - since <= state.set.minReadyMs);
      expect(young.filter(({ revision, zone }) => revision !== 'bad' || zone !== next.zone)).toEqual([]);
      expect(state.pods.filter(isUp)).toHaveLength(state.set.replicas);
      expect(state.pods.filter(isOld).every(({ zone }) => zone >= batch[0].zone)).toBe(true);
    }),
  );
  expect(Math.min(seen.repairs, seen.rollouts)).toBeGreaterThan(100);
});

test('the order in which pods are listed makes no difference', () => {
  fc.assert(
    fc.property(anyState, (state) => {
      expect(digest({ ...state, pods: state.pods.toReversed() })).toEqual(digest(state));
    }),
  );
});

test('whatever happens after a batch is fixed, deleting what is still due takes down no pod beyond it', () => {
  const fate = fc.oneof(
    trouble,
    mostly(
      {},
      { uid: 'again', revision: 'v2', ready: false },
      { uid: 'again', revision: 'v2', ready: false, zone: 'c' },
    ),
  );
  let finishedPartway = 0;
  fc.assert(
    fc.property(anyState, fc.array(fate, { minLength: 12, maxLength: 12 }), (before, fates) => {
      const next = plan(before);
      if (next.type !== 'replace') return;
      const batch = nextBatch(next);
      const after = {
        ...before,
        pods: before.pods.flatMap((pod, n) => (fates[n] ? { ...pod, ...fates[n] } : [])),
      };
      const { gone, due } = review(batch, after);
      if (!chosen(after, due).some(isUp)) return;

      finishedPartway += Number(gone.length > 0);
      const others = after.pods.filter(({ name }) => !batch.pods.some((pod) => pod.name === name));
      expect(others.filter(isUp)).toHaveLength(before.set.replicas - batch.pods.length);
      expect(after.pods.filter((pod) => !isUp(pod) && pod.zone && pod.zone !== batch.zone)).toEqual([]);
    }),
    { numRuns: 5_000 },
  );
  expect(finishedPartway).toBeGreaterThan(20);
});

test('a state with work to do is signalled, unless that work was signalled already', () => {
  fc.assert(
    fc.property(anyState, anyState, (before, after) => {
      if (['replace', 'finish', 'invalid'].includes(plan(after).type) && plan(before).type !== 'finish') {
        expect(isExpected(digest(before), digest(after))).toBe(false);
      }
    }),
  );
});

test('any healthy set is rolled with each old pod replaced once, on one signal a batch', () => {
  fc.assert(
    fc.property(fc.array(healthyPod, { minLength: 1, maxLength: 15 }), anySpec, (pods, spec) => {
      let state = snapshot({ spec, pods: { ...pods }, set: { replicas: pods.length } });
      const old = state.pods.filter(isOld).map(({ uid }) => uid);
      let [last, signals, batches] = [digest(state), 0, 0];
      const deleted = [];
      function observe(changes) {
        state = { ...state, ...changes };
        const now = digest(state);
        if (!isDeepStrictEqual(last, now) && !isExpected(last, now)) signals++;
        last = now;
      }
      const change = (name, to) =>
        observe({ pods: [...state.pods.filter((pod) => pod.name !== name), ...to] });

      for (let next = plan(state); next.type === 'replace'; next = plan(state), batches++) {
        const batch = nextBatch(next);
        const due = chosen(state, review(batch, state).due);
        const status = recordBatch(batch, due, state);
        for (const pod of due) change(pod.name, [{ ...pod, terminating: true }]);
        observe({ update: { ...state.update, status } });
        for (const pod of due) {
          const fresh = { ...pod, uid: `${pod.uid}+`, revision: 'v2' };
          for (const to of [[], [{ ...fresh, ready: false }], [fresh]]) change(pod.name, to);
        }
        deleted.push(...due.map(({ uid }) => uid));
      }
      expect(plan(state).type).toBe('finish');
      observe({ update: { ...state.update, status: finishedStatus(state) } });
      observe({ set: { ...state.set, currentRevision: 'v2' } });

      expect(plan(state).type).toBe('settled');
      expect(deleted.toSorted()).toEqual(old.toSorted());
      expect(signals).toBe(batches);
    }),
    { numRuns: 300 },
  );
});

test('with the gates closed, a revision reaches every pod that was down before it and no other, good or bad', () => {
  const anyStart = fc.record({
    zone: fc.constantFrom(...ZONES),
    revision: fc.constantFrom('v1', 'bad'),
    ready: fc.boolean(),
  });
  const anyPods = fc.array(anyStart, { minLength: 1, maxLength: 12, size: 'max' });
  fc.assert(
    fc.property(
      anyPods,
      anySpec,
      fc.boolean(),
      fc.infiniteStream(fc.boolean()),
      (pods, spec, good, flaps) => {
        let state = snapshot({ spec, pods: { ...pods }, set: { replicas: pods.length } });
        const down = state.pods.filter(({ ready }) => !ready).map(({ uid }) => uid);
        const deleted = [];
        for (let next = plan(state); next.skipsGates || next.until; next = plan(state)) {
          if (next.until) {
            state = { ...state, now: next.until };
            continue;
          }
          const batch = nextBatch(next);
          const due = review(batch, state).due.map(({ uid }) => uid);
          deleted.push(...due);
          const outage = { revision: 'v2', pods: [...downBefore(next.rollout)] };
          const status = recordBatch(batch, batch.pods, state);
          const fresh = { revision: 'v2', ready: good, createdAt: state.now, since: state.now };
          const after = (pod) => {
            if (due.includes(pod.uid)) return { ...pod, ...fresh, uid: `${pod.uid}+` };
            return pod.revision === 'v2' || down.includes(pod.uid)
              ? pod
              : { ...pod, ready: flaps.next().value, since: state.now + 1 };
          };
          state = { ...state, update: { ...state.update, status, outage }, pods: state.pods.map(after) };
        }
        expect(deleted.toSorted()).toEqual(down.toSorted());
      },
    ),
    { numRuns: 500 },
  );
});
