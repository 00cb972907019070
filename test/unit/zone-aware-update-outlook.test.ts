// What a rollout shows of its progress, its next batches and its unready pods.
import fc from 'fast-check';
import { nextBatch, recordBatch } from '../../controllers/zone-aware-update/domain/batch.ts';
import { digest, isExpected } from '../../controllers/zone-aware-update/domain/digest.ts';
import { laterBatches, outlook } from '../../controllers/zone-aware-update/domain/outlook.ts';
import { plan } from '../../controllers/zone-aware-update/domain/plan.ts';
import { troubleOf } from '../../controllers/zone-aware-update/domain/trouble.ts';
import { each, NOW, ordinals, snapshot, ZONES } from '../support/snapshots.ts';

fc.configureGlobal({ seed: 20_261_231, numRuns: 300 });

const NEW = { revision: 'v2', createdAt: NOW - 1000 };

function budgetOver(pods, maxUnavailable) {
  const healthy = Object.fromEntries(
    ZONES.map((zone) => [zone, pods.filter((pod) => pod.zone === zone && pod.labels.tier).length]),
  );
  const allowed = Object.fromEntries(ZONES.map((zone) => [zone, maxUnavailable]));
  return {
    name: 'b',
    selector: { matchLabels: { tier: 'db' } },
    counted: true,
    maxUnavailable,
    healthy,
    allowed,
    unhealthy: {},
    reserved: {},
  };
}

test('the batches that are foreseen are those that a healthy rollout then deletes', () => {
  const pod = fc.record({ zone: fc.constantFrom(...ZONES), labels: fc.constantFrom({ tier: 'db' }, {}) });
  const spec = fc.record({
    maxUnavailable: fc.constantFrom(1, 2, 5, '30%'),
    exponentialFactor: fc.constantFrom('0', '1.5', '2'),
  });
  fc.assert(
    fc.property(
      fc.array(pod, { minLength: 1, maxLength: 20, size: 'max' }),
      spec,
      fc.nat(3),
      (pods, spec, cap) => {
        const state = {
          ...snapshot({ spec, pods: { ...pods }, set: { replicas: pods.length } }),
          budgets: cap ? [budgetOver(pods, cap)] : [],
        };
        const foreseen = laterBatches(state).map((batch) => ordinals(batch.pods));
        for (let next = plan(state); next.type === 'replace'; next = plan(state)) {
          const batch = nextBatch(next);
          expect(ordinals(batch.pods)).toEqual(foreseen.shift());
          expect(laterBatches(state, batch).map((later) => ordinals(later.pods))).toEqual(foreseen);
          state.update.status = recordBatch(batch, batch.pods, state);
          for (const replaced of state.pods.filter(({ name }) => batch.pods.some((one) => one.name === name)))
            Object.assign(replaced, NEW);
        }
        expect(foreseen).toEqual([]);
      },
    ),
  );
});

test.each([
  ['first-batch', [1]],
  ['first-zone', [3]],
  ['each-zone', [3, 5]],
])('with %s, the batches %j are marked as needing an approval', (approveAfter, marked) => {
  const state = snapshot();
  state.update.approveAfter = approveAfter;
  expect(
    outlook(state).would.flatMap(({ summary }, at) => (summary.endsWith('once approved') ? at : [])),
  ).toEqual(marked);
});

test('progress counts the new pods that are ready, and names the zone that is being rolled', () => {
  const pods = { ...each([0, 3, 6, 9], NEW), 10: { ...NEW, ready: false } };
  expect(outlook(snapshot({ pods })).progress).toEqual({
    done: 4,
    total: 12,
    text: '4 of 12 pods, zone 2 of 3',
  });
  const unread = snapshot({
    pods: each([0, 3, 6, 9], { ...NEW, zone: undefined }),
    status: { oldReplicas: { a: 1, b: 4, c: 4 } },
  });
  expect(outlook(unread).progress.text).toBe('4 of 12 pods, zone 2 of 3');
});

const trouble = (status) => troubleOf({ metadata: { namespace: 'db', name: 'web-9' }, status });
const container = (state, lastState) =>
  trouble({ containerStatuses: [{ name: 'app', ready: false, state, lastState }] });
const KILLED = { reason: 'OOMKilled', exitCode: 137 };

test.each([
  [
    trouble({ conditions: [{ type: 'PodScheduled', status: 'False', message: '0/3 nodes are available' }] }),
    'cannot be scheduled',
    /^0\/3 nodes.*kubectl describe pod -n db web-9$/,
  ],
  [
    container({ waiting: { reason: 'ErrImagePull', message: 'not found' } }),
    'cannot pull its image',
    /not found/,
  ],
  [container({ waiting: { reason: 'ImagePullBackOff' } }), 'cannot pull its image', /ImagePullBackOff/],
  [
    container({ waiting: { reason: 'CreateContainerConfigError', message: 'secret "a" not found' } }),
    'cannot start a container',
    /secret "a"/,
  ],
  [container({ terminated: KILLED }), 'has crashed', /OOMKilled, exit code 137.*-c app --previous$/],
  [
    container({ waiting: { reason: 'CrashLoopBackOff' } }, { terminated: KILLED }),
    'has crashed',
    /CrashLoopBackOff/,
  ],
  [container({ running: {} }, { terminated: KILLED }), 'has crashed', /OOMKilled/],
  [container({ running: {} }), undefined, /runs, but is not ready; see kubectl logs -n db web-9 -c app$/],
  [container({ waiting: { reason: 'ContainerCreating' } }), undefined, /has not started/],
])('%j', (found, fault, detail) => expect(found).toEqual({ fault, detail: expect.stringMatching(detail) }));

test('a fault of a new pod is signalled and named, and a normal start is not', () => {
  const starting = (state) => snapshot({ pods: { 9: { ...NEW, ready: false, trouble: container(state) } } });
  const [normal, failed, retried] = ['ContainerCreating', 'ErrImagePull', 'ImagePullBackOff'].map((reason) =>
    starting({ waiting: { reason } }),
  );
  expect(isExpected(digest(snapshot()), digest(normal))).toBe(true);
  expect(digest(failed)).not.toEqual(digest(normal));
  expect(digest(retried)).toEqual(digest(failed));
  expect(plan(failed).reason).toBe('Waiting for web-9 in a to be ready; web-9 cannot pull its image');
  expect(outlook(failed).details).toEqual([expect.stringMatching(/^web-9: container app: ErrImagePull/)]);
});
