// What a change costs. Not concurrent, since reads of nodes do not say which rollout they are for.
import { SIMULATE } from '../../../sandbox/kubelet.ts';
import { eventually } from '../../support/eventually.ts';
import { api, create } from './site.ts';

test('a batch costs one signal, one activity, five reads and two writes, and a request for each node and pod', async () => {
  // New pods never become ready by themselves, so that each batch is over before the next can begin.
  const rollout = await create({ replicas: 6, spec: { maxUnavailable: 1 } });
  const { workflow } = rollout;
  async function spent(change) {
    const count = async () => {
      await workflow.idle();
      const requests = api.seen(/^(?!.*(watch=true|kube-system$))/);
      return [await workflow.signals(), await workflow.activities(), requests.map(({ method }) => method)];
    };
    const [before, { updateStep }] = [await count(), await rollout.status()];
    await change();
    await eventually(async () => expect((await rollout.status()).updateStep).toBe(updateStep + 1));
    await eventually(async () => expect((await rollout.pods()).filter(isStarted)).toHaveLength(6));
    return (await count()).map((each, index) => each.slice(before[index].length));
  }
  await spent(() => rollout.roll('app:v2', { [SIMULATE.brokenOn]: '' }));
  const oldNodes = new Set((await rollout.pods()).map(({ spec }) => spec.nodeName)).size;
  const [signals, activities, requests] = await spent(() => rollout.setReady(3, true));

  expect([signals, activities]).toEqual([['reconcile'], ['deleteBatch']]);
  expect(requests.filter((method) => method !== 'GET')).toEqual(['DELETE', 'PATCH', 'POST']);
  // One more if the pods' list went stale while a busy machine answered the other reads.
  expect(requests.filter((method) => method === 'GET').length).toBeLessThanOrEqual(5 + oldNodes + 1);
});

const isStarted = ({ metadata, status }) => status.phase === 'Running' && !metadata.deletionTimestamp;
