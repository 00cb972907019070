// When a workflow wakes by itself.
import { eventually } from '../../support/eventually.ts';
import { SEEN, SETTLED, settled, stubbed } from './stubs.ts';

const WAITING = { state: 'Waiting', cause: 'Starting', reason: 'No pod is ready', waiting: true };

describe('timers', () => {
  test.concurrent('a settled resource that asks for no recheck has none', async () => {
    const workflow = await settled();
    expect(await workflow.events('timerStarted')).toEqual([]);
  });

  test.concurrent('a recheck begins a pass, which goes behind work that a signal asked for', async () => {
    const workflow = await stubbed();
    const signalled = await workflow.answer('read', { ...SETTLED, wakeInMs: 1 });
    const timed = await workflow.answer('read');
    expect(signalled.info.priority?.priorityKey).toBeFalsy();
    expect(timed.info.priority.priorityKey).toBe(4);
  });

  test.concurrent('reconcile ends the wait for a recheck', async () => {
    const workflow = await stubbed();
    await workflow.answer('read', { ...SETTLED, wakeInMs: 60_000 });
    expect(await workflow.restMs()).toBe(60_000);
    await workflow.signal('reconcile');
    await workflow.answer('read');
    expect(await workflow.restMs()).toBeUndefined();
    expect(await workflow.events('timerCanceled')).toHaveLength(1);
  });

  test.concurrent('a sleep within a pass outlasts reconcile, and retry ends it', async () => {
    const workflow = await stubbed('Lamp');
    const sleeps = () =>
      eventually(async () => expect((await workflow.status()).currentPass.step).toBe('warm up'));
    await workflow.answer('read', { warmUpMs: 60_000 });
    await sleeps();
    await workflow.signal('reconcile');
    expect(await workflow.status()).toMatchObject({ requested: true, currentPass: { step: 'warm up' } });

    await workflow.signal('retry');
    await workflow.answer('read', { warmUpMs: 60_000 });
    await sleeps();
    await workflow.fireTimers();
    const acting = await workflow.next('turn');
    await workflow.reaches('Progressing', /^Turn it on$/);
    acting.done();
    await workflow.answer('finish');
    await workflow.reaches('Settled');
  });

  test.concurrent('a wait keeps its start from pass to pass, until the spec changes', async () => {
    const workflow = await stubbed();
    async function pass(seen) {
      const { call } = await workflow.answer('read', { ...WAITING, wakeInMs: 60_000 }, seen);
      await workflow.idle();
      await workflow.fireTimers();
      return call;
    }
    const first = await pass(SEEN);
    await pass(SEEN);
    const edited = await pass({ ...SEEN, generation: 2 });
    expect(edited.reported.waitingSince).toBe(first.passStartedAt);
    expect((await workflow.answer('read')).call.reported.waitingSince).toBe(edited.passStartedAt);
  });

  test.concurrent(
    'a pass that concludes Stuck and asks to back off rests twice as long each time',
    async () => {
      const workflow = await stubbed();
      for (const longestMs of [5_000, 10_000, 20_000]) {
        await workflow.answer('read', { state: 'Stuck', cause: 'Full', reason: 'No room', backOff: true });
        const restMs = await workflow.restMs();
        expect(restMs).toBeGreaterThanOrEqual(0.8 * longestMs);
        expect(restMs).toBeLessThanOrEqual(longestMs);
        await workflow.fireTimers();
      }
      await workflow.answer('read');
      expect(await workflow.idle()).toMatchObject({ state: 'Settled', failures: 0 });
    },
  );
});
