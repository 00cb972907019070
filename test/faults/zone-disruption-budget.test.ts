// The faults strike the workflow that keeps the status. The webhook runs beside it, and shares that status.
import { zoneDisruptionBudget } from '../../controllers/zone-disruption-budget/controller.ts';
import { ZoneDisruptionBudgets } from '../../controllers/zone-disruption-budget/domain/resource.ts';
import { createZonalSet } from '../../controllers/zone-aware-update/sandbox/stateful-set.ts';
import { follow } from '../../clients/kubernetes/follow.ts';
import { isReady, Pods, StatefulSets } from '../../domain/kubernetes.ts';
import { setReady, SIMULATE } from '../../sandbox/kubelet.ts';
import { registerWebhooks } from '../../sandbox/webhooks.ts';
import { allowedBy, BUDGETS, createBudget } from '../support/budget.ts';
import { chartProxy } from '../support/chart.ts';
import { eventually } from '../support/eventually.ts';
import { conditionsOf, deleteIfPresent } from '../support/objects.ts';
import { Installation } from '../support/pawl.ts';
import { createNamespace, kube, workspace } from '../support/stack.ts';
import { WITHOUT } from './harness/patches.ts';
import { faultTests } from './harness/suite.ts';

const PODS = ['web-0', 'web-1', 'web-2'];

async function stage(installation, namespace) {
  const key = { namespace: await createNamespace(namespace), name: 'web' };
  const closed = new AbortController();
  workspace.signal.addEventListener('abort', () => closed.abort());
  const pod = (name) => kube.get(Pods, { namespace, name });
  const allows = async (allowed) => expect(await allowedBy(key)).toEqual(allowed);

  // Each pod is in a zone of its own.
  const [up, broken] = [new Map(), []];
  let [evicting, judging] = [0, false];
  function change(each, deleted = false) {
    up.set(each.metadata.name, !deleted && isReady(each) && !each.metadata.deletionTimestamp);
    const down = PODS.filter((name) => !up.get(name));
    if (judging && down.length > 1) broken.push(`${down} are down`);
  }
  const options = { namespace, watchTimeoutMs: 600_000, signal: closed.signal };
  void follow(kube, Pods, options, { relist: () => ({ add: change, commit: () => undefined }), change });

  /** Tries until it is allowed, as a drain does. */
  function drain({ metadata }) {
    evicting++;
    eventually(() => closed.signal.aborted || kube.evict(metadata), 600_000).then(
      () => evicting--,
      (error) => broken.push(error.message),
    );
  }

  return {
    resource: { type: ZoneDisruptionBudgets, key },
    acts: [
      {
        name: 'create',
        async do() {
          await createZonalSet(kube, { ...key, replicas: 3, simulate: { [SIMULATE.startMs]: '300' } });
          await createBudget(key, installation.labels, { maxUnavailable: 1 });
        },
        done: () => allows([1, 1, 1]),
      },
      {
        name: 'drain two zones',
        async do() {
          await eventually(() => expect(PODS.filter((name) => !up.get(name))).toEqual([]));
          judging = true;
          (await Promise.all(PODS.slice(0, 2).map(pod))).forEach(drain);
        },
        async done() {
          expect(evicting).toBe(0);
          await allows([1, 1, 1]);
          judging = false;
        },
      },
      {
        name: 'lose a pod',
        do: async () => setReady(kube, await pod('web-2'), false),
        done: () => allows([0, 0, 0]),
      },
    ],
    removal: {
      name: 'delete',
      async do() {
        judging = false;
        for (const type of [ZoneDisruptionBudgets, StatefulSets]) await deleteIfPresent(type, key);
      },
      done: async () => expect(await kube.list(Pods, { namespace })).toEqual([]),
    },
    never: { 'evictions disrupt two zones': () => broken.length > 0 && broken },
    async state() {
      const budget = await kube.get(ZoneDisruptionBudgets, key);
      if (!budget) return undefined;
      const status = { ...budget.status, observedGeneration: undefined };
      return { labels: budget.metadata.labels, ...status, conditions: conditionsOf(status.conditions) };
    },
    edits: {
      selector: [
        { matchLabels: { app: 'other' } },
        { matchExpressions: [{ key: 'app', operator: 'Exists' }] },
      ],
      maxUnavailable: [0, '100%'],
      dryRun: [true, false],
    },
    bad: [{ maxUnavailable: -1 }, { selector: {} }],
    namespace: { name: namespace, leaves: 'removed' },
    close: async () => (closed.abort(), deleteIfPresent(ZoneDisruptionBudgets, key)),
  };
}

faultTests({
  lanes: 8,
  keyWrites: [{ act: 'lose a pod', write: /^PATCH zonedisruptionbudgets\/web\/status$/ }],
  async prepare() {
    const installation = Object.assign(new Installation(), { controller: BUDGETS });
    await installation.start('webhook', [], await registerWebhooks(kube, [zoneDisruptionBudget]));
    return { installation, api: await chartProxy(BUDGETS), copy: (id) => stage(installation, id) };
  },
  guards: [
    {
      name: 'the fence',
      patches: WITHOUT.fence,
      fault: 'frozen worker',
      at: /PATCH zonedisruptionbudgets/,
      // The last read is of a Node. Its name lacks the copy's id, so it can be held only if there is one copy.
      lanes: 1,
      caught: /the thawed worker wrote: PATCH zonedisruptionbudgets/,
    },
  ],
});
