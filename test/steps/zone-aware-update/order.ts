// The order of a rollout, and what holds it.
import { Nodes, Pods, resourceType, StatefulSets, ZONE_LABEL } from '../../../domain/kubernetes.ts';
import { SIMULATE } from '../../../sandbox/kubelet.ts';
import { eventually } from '../../support/eventually.ts';
import { onOwnNode } from '../../support/rollout.ts';
import { kube } from '../../support/stack.ts';
import { A, B, C, create, FIXED } from './site.ts';

const Quotas = resourceType('v1', 'ResourceQuota', 'resourcequotas');

describe('a rollout', () => {
  test.concurrent('ramps up to its cap, one zone at a time', async () => {
    const rollout = await create({ replicas: 12 });
    await rollout.roll();
    await rollout.deleteBatch();
    await rollout.deleteBatch();
    expect(await rollout.status()).toMatchObject({
      updateStep: 2,
      deletedReplicas: 2,
      oldReplicas: { [A]: 3, [B]: 4, [C]: 4 },
    });

    await rollout.finish();
    expect(rollout.deletedBatches()).toEqual([[9], [6, 3], [0], [10, 7, 4], [1], [11, 8, 5], [2]]);
    expect(await rollout.status()).toMatchObject({
      deletedReplicas: 0,
      pausedRollout: false,
      oldReplicas: { [A]: 0, [B]: 0, [C]: 0 },
    });
  });

  test.concurrent('takes whole zones with a percentage cap and no ramp', async () => {
    const rollout = await create({ replicas: 6, spec: { maxUnavailable: '30%', exponentialFactor: '0' } });
    await rollout.roll();
    await rollout.finish();
    expect(rollout.deletedBatches()).toEqual([
      [3, 0],
      [4, 1],
      [5, 2],
    ]);
  });

  test.concurrent(
    'moves currentRevision again if the StatefulSet controller puts the old one back',
    async () => {
      const rollout = await create({ replicas: 1 });
      const { currentRevision } = (await rollout.set()).status;
      await rollout.roll();
      await rollout.driver.until('Settled', /^Every pod/);
      await kube.patch(StatefulSets, rollout.key, { status: { currentRevision } }, 'status');
      await rollout.finished();
      expect(rollout.deleted).toEqual([0]);
    },
  );

  test.concurrent('keeps its order under OrderedReady', async () => {
    const setSpec = { podManagementPolicy: 'OrderedReady' };
    const rollout = await create({ replicas: 5, spec: { maxUnavailable: 1 }, setSpec });
    await rollout.roll();
    await rollout.finish();
    expect(rollout.deletedBatches()).toEqual([[3], [0], [4], [1], [2]]);
  });

  test.concurrent('stops after one pod when replacements cannot be created', async () => {
    const rollout = await create({ replicas: 4 });
    const metadata = { namespace: rollout.namespace, name: 'none' };
    const quota = await kube.create(Quotas, { metadata, spec: { hard: { pods: '0' } } });
    // Admission reads quotas from a cache, so only a refusal shows that this one is in force.
    const probe = {
      metadata: { namespace: rollout.namespace, generateName: 'probe-' },
      spec: { containers: [{ name: 'app', image: 'other' }] },
    };
    await eventually(() => expect(kube.create(Pods, probe)).rejects.toThrow('exceeded quota'));
    await rollout.roll();
    await rollout.waits(/to create web-3/);
    await rollout.expectReplaced([3]);

    await kube.delete(Quotas, quota.metadata);
    await rollout.finish();
    expect(rollout.deleted).toEqual([3, 0, 1, 2]);
  });

  test.concurrent('stops at a broken revision, and rolls back when it broke in the second zone', async () => {
    const rollout = await create({ replicas: 6 });
    await rollout.roll('app:v2', { [SIMULATE.brokenOn]: B });
    await rollout.waits(new RegExp(`^Waiting for web-4, web-1 in ${B} to be ready$`));
    await Promise.all([4, 1].map((n) => rollout.runs(n, 'app:v2')));
    expect((await rollout.driver.pass()).cause).toBe('WaitingForPods');
    await rollout.expectReplaced([3, 0, 4, 1]);

    await rollout.roll('app:v1', FIXED);
    await rollout.finish('app:v1', { repeats: true });
    expect(rollout.deletedBatches()).toEqual([[3], [0], [4, 1], [4], [1], [3, 0]]);
  });

  test.concurrent('waits for an unready pod outside the active zone', async () => {
    const rollout = await create();
    await rollout.setReadySince(2200, 1, false);
    await rollout.roll();
    await rollout.waits(/web-1 in us-east-1b to be ready before updating us-east-1a/);
    await rollout.expectReplaced([]);
    await rollout.setReady(1, true);
    await rollout.finish();
  });

  test.concurrent('trusts no StatefulSet status that lags its spec', async () => {
    const rollout = await create({ replicas: 1, proxied: true });
    await rollout.roll();
    await eventually(async () => expect((await rollout.set()).status.observedGeneration).toBe(2));
    // The real controller catches up in milliseconds, so the proxy holds its status back.
    const release = rollout.api.intercept(/^GET .*\/statefulsets\/web$/, async ({ response }) => {
      const set = await rollout.set();
      response.end(JSON.stringify({ ...set, status: { ...set.status, observedGeneration: 1 } }));
    });
    expect((await rollout.driver.pass()).reason).toMatch(/to observe StatefulSet web/);
    await rollout.expectReplaced([]);
    release();
    await rollout.finish();
  });
});

describe('zones', () => {
  const label = (name, zone) => kube.patch(Nodes, { name }, { metadata: { labels: { [ZONE_LABEL]: zone } } });

  test.concurrent('an unknown zone holds the rollout and is named, until its node is labelled', async () => {
    const { node, setSpec } = await onOwnNode(null);
    // The same worker knows the zone of a web-0 in another namespace, which must not count.
    const [rollout] = await Promise.all([create({ replicas: 1, setSpec }), create({ replicas: 1 })]);
    await rollout.roll();
    await rollout.waits(new RegExp(`zone of web-0 is unknown.*${node}`));
    await rollout.expectReplaced([]);
    await label(node, 'edge');
    await rollout.finish();
  });

  test.concurrent('a pod keeps its last known zone when its node loses the label', async () => {
    const { node, setSpec } = await onOwnNode('edge');
    const rollout = await create({ replicas: 1, setSpec });
    await label(node, null);
    await rollout.roll();
    await rollout.finish();
    expect((await rollout.status()).oldReplicas).toEqual({ edge: 0 });
  });

  test.concurrent('an old pod that was never scheduled is replaced as a repair', async () => {
    const rollout = await create();
    const place = (nodeSelector) =>
      kube.patch(StatefulSets, rollout.key, { spec: { template: { spec: { nodeSelector } } } });
    await place({ disk: 'imaginary' });
    await rollout.deleteBatch();
    await eventually(async () => expect((await rollout.pod(0)).spec.nodeSelector).toBeDefined());
    await place(null);
    await rollout.finish('app:v1', { repeats: true });
    // The pod ends with the image that it began with, so `finish` does not show that the watch has caught up.
    await eventually(() => expect(rollout.deleted).toEqual([0, 0]));
  });
});
