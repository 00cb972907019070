// Steps that fail.
import { eventually } from '../../support/eventually.ts';
import { api, create, readOfSet } from './site.ts';

describe('failures', () => {
  test.concurrent(
    'a step that keeps failing makes the resource Stuck, and only retry resets the count',
    async () => {
      const rollout = await create();
      const { workflow } = rollout;
      await workflow.idle();
      const allow = api.intercept(readOfSet(rollout), ({ refuse }) =>
        refuse(403, 'statefulsets "web" is \u001b[31mforbidden'),
      );
      const first = await workflow.reconciled();
      expect(first).toMatchObject({
        state: 'Stuck',
        reason: 'Cannot plan the next batch: statefulsets "web" is [31mforbidden',
      });
      expect(Date.parse(first.nextPassAt)).toBeGreaterThan(Date.parse(first.lastPass.endedAt));
      const second = await workflow.reconciled();
      expect(second.failures).toBeGreaterThan(first.failures);
      expect(second.since).toBe(first.since);
      expect((await rollout.events()).filter(({ type }) => type === 'Warning')).toHaveLength(1);

      // The count stays at one only until the backoff ends.
      await eventually(async () => {
        await workflow.handle.signal('retry');
        expect((await workflow.idle()).failures).toBe(1);
      });
      allow();
      await workflow.reaches('Settled');
    },
  );

  test.concurrent('an invalid spec whose report is refused is reported once it can be', async () => {
    const rollout = await create();
    const status = new RegExp(`^PATCH .*/${rollout.namespace}/zoneawareupdates/web/status`);
    const allow = api.intercept(status, ({ refuse }) => refuse(403, 'no'));
    await rollout.edit({ maxUnavailable: 0 });
    await rollout.workflow.reaches('Stuck');
    await rollout.workflow.idle();
    allow();
    await eventually(async () =>
      expect((await rollout.update()).status.conditions).toContainEqual(
        expect.objectContaining({ type: 'Stalled', reason: 'Invalid' }),
      ),
    );
    await eventually(async () => expect((await rollout.workflow.idle()).nextPassAt).toBeUndefined());
  });

  test.concurrent('a refused Event fails no pass', async () => {
    const rollout = await create();
    api.intercept(new RegExp(`^POST .*/${rollout.namespace}/events`), ({ refuse }) => refuse(403, 'no'));
    await rollout.roll();
    await rollout.finished();
    expect(await rollout.workflow.activities()).not.toContain('reportFailure');
  });
});
