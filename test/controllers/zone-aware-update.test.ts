// What needs the real watcher and Temporal, run as the chart's service accounts. test/steps has the rest.
import { ZoneAwareUpdates } from '../../controllers/zone-aware-update/domain/resource.ts';
import { createZonalSet } from '../../controllers/zone-aware-update/sandbox/stateful-set.ts';
import { Nodes, Pods, StatefulSets, ZONE_LABEL } from '../../domain/kubernetes.ts';
import { SIMULATE, ZONES } from '../../sandbox/kubelet.ts';
import { findProgram } from '../../sandbox/programs.ts';
import { chartProxy } from '../support/chart.ts';
import { eventually } from '../support/eventually.ts';
import { exec, Installation } from '../support/pawl.ts';
import { onOwnNode, Rollout } from '../support/rollout.ts';
import { createNamespace, kube, upstreamCrds } from '../support/stack.ts';

const api = await chartProxy('zone-aware-update');
const installation = new Installation(['--sweep-interval=1s', '--rollout-gate-interval=1h'], {
  KUBECONFIG: api.kubeconfig,
});
const pawl = await installation.start('run');
const create = (options = {}) => Rollout.create(installation, { replicas: 1, ...options });

async function gaugesOf({ namespace }) {
  const labels = `namespace="${namespace}",zau="web"`;
  const lines = (await pawl.get('/metrics')).text.split('\n');
  return lines.filter((line) => line.includes(labels)).map((line) => line.replace(labels, '…'));
}

// Not concurrent, since a read of a node does not say which rollout it is for.
test('a life: each batch costs one signal, one activity and few requests, and shows in upstream’s gauges', async () => {
  const rollout = await create({ replicas: 4 });
  const { workflow } = rollout;
  async function totals() {
    await workflow.idle();
    const requests = api.seen(/^(?!.*(watch=true|kube-system$))/);
    return [await workflow.signals(), await workflow.activities(), requests.map(({ method }) => method)];
  }
  /** Makes a change that leads to the replacement of one pod, and returns what that cost. */
  async function costOf(change, replaced) {
    const before = await totals();
    await change();
    await rollout.runs(replaced, 'app:v2');
    return (await totals()).map((each, index) => each.slice(before[index].length));
  }

  if (!upstreamCrds) {
    const patch = ['patch', 'zau/web', '--type=merge', '-p', '{"spec": {"maxUnavailable": "lots"}}'];
    expect((await exec(await findProgram('kubectl'), [...patch, '-n', rollout.namespace])).stderr).toContain(
      String.raw`The ZoneAwareUpdate "web" is invalid: spec.maxUnavailable: Invalid value: "lots": spec.maxUnavailable in body should match '^\d{1,9}%$'`,
    );
  }

  // New pods never become ready by themselves, so each batch is over before the next can begin.
  await costOf(() => rollout.roll('app:v2', { [SIMULATE.brokenOn]: '' }), 3);
  await eventually(async () =>
    expect(await gaugesOf(rollout)).toEqual([
      'zau_status_update_step{…} 1',
      'zau_status_deleted_replicas{…} 1',
      'zau_dryrun_enabled{…} 0',
      'zau_paused_rollout{…} 0',
      ...ZONES.map((zone, index) => `zau_status_old_replicas{…,zone="${zone}"} ${index === 0 ? 2 : 1}`),
    ]),
  );

  const [signals, activities, requests] = await costOf(() => rollout.setReady(3, true), 0);
  expect([signals, activities]).toEqual([['reconcile'], ['deleteBatch']]);
  expect(requests.filter((method) => method !== 'GET')).toEqual(['DELETE', 'PATCH', 'POST']);
  // Six reads, two lists of Suspensions, and the pod’s node. One more if the pod list went stale while a busy machine answered the others.
  expect(requests.filter((method) => method === 'GET').length).toBeLessThanOrEqual(10);

  for (const ordinal of [0, 1, 2]) {
    await rollout.runs(ordinal, 'app:v2');
    await rollout.setReady(ordinal, true);
  }
  await rollout.finished();
  expect(rollout.batches).toEqual([[3], [0], [1], [2]]);

  await rollout.remove();
  await workflow.ended();
  await eventually(async () => expect(await gaugesOf(rollout)).toEqual([]));
});

describe('the workflow', () => {
  test.concurrent('is not woken while a settled resource’s pods come and go', async () => {
    const [rollout, witness] = await Promise.all([create({ replicas: 2 }), create()]);
    await rollout.workflow.idle();
    const { historyLength } = await rollout.workflow.handle.describe();

    await rollout.setReady(0, false);
    await kube.delete(Pods, (await rollout.pod(1)).metadata);
    await rollout.setReady(0, true);
    await rollout.annotate({ note: 'no concern of Pawl' });
    // Watches are ordered, so once a later rollout is over, the watcher has seen all of the above.
    await witness.roll();
    await witness.finished();
    // And once a terminated workflow is back, a sweep has run.
    await witness.workflow.handle.terminate();
    await witness.workflow.reaches('Settled');

    expect((await rollout.workflow.handle.describe()).historyLength).toBe(historyLength);
  });

  test.concurrent('is woken by a timer when minReadySeconds have passed', async () => {
    const rollout = await create();
    await kube.patch(StatefulSets, rollout.key, { spec: { minReadySeconds: 1 } });
    await rollout.roll();
    await rollout.finished();
  });

  test.concurrent('is woken by a node’s zone label, and repairs a pod', async () => {
    const { node, setSpec } = await onOwnNode(null);
    const rollout = await create({ setSpec });
    await rollout.setReady(0, false);
    await rollout.roll();
    await rollout.workflow.reaches('Waiting', /zone of web-0 is unknown/);
    await kube.patch(Nodes, { name: node }, { metadata: { labels: { [ZONE_LABEL]: 'edge' } } });
    await rollout.finished();
  });

  test.concurrent(
    'is woken when its StatefulSet appears or changes, and when its status is overwritten',
    async () => {
      const rollout = new Rollout(installation, await createNamespace(), 1);
      await rollout.createUpdate('web');
      await rollout.workflow.reaches('Waiting', /StatefulSet web to be created/);
      const spec = { updateStrategy: { type: 'RollingUpdate' } };
      await createZonalSet(kube, { ...rollout.key, replicas: 1, spec });
      await rollout.workflow.reaches('Waiting', /OnDelete/);
      await kube.patch(StatefulSets, rollout.key, {
        spec: { updateStrategy: { type: 'OnDelete', rollingUpdate: null } },
      });
      await rollout.workflow.reaches('Settled');

      await kube.patch(ZoneAwareUpdates, rollout.key, { status: { updateStep: 7 } }, 'status');
      await eventually(async () => expect((await rollout.status()).updateStep).toBe(0));
    },
  );

  test.concurrent('is woken when an older resource for the same StatefulSet is deleted', async () => {
    const rollout = await create({ spec: { dryRun: true } });
    await rollout.createUpdate('younger');
    await rollout.roll();
    const younger = rollout.workflowOf('younger');
    await younger.reaches('Waiting', /older ZoneAwareUpdate web drives/);
    expect(await gaugesOf(rollout)).toContain('zau_dryrun_enabled{…} 1');

    await rollout.remove();
    await younger.reaches('Settled');
    await rollout.expectReplaced([0]);
  });

  test.concurrent('is woken when a query that cannot be checked is removed', async () => {
    const rollout = await create({ annotations: { 'pawl.dev/pause-query': 'up == 0' } });
    await rollout.roll();
    await rollout.workflow.reaches('Waiting', /no --rollout-prometheus-url/);
    await rollout.annotate({ 'pawl.dev/pause-query': null });
    await rollout.finished();
  });
});
