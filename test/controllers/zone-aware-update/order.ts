// The order of a rollout, and what holds it.
import { Nodes, resourceType, StatefulSets, ZONE_LABEL } from '../../../domain/kubernetes.ts';
import { createNode, SIMULATE } from '../../../sandbox/kubelet.ts';
import { eventually } from '../../support/eventually.ts';
import { kube, unique } from '../../support/stack.ts';
import { A, api, B, C, create, SLOW } from './site.ts';

const Quotas = resourceType('v1', 'ResourceQuota', 'resourcequotas');

describe('a rollout', () => {
  test.concurrent('ramps up to its cap, one zone at a time', async () => {
    const rollout = await create({ replicas: 12, simulate: SLOW });
    await rollout.roll();
    await rollout.finished();

    expect(rollout.batches).toEqual([[9], [6, 3], [0], [10, 7, 4], [1], [11, 8, 5], [2]]);
    const statuses = api
      .seen(new RegExp(`^PATCH .*/${rollout.namespace}/zoneawareupdates/`))
      .map(({ body }) => JSON.parse(body).status);
    expect(statuses.find(({ updateStep }) => updateStep === 2)).toMatchObject({
      deletedReplicas: 2,
      oldReplicas: { [A]: 3, [B]: 4, [C]: 4 },
    });
    expect(await rollout.status()).toMatchObject({
      deletedReplicas: 0,
      pausedRollout: false,
      oldReplicas: { [A]: 0, [B]: 0, [C]: 0 },
    });
  });

  test.concurrent('takes whole zones with a percentage cap and no ramp', async () => {
    const spec = { maxUnavailable: '30%', exponentialFactor: '0' };
    const rollout = await create({ replicas: 12, spec, simulate: SLOW });
    await rollout.roll();
    await rollout.finished();
    expect(rollout.batches).toEqual([
      [9, 6, 3, 0],
      [10, 7, 4, 1],
      [11, 8, 5, 2],
    ]);
  });

  test.concurrent('keeps its order when pods stop and start at once, under OrderedReady', async () => {
    const setSpec = { podManagementPolicy: 'OrderedReady' };
    const rollout = await create({ replicas: 6, spec: { maxUnavailable: 1 }, setSpec });
    await rollout.roll();
    await rollout.finished();
    expect(rollout.batches).toEqual([[3], [0], [4], [1], [5], [2]]);
  });

  test.concurrent('stops after one pod when replacements cannot be created', async () => {
    const rollout = await create({ replicas: 6 });
    const metadata = { namespace: rollout.namespace, name: 'none' };
    const quota = await kube.create(Quotas, { metadata, spec: { hard: { pods: '0' } } });
    await eventually(async () => expect((await kube.get(Quotas, metadata)).status.hard).toBeDefined());
    await rollout.roll();
    await eventually(async () =>
      expect((await rollout.set()).status).toMatchObject({ replicas: 5, readyReplicas: 5 }),
    );

    expect(await rollout.workflow.reconciled()).toMatchObject({
      state: 'Waiting',
      reason: expect.stringContaining('to create web-3'),
    });
    await rollout.expectReplaced([3]);

    await kube.delete(Quotas, quota.metadata);
    await rollout.finished();
    expect(rollout.deleted.toSorted()).toEqual([0, 1, 2, 3, 4, 5]);
  });

  test.concurrent('halts at a broken revision, and rolls back when it broke in the second zone', async () => {
    const rollout = await create({ replicas: 6, simulate: SLOW });
    await rollout.roll('app:v2', { [SIMULATE.brokenOn]: B });
    await eventually(async () => {
      const phases = await Promise.all([4, 1].map(async (n) => (await rollout.pod(n)).status.phase));
      expect([rollout.deleted, phases]).toEqual([
        [3, 0, 4, 1],
        ['Running', 'Running'],
      ]);
    });
    expect((await rollout.workflow.reconciled()).reason).toBe(`Waiting for web-4, web-1 in ${B} to be ready`);
    await rollout.expectReplaced([3, 0, 4, 1]);

    await rollout.roll('app:v1', { [SIMULATE.brokenOn]: null });
    await rollout.finished('app:v1', { repeats: true });
    expect(rollout.batches).toEqual([[3], [0], [4, 4, 1, 1], [3, 0]]);
  });

  test.concurrent('waits for an unready pod outside the active zone', async () => {
    const rollout = await create();
    await rollout.setReady(1, false);
    await rollout.roll();
    await rollout.workflow.reaches('Waiting', /web-1 in us-east-1b to be ready before updating us-east-1a/);
    await rollout.expectReplaced([]);
    await rollout.setReady(1, true);
    await rollout.finished();
  });

  test.concurrent('trusts no StatefulSet status that lags its spec', async () => {
    const rollout = await create();
    // The real controller catches up in milliseconds, so the proxy holds its status back.
    const release = api.intercept(
      new RegExp(`^GET .*/${rollout.namespace}/statefulsets/web$`),
      async ({ response }) => {
        const set = await rollout.set();
        response.end(JSON.stringify({ ...set, status: { ...set.status, observedGeneration: 1 } }));
      },
    );
    await rollout.roll();
    await rollout.workflow.reaches('Waiting', /to observe StatefulSet web/);
    await rollout.expectReplaced([]);
    release();
    await rollout.workflow.reconciled();
    await rollout.finished();
  });
});

describe('zones', () => {
  /** A set with no volumes, confined to nodes with this label. */
  const onPool = (pool) => ({
    volumeClaimTemplates: [],
    template: {
      metadata: { labels: { app: 'web' } },
      spec: {
        nodeSelector: { pool },
        tolerations: [{ operator: 'Exists' }],
        containers: [{ name: 'app', image: 'app:v1' }],
      },
    },
  });
  async function poolNode(zone) {
    const name = unique('node');
    await createNode(kube, name, undefined);
    const taints = [{ key: 'pool', effect: 'NoSchedule' }];
    await kube.patch(Nodes, { name }, { spec: { taints } });
    await kube.patch(Nodes, { name }, { metadata: { labels: { pool: name, [ZONE_LABEL]: zone } } });
    return name;
  }
  const label = (name, zone) => kube.patch(Nodes, { name }, { metadata: { labels: { [ZONE_LABEL]: zone } } });

  test.concurrent('an unknown zone holds the rollout and is named, until its node is labelled', async () => {
    const node = await poolNode(null);
    // The same pod name has a known zone in another namespace, which must not count.
    await create({ replicas: 1 });
    const rollout = await create({ replicas: 1, setSpec: onPool(node) });
    await rollout.roll();
    await rollout.workflow.reaches('Waiting', new RegExp(`zone of web-0 is unknown.*${node}`));
    await rollout.expectReplaced([]);
    await label(node, 'edge');
    await rollout.finished();
  });

  test.concurrent('a pod keeps its last known zone when its node loses the label', async () => {
    const node = await poolNode('edge');
    const rollout = await create({ replicas: 1, setSpec: onPool(node) });
    await label(node, null);
    await rollout.roll();
    await rollout.finished();
    expect((await rollout.status()).oldReplicas).toEqual({ edge: 0 });
  });

  test.concurrent('an old pod that was never scheduled is replaced as a repair', async () => {
    const rollout = await create();
    const place = (nodeSelector) =>
      kube.patch(StatefulSets, rollout.key, { spec: { template: { spec: { nodeSelector } } } });
    await place({ disk: 'imaginary' });
    await eventually(async () => expect((await rollout.pod(0)).spec.nodeSelector).toBeDefined());
    await place(null);
    await rollout.finished('app:v1', { repeats: true });
    expect(rollout.deleted).toEqual([0, 0]);
  });
});
