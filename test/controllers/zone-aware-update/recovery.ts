// A bad revision must not spread, and a good one must end an outage.
import { Pods, StatefulSets } from '../../../domain/kubernetes.ts';
import { SIMULATE } from '../../../sandbox/kubelet.ts';
import { eventually } from '../../support/eventually.ts';
import { kube } from '../../support/stack.ts';
import { api, create } from './site.ts';

const BROKEN = { [SIMULATE.brokenOn]: '' };
const FIXED = { [SIMULATE.brokenOn]: null };
const readySince = ({ status }) =>
  Date.parse(status.conditions.find(({ type }) => type === 'Ready').lastTransitionTime);

describe('minReadySeconds', () => {
  test.concurrent('keeps a revision that fails soon after it is ready at one pod', async () => {
    const rollout = await create({ replicas: 6, setSpec: { minReadySeconds: 600 } });
    const conditions = [{ type: 'Ready', status: 'True', lastTransitionTime: '2020-01-01T00:00:00Z' }];
    for (const { metadata } of await rollout.pods())
      await kube.patch(Pods, metadata, { status: { conditions } }, 'status');

    await rollout.roll();
    await rollout.workflow.reaches('Waiting', /web-3 in us-east-1a to stay ready for minReadySeconds/);
    await rollout.setReady(3, false);
    await rollout.workflow.reaches('Waiting', /web-3 in us-east-1a to be ready/);
    await rollout.expectReplaced([3]);
  });

  test.concurrent('passes on a timer, with no event to end the wait', async () => {
    const rollout = await create({ replicas: 2 });
    await kube.patch(StatefulSets, rollout.key, { spec: { minReadySeconds: 3 } });
    await rollout.roll();
    await rollout.finished();
    const [first, second] = [await rollout.pod(0), await rollout.pod(1)];
    expect(Date.parse(second.metadata.creationTimestamp) - readySince(first)).toBeGreaterThan(3000);
  });
});

describe('an outage', () => {
  test.concurrent('ends with a rollback, though a peer in another zone is unready too', async () => {
    const rollout = await create();
    await rollout.roll('app:v2', BROKEN);
    await rollout.runs(0, 'app:v2');
    await rollout.setReady(1, false);
    await rollout.roll('app:v1', FIXED);
    await rollout.runs(0, 'app:v1');
    await rollout.expectReplaced([0]);
    expect((await rollout.workflow.reconciled()).reason).toMatch(/^Waiting for web-1 in/);
    await rollout.setReady(1, true);
    await rollout.finished('app:v1', { repeats: true, outage: true });
  });

  test.concurrent('in every zone ends with a correction, and a bad one takes down no ready pod', async () => {
    const rollout = await create({ replicas: 6 });
    for (const ordinal of [0, 1, 2, 4]) await rollout.setReady(ordinal, false);
    await rollout.roll('app:v2', BROKEN);
    await rollout.runs(0, 'app:v2');
    await rollout.workflow.reaches('Waiting', /Waiting for web-0 in us-east-1a to be ready/);
    expect(rollout.deleted.filter((ordinal) => [3, 5].includes(ordinal))).toEqual([]);

    await rollout.roll('app:v3', FIXED);
    await rollout.finished('app:v3', { repeats: true, outage: true });
    expect(rollout.deleted.slice(-2)).toEqual([3, 5]);
    expect((await rollout.update()).metadata.annotations).toBeUndefined();
  });

  test.concurrent('is repaired without a pod that recovers just before its deletion', async () => {
    const rollout = await create();
    for (const ordinal of [0, 1]) await rollout.setReady(ordinal, false);
    const held = api.hold(new RegExp(`^DELETE .*/${rollout.namespace}/pods/web-0`));
    await rollout.roll();
    const request = await held;
    const { uid } = (await rollout.setReady(0, true)).metadata;
    await request.pass();
    await eventually(async () => expect((await rollout.workflow.idle()).reason).toMatch(/web-1/));
    expect((await rollout.pod(0)).metadata.uid).toBe(uid);
  });
});
