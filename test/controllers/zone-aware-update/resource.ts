// The ZoneAwareUpdate itself: at rest, in a dry run, invalid or superseded.
import { Pods, StatefulSets } from '../../../domain/kubernetes.ts';
import { ZoneAwareUpdates } from '../../../controllers/zone-aware-update/domain/resource.ts';
import { SIMULATE } from '../../../sandbox/kubelet.ts';
import { createZonalSet } from '../../../controllers/zone-aware-update/sandbox/stateful-set.ts';
import { eventually } from '../../support/eventually.ts';
import { Rollout } from '../../support/rollout.ts';
import { createNamespace, kube, upstreamCrds } from '../../support/stack.ts';
import { A, B, C, create, installation, pawl, SLOW, writesTo } from './site.ts';

describe('a settled resource', () => {
  test.concurrent('costs no Temporal action while its pods come and go', async () => {
    const [rollout, witness] = await Promise.all([create(), create({ replicas: 1 })]);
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

  test.concurrent('takes one activity and no write to look at again, also in a new workflow', async () => {
    const rollout = await create();
    await rollout.workflow.idle();
    const [activities, writes] = [await rollout.workflow.activities(), writesTo(rollout).length];
    await rollout.workflow.reconciled();
    expect(await rollout.workflow.activities()).toEqual([...activities, 'planBatch']);

    await rollout.workflow.handle.terminate();
    await rollout.workflow.reaches('Settled');
    expect(writesTo(rollout)).toHaveLength(writes);
    expect((await rollout.status()).conditions?.[0].status).toBe(upstreamCrds ? undefined : 'True');
  });

  test.concurrent('has its status put back when someone overwrites it', async () => {
    const rollout = await create();
    await kube.patch(ZoneAwareUpdates, rollout.key, { status: { updateStep: 7 } }, 'status');
    await eventually(async () => expect((await rollout.status()).updateStep).toBe(0));
  });
});

describe('the resource', () => {
  test.concurrent(
    'in a dry run reports the first batch, writes only itself, and then starts from step 0',
    async () => {
      const rollout = await create({ replicas: 6, spec: { dryRun: true }, simulate: SLOW });
      await rollout.roll();
      await rollout.workflow.reaches('Settled', /would delete 1 pod in us-east-1a \(web-3\)/);
      const writes = writesTo(rollout).length;
      await rollout.workflow.reconciled();
      expect(await rollout.status()).toMatchObject({ updateStep: 1, deletedReplicas: 1 });
      expect(writesTo(rollout)).toHaveLength(writes);
      expect(writesTo(rollout).filter(({ url }) => !/zoneawareupdates|events/.test(url))).toEqual([]);
      expect((await pawl.get('/metrics')).text).toContain(
        `zau_dryrun_enabled{namespace="${rollout.namespace}",zau="web"} 1`,
      );

      await rollout.edit({ dryRun: false });
      await rollout.finished();
      expect(rollout.batches).toEqual([[3], [0], [4, 1], [5, 2]]);
    },
  );

  test.concurrent(
    'with an invalid spec deletes nothing, names the field, and recovers on an edit',
    async () => {
      const rollout = await create({ spec: { maxUnavailable: 0 }, settle: false });
      await rollout.roll();
      await rollout.workflow.reaches('Stuck', /spec\.maxUnavailable is 0: set it to/);
      // An edit would cancel the step that records the Event.
      await rollout.workflow.idle();
      await rollout.edit({ maxUnavailable: 1, exponentialFactor: '0.5' });
      await rollout.workflow.reaches('Stuck', /spec\.exponentialFactor is "0\.5"/);
      expect((await rollout.workflow.reconciled()).nextPassAt).toBeUndefined();
      await rollout.expectReplaced([]);
      const warnings = (await rollout.events()).filter(({ type }) => type === 'Warning');
      expect(warnings.map(({ message }) => /spec\.\w+/.exec(message)[0]).sort()).toEqual([
        'spec.exponentialFactor',
        'spec.maxUnavailable',
      ]);

      await rollout.edit({ exponentialFactor: '2' });
      await rollout.finished();
    },
  );

  test.concurrent('waits for its StatefulSet to exist and to use OnDelete', async () => {
    const rollout = new Rollout(installation, await createNamespace(), 1);
    await rollout.createUpdate('web');
    await rollout.workflow.reaches('Waiting', /StatefulSet web to be created/);
    await createZonalSet(kube, {
      ...rollout.key,
      replicas: 1,
      spec: { updateStrategy: { type: 'RollingUpdate' } },
    });
    await rollout.workflow.reaches('Waiting', /OnDelete/);
    expect((await rollout.events()).map(({ reason }) => reason).sort()).toEqual([
      'StatefulSetNotFound',
      'WrongUpdateStrategy',
    ]);
    await kube.patch(StatefulSets, rollout.key, {
      spec: { updateStrategy: { type: 'OnDelete', rollingUpdate: null } },
    });
    await rollout.workflow.reaches('Settled');
  });

  test.concurrent('leaves alone a pod that only matches the selector', async () => {
    const rollout = await create({ replicas: 1 });
    // Its owner is a StatefulSet too, though one that does not select it.
    const other = { namespace: rollout.namespace, name: 'stranger' };
    await createZonalSet(kube, { ...other, replicas: 0 });
    const { uid } = (await kube.get(StatefulSets, other)).metadata;
    const metadata = {
      namespace: rollout.namespace,
      name: 'stranger-7',
      labels: { app: 'web', 'controller-revision-hash': 'other' },
      ownerReferences: [
        { apiVersion: 'apps/v1', kind: 'StatefulSet', name: other.name, uid, controller: true },
      ],
    };
    const stranger = await kube.create(Pods, {
      metadata,
      spec: { containers: [{ name: 'app', image: 'other' }] },
    });
    await rollout.roll();
    await rollout.finished();
    expect((await kube.get(Pods, metadata)).metadata.uid).toBe(stranger.metadata.uid);
  });

  test.concurrent('defers to an older one for the same StatefulSet, until that is deleted', async () => {
    const rollout = await create({ spec: { dryRun: true } });
    await rollout.createUpdate('younger');
    await rollout.roll();
    const younger = rollout.workflowOf('younger');
    await younger.reaches('Waiting', /older ZoneAwareUpdate web drives/);
    await rollout.workflow.reaches('Settled', /Dry run/);
    await younger.reconciled();
    await rollout.expectReplaced([]);

    await rollout.remove();
    await younger.reaches('Settled');
    await rollout.expectReplaced([0, 1, 2]);
  });

  test.concurrent('has upstream’s gauges, which go when it does', async () => {
    const rollout = await create();
    await rollout.roll('app:v2', { [SIMULATE.brokenOn]: '' });
    const labels = `namespace="${rollout.namespace}",zau="web"`;
    const series = async () =>
      (await pawl.get('/metrics')).text.split('\n').filter((line) => line.includes(labels));
    await eventually(async () =>
      expect(await series()).toEqual([
        `zau_status_update_step{${labels}} 1`,
        `zau_status_deleted_replicas{${labels}} 1`,
        `zau_dryrun_enabled{${labels}} 0`,
        `zau_paused_rollout{${labels}} 0`,
        ...[A, B, C].map((zone) => `zau_status_old_replicas{${labels},zone="${zone}"} 1`),
      ]),
    );
    await rollout.remove();
    await rollout.workflow.ended();
    await eventually(async () => expect(await series()).toEqual([]));
  });
});
