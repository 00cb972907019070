// Steps that fail, and passes that cannot end.
import { PermanentError } from '../../../domain/errors.ts';
import { OVERDUE_FAILURE } from '../../../domain/pressure.ts';
import { ADDED_MS } from '../../fixtures/held-timers.js';
import { hostedResource } from './hosted.ts';
import { SEEN, SETTLED, stubbed } from './stubs.ts';

describe('failures', () => {
  test.concurrent(
    'a step that keeps failing makes the resource Stuck, and only retry resets the count',
    async () => {
      const { workflow, api, events } = await hostedResource();
      const allow = api.intercept(/^PATCH .*\/status/, ({ body, pass, refuse }) =>
        body.includes('Stalled') ? pass() : refuse(403, '"web" is \u001b[31mforbidden'),
      );
      await workflow.start();
      const first = await workflow.idle();
      expect(first).toMatchObject({
        state: 'Stuck',
        reason: 'Cannot read it: "web" is [31mforbidden',
        failures: 1,
      });
      expect(await workflow.restMs()).toBeGreaterThanOrEqual(4_000);
      expect(await workflow.reconciled()).toMatchObject({ failures: 2, since: first.since });
      expect(await workflow.restMs()).toBeGreaterThanOrEqual(8_000);
      expect((await events()).filter(({ type }) => type === 'Warning')).toHaveLength(1);

      await workflow.signal('retry');
      expect((await workflow.idle()).failures).toBe(1);
      allow();
      await workflow.fireTimers();
      expect(await workflow.idle()).toMatchObject({ state: 'Settled', failures: 0 });
    },
  );

  test.concurrent('an invalid spec whose report is refused is reported once it can be', async () => {
    const { workflow, api, get } = await hostedResource(() => Promise.reject(new PermanentError('bad spec')));
    const allow = api.intercept(/^PATCH .*\/status/, ({ refuse }) => refuse(403, 'no'));
    await workflow.start();
    expect(await workflow.idle()).toMatchObject({ state: 'Stuck', nextPassAt: expect.any(String) });
    allow();
    await workflow.fireTimers();
    expect(await workflow.restMs()).toBeUndefined();
    expect((await get()).status.conditions).toContainEqual(
      expect.objectContaining({ type: 'Stalled', reason: 'Invalid' }),
    );
  });

  test.concurrent('a refused Event fails no pass', async () => {
    const { workflow, api } = await hostedResource(async (step) => {
      await step.event('Normal', 'Looked', 'It was looked at');
      return step.conclude(SETTLED);
    });
    api.intercept(/^POST .*\/events/, ({ refuse }) => refuse(403, 'no'));
    await workflow.start();
    expect((await workflow.idle()).state).toBe('Settled');
    expect(api.seen(/^POST .*\/events/)).toHaveLength(2);
    expect(await workflow.activities()).toEqual(['read']);
  });

  test.concurrent('a resource stays Stuck while the step that failed is tried again', async () => {
    const workflow = await stubbed('Lamp');
    await workflow.answer('read', {});
    await workflow.failPass('turn');
    await workflow.fireTimers();
    await workflow.answer('read', {});
    await workflow.answer('turn');
    expect(await workflow.status()).toMatchObject({ state: 'Stuck', reason: 'Cannot turn it on: no' });
    await workflow.answer('finish');
    await workflow.reaches('Settled');
  });

  test.concurrent('a step gets five attempts before its pass fails', async () => {
    const workflow = await stubbed();
    for (let attempt = 1; attempt <= 5; attempt++)
      (await workflow.next('read')).reject(new Error(`attempt ${attempt}`));
    const report = await workflow.next('reportFailure');
    expect(report.args).toEqual([
      { state: 'Stuck', cause: 'StepFailed', reason: 'Cannot read it: attempt 5' },
    ]);
    report.reply(SEEN);
  });

  test.concurrent('a step that loses its worker gets twice the time, until the fifth loss', async () => {
    const workflow = await stubbed();
    for (const seconds of [5, 10, 20, 40, 80]) {
      const attempt = await workflow.next('read');
      expect(attempt.info.heartbeatTimeoutMs - ADDED_MS).toBe(seconds * 1000);
      attempt.fail('late', OVERDUE_FAILURE);
    }
    (await workflow.next('reportFailure')).reply(SEEN);
    await workflow.reaches('Stuck', /its worker stopped answering 5 times/);
  });

  test.concurrent('a pass that returns no conclusion is Stuck, and is tried again', async () => {
    const workflow = await stubbed();
    await workflow.answer('read', { state: 'Fine' });
    (await workflow.next('reportFailure')).reply(SEEN);
    await workflow.reaches('Stuck', /did not return what step\.conclude gave it/);
    expect(await workflow.restMs()).toBeDefined();
  });

  test.concurrent(
    'a pass whose step cures nothing is Stuck after a few rounds, even if it catches every error',
    async () => {
      const workflow = await stubbed('Lamp');
      const first = await workflow.next('read');
      let data = { contact: 'loose' };
      workflow.handlers.read = async () => ({ type: 'done', seen: SEEN, value: data });
      workflow.handlers.turn = async () => ({ type: 'done', seen: SEEN });
      first.done(data);
      (await workflow.next('reportFailure')).reply(SEEN);
      await workflow.reaches('Stuck', /^Cannot tighten the bulb: nothing has changed after 6 tries/);
      await workflow.idle();
      const steps = await workflow.activities();
      expect(steps.length).toBeLessThan(20);

      // The watcher's signal does not end the backoff, since in a fight it would follow every write.
      data = {};
      await workflow.signal('reconcile', { receipt: 'from the watcher' });
      expect(await workflow.status()).toMatchObject({ requested: true, nextPassAt: expect.any(String) });
      expect(await workflow.activities()).toEqual(steps);
      await workflow.fireTimers();
      await workflow.answer('finish');
      await workflow.reaches('Settled');
    },
  );

  test.concurrent.each(['0', 'soon'])('a timeoutMs of %s is Stuck, and says why', async (timeoutMs) => {
    const workflow = await stubbed('ConfigMap');
    await workflow.answer('read', { timeoutMs });
    (await workflow.next('reportFailure')).reply(SEEN);
    await workflow.reaches('Stuck', /timeoutMs must be a number of milliseconds above 0/);
  });
});
