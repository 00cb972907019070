// A batch that is deleted late, or twice.
import { eventually } from '../../support/eventually.ts';
import { api, create, SLOW, writesTo } from './site.ts';

describe('a delete that is repeated', () => {
  test.concurrent('spares the replacement and counts the batch once when its reply was lost', async () => {
    const rollout = await create({ replicas: 6, simulate: SLOW });
    const lost = api.hold(new RegExp(`^DELETE .*/${rollout.namespace}/pods/web-4`));
    await rollout.roll();
    const request = await lost;
    (await request.send()).resume();
    await eventually(async () => expect((await rollout.pod(4)).spec.containers[0].image).toBe('app:v2'));
    request.response.destroy();
    await rollout.finished();

    expect((await request.send()).resume().statusCode).toBe(409);
    expect(rollout.deleted).toEqual([3, 0, 4, 1, 5, 2]);
    const steps = writesTo(rollout).flatMap(({ body }) => JSON.parse(body).status?.updateStep || []);
    expect([...new Set(steps)]).toEqual([1, 2, 3, 4]);
  });

  test.concurrent('deletes nothing if another zone went down after the batch was fixed', async () => {
    const rollout = await create();
    const first = api.hold(new RegExp(`^DELETE .*/${rollout.namespace}/pods/`));
    await rollout.roll();
    const request = await first;
    await rollout.setReady(2, false);
    request.refuse(500, 'etcd is busy');
    await rollout.workflow.reaches('Waiting', /web-2 in us-east-1c/);
    await rollout.expectReplaced([]);
  });
});

test.concurrent(
  'a batch is checked against pods and suspension as they are after slow node reads',
  async () => {
    await Promise.all(
      [
        (rollout) => rollout.setReady(2, false),
        (rollout) => rollout.annotate({ 'pawl.dev/suspended': 'true' }),
      ].map(async (change) => {
        const rollout = await create();
        await rollout.workflow.idle();
        // The delete's first list of pods is out of date by the time it is answered.
        let lists = 0;
        api.intercept(new RegExp(`^GET .*/${rollout.namespace}/pods`), async ({ pass, send, response }) => {
          const deleting = (await rollout.workflow.activities()).includes('deleteBatch');
          if (!deleting || lists++ > 0) return pass();
          const stale = Buffer.concat(await (await send()).toArray());
          await change(rollout);
          response.end(stale);
        });
        await rollout.roll();
        await eventually(async () =>
          expect((await rollout.workflow.idle()).reason).toMatch(/web-2 in us-east-1c|^Suspended/),
        );
        await rollout.expectReplaced([]);
      }),
    );
  },
);
