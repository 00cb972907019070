// Today's Pawl takes over workflows that the last release left in mid-work.
import { KubernetesDatastore } from '../../controllers/calico-node/clients/kubernetes-datastore.ts';
import { CRDS } from '../../controllers/calico-node/domain/resource.ts';
import { Pods } from '../../domain/kubernetes.ts';
import { V1 } from '../../controllers/provisioner/domain/resource.ts';
import { SUSPENSION_CRD, Suspensions } from '../../domain/suspension-kind.ts';
import { timeText } from '../../domain/text.ts';
import { ZoneAwareUpdates } from '../../controllers/zone-aware-update/domain/resource.ts';
import { startApiServer } from '../../sandbox/control-plane.ts';
import { createPool, launchNode, runKarpenter } from '../../controllers/provisioner/sandbox/karpenter.ts';
import { installCrds, sandboxCrds } from '../../sandbox/sandbox.ts';
import { controllers } from '../../controllers/index.ts';
import { BARE, Cluster } from '../support/calico-stack.ts';
import { Ipam, podOwner } from '../support/calico.ts';
import { eventually } from '../support/eventually.ts';
import { rebuild, RECORDED_MS_AGO } from '../support/last-release.ts';
import { withInstallation } from '../support/pawl.ts';
import { Rollout } from '../support/rollout.ts';
import { kube as shared, workspace } from '../support/stack.ts';

/** The run is the one that the last release began, so today's code replayed it and lost nothing. */
async function expectReplayed({ workflow, runId }) {
  expect((await workflow.handle.describe()).runId).toBe(runId);
}

/** A rollout to `app:v2` whose workflow and ZoneAwareUpdate are as recorded, after these pods were replaced. */
async function recordedRollout(name, installation, replicas, replaced) {
  const rollout = await Rollout.create(installation, { replicas, settle: false });
  const pods = await rollout.pods();
  await rollout.roll();
  await eventually(async () => expect((await rollout.set()).status.observedGeneration).toBe(2));
  for (const ordinal of replaced) {
    await shared.delete(Pods, (await rollout.pod(ordinal)).metadata);
    await rollout.runs(ordinal, 'app:v2');
  }
  await rollout.whole();
  const { currentRevision, updateRevision } = (await rollout.set()).status;
  const recorded = await rebuild(name, installation, shared, {
    'current-revision': currentRevision,
    'update-revision': updateRevision,
    namespace: rollout.namespace,
    uid: (await rollout.update()).metadata.uid,
    ...Object.fromEntries(pods.map(({ metadata }) => [`${metadata.name}-uid`, metadata.uid])),
  });
  const { annotations, status } = recorded.object;
  await shared.patchStatus(ZoneAwareUpdates, await rollout.annotate(annotations), status);
  return [rollout, recorded];
}

test.concurrent(
  'a rollout finishes the batch that was cut short and keeps its pace, and a suspended one waits to be resumed',
  withInstallation(async (installation) => {
    const [stopped, suspended] = await recordedRollout('rollout-suspended', installation, 3, []);
    const [rolling, underWay] = await recordedRollout('rollout-under-way', installation, 6, [3, 0, 4]);
    const steps = new Set();
    await rolling.watch(ZoneAwareUpdates, ({ status }) => steps.add(status.updateStep));
    await installation.start('run');

    await rolling.finished();
    await eventually(() => expect([...steps]).toEqual([2, 3, 4, 0]));
    expect(rolling.batches).toEqual([[3], [0], [4], [1], [5, 2]]);

    expect(await stopped.workflow.reconciled()).toMatchObject({ state: 'Suspended' });
    await stopped.expectReplaced([]);
    await stopped.workflow.handle.signal('resume');
    await stopped.finished();
    await Promise.all([underWay, suspended].map(expectReplayed));
  }),
);

test.concurrent(
  'the workflows of a Klusterlet and a Cluster replay to the same status',
  withInstallation(async (installation) => {
    const recorded = [];
    for (const name of ['klusterlet-installed', 'cluster-running'])
      recorded.push(await rebuild(name, installation, shared, { namespace: 'default' }));
    installation.controller = 'klusterlet,cluster';
    await installation.start('worker');
    for (const { workflow, answer } of recorded) expect(await workflow.idle()).toMatchObject(answer);
  }),
);

describe('virtual resources', () => {
  const GRACE_MS = 15 * 60_000;
  let [plane, kube, ipam, cluster] = [];

  // These controllers see a whole cluster, so they get one of their own. It begins with the last release's CRDs.
  beforeAll(async () => {
    plane = await startApiServer(workspace, BARE);
    ({ kube } = plane);
    const both = controllers.filter(({ name }) => ['calico-node', 'provisioner'].includes(name));
    await installCrds(
      kube,
      sandboxCrds(both).filter((crd) => crd !== SUSPENSION_CRD),
    );
    void runKarpenter(kube, workspace.signal);
    [ipam, cluster] = [new Ipam(new KubernetesDatastore(kube)), new Cluster(kube)];
    await ipam.put('information', 'default', { datastoreReady: true });
    await ipam.put('pool', 'pods', { cidr: '10.244.0.0/16', blockSize: 29 });
    const annotations = { 'pawl.dev/act': 'true', 'pawl.dev/consolidate-after': '0s' };
    const disruption = { consolidateAfter: 'Never', budgets: [{ nodes: '100%' }] };
    await createPool(kube, V1, { name: 'pool', annotations }, { disruption });
  });

  function upgrade(installation) {
    installation.controller = 'calico-node,provisioner';
    const waits = ['interval', 'validation', 'taint-wait'].map((wait) => `--consolidation-${wait}=100ms`);
    const flags = ['--selector=', '--sweep-interval=1s', '--consolidation-mode=act', ...waits];
    return installation.start('run', flags, { KUBECONFIG: plane.kubeconfig });
  }

  /** The recorded workflow of node `n<number>`, and the leaked address that it knows of. */
  async function leak(name, installation, number) {
    const [node, cidr] = [`n${number}`, `10.244.${number}.0/29`];
    await ipam.addBlock(cidr, node, [podOwner(`handle-${node}`, node, 'gone')]);
    const isKept = async () => (await ipam.addresses(cidr)).length > 0;
    return { ...(await rebuild(name, installation, kube)), node, isKept };
  }

  /** A suspended node that has since left the cluster, and a suspended consolidation with an empty node to remove. */
  async function heldBack(installation, variant, number) {
    const empty = installation.name;
    await launchNode(kube, V1, 'pool', empty);
    const isKept = async () => {
      const claim = await kube.get(V1.claims, { name: empty });
      return claim !== undefined && !claim.metadata.deletionTimestamp;
    };
    return [
      await leak(`calico-suspended${variant}`, installation, number),
      { ...(await rebuild(`consolidation-suspended${variant}`, installation, kube)), isKept },
    ];
  }

  const stored = async () => (await kube.list(Suspensions)).map(({ metadata }) => metadata.name);

  /** The suspensions reach Kubernetes, outlast their workflows, and end when they are deleted. */
  async function expectMigrated(held, names) {
    await eventually(async () => expect(await stored()).toEqual(names));
    for (const recorded of held) {
      await recorded.workflow.reaches('Suspended');
      expect(await recorded.workflow.reconciled()).toMatchObject(recorded.answer);
      await expectReplayed(recorded);
      await recorded.workflow.handle.terminate();
    }
    for (const { workflow, isKept } of held) {
      await workflow.reaches('Suspended');
      expect(await isKept()).toBe(true);
    }
    for (const { metadata } of await kube.list(Suspensions)) await kube.delete(Suspensions, metadata);
    for (const { isKept } of held) await eventually(async () => expect(await isKept()).toBe(false));
    expect(await stored()).toEqual([]);
  }

  // It comes first, since it installs the kind.
  test(
    'without the Suspension kind they stay stopped, say how to install it, and are stored once it is there',
    withInstallation(async (installation) => {
      const held = await heldBack(installation, '-carried', 4);
      // Nothing is left of this node but its workflow.
      const forgotten = await rebuild('calico-suspended', installation, kube);
      await upgrade(installation);
      for (const { workflow, isKept } of held) {
        await workflow.reaches('Stuck', /the Suspension kind is not installed: run "pawl crds/);
        expect(await isKept()).toBe(true);
      }
      await installCrds(kube, [SUSPENSION_CRD]);
      await expectMigrated(held, ['caliconode.n3', 'caliconode.n4', 'consolidation']);
      await forgotten.workflow.ended();
    }),
  );

  test(
    'a suspension in history becomes a Suspension, and leak clocks go on from where they were',
    withInstallation(async (installation) => {
      await installCrds(kube, [SUSPENSION_CRD]);
      const held = await heldBack(installation, '', 3);
      const leaks = [
        await leak('calico-leak', installation, 1),
        await leak('calico-leak-carried', installation, 2),
        await leak('calico-resumed', installation, 5),
      ];
      for (const { node } of leaks) await cluster.addNode(node);
      await upgrade(installation);
      await expectMigrated(held, ['caliconode.n3', 'consolidation']);

      for (const { workflow, answer, isKept } of leaks) {
        const [since] = Object.values(answer.memory.clocks);
        expect(await workflow.reconciled()).toMatchObject({
          reason: `1 suspected leak; the next release is at ${timeText(since + GRACE_MS)}`,
          memory: answer.memory,
        });
        expect(await isKept()).toBe(true);
      }
      // Only a clock that began before the upgrade has run for this long.
      const node = { leakGracePeriod: `${RECORDED_MS_AGO}ms` };
      await kube.patch(CRDS.configuration, { name: 'default' }, { spec: { controllers: { node } } });
      for (const { isKept } of leaks) await eventually(async () => expect(await isKept()).toBe(false));
    }),
  );
});
