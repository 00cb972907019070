// What each signal does to a pass.
import { SUSPENDED } from '../../../domain/report.ts';
import { SEEN, settled, stubbed } from './stubs.ts';
import { CLUSTER } from './worker.ts';

describe('signals', () => {
  test.concurrent('reconcile lets a running step finish, and many cause one more pass', async () => {
    const workflow = await stubbed();
    const running = await workflow.next('read');
    await workflow.flood(5);
    expect(await workflow.status()).toMatchObject({ requested: true, currentPass: { step: 'read it' } });

    running.done();
    await workflow.answer('read');
    expect(await workflow.idle()).toMatchObject({ state: 'Settled', reason: 'All is well' });
    expect(await workflow.activities()).toEqual(['read', 'read']);
    expect(await workflow.events('activityTaskCancelRequested')).toEqual([]);
  });

  test.concurrent('retry cancels the running step and starts afresh', async () => {
    const workflow = await stubbed();
    const hanging = await workflow.next('read');
    await workflow.signal('retry');
    await hanging.cancelled;
    await workflow.answer('read');
    expect(await workflow.idle()).toMatchObject({ state: 'Settled', failures: 0 });
    expect(await workflow.events('activityTaskCanceled')).toHaveLength(1);
  });

  test.concurrent.each([
    ['suspend', (handle) => handle.signal('suspend')],
    ['a cancellation', (handle) => handle.cancel()],
  ])('%s cancels the running step, and is stored before any other step runs', async (_, stop) => {
    const workflow = await stubbed();
    const hanging = await workflow.next('read');
    await stop(workflow.handle);
    await hanging.cancelled;
    (await workflow.next('storeSuspension')).reply();
    (await workflow.next('read')).reply({ type: 'suspended', seen: SEEN, value: SUSPENDED, stored: true });
    await workflow.reaches('Suspended');
    expect(await workflow.restMs()).toBeUndefined();
  });

  test.concurrent('a resume that arrives while a suspend is being stored is stored in turn', async () => {
    const workflow = await settled();
    await workflow.signal('suspend');
    const storing = await workflow.next('storeSuspension');
    await workflow.signal('resume');
    await storing.cancelled;
    (await workflow.next('storeSuspension')).reply();
    await workflow.answer('read');
    expect((await workflow.idle()).state).toBe('Settled');
  });

  test.concurrent('an unknown signal is ignored, and a known one takes any input', async () => {
    const workflow = await settled();
    await workflow.signal('nonsense');
    await workflow.idle();
    expect(await workflow.activities()).toEqual(['read']);
    for (const input of [null, 'text', { eventAt: 'soon', indexAs: 7 }]) {
      await workflow.signal('reconcile', input);
      await workflow.answer('read');
    }
    expect((await workflow.idle()).state).toBe('Settled');
  });

  test.concurrent('a pass gets a forecast only if a single signal began it', async () => {
    const workflow = await settled();
    await workflow.signal('reconcile', { forecast: 'one' });
    const first = await workflow.next('read');
    for (const forecast of ['two', 'three']) await workflow.signal('reconcile', { forecast });
    first.done();
    const second = await workflow.answer('read');
    expect([first.args, second.args]).toEqual([['one'], [undefined]]);
  });

  test.concurrent('a run that has no search attributes adds them when a signal says so', async () => {
    const workflow = await stubbed('Plain', { searchAttributes: false });
    const attributes = async () => (await workflow.handle.describe()).searchAttributes;
    await workflow.answer('read');
    await workflow.idle();
    expect((await attributes()).PawlState).toBeUndefined();
    await workflow.signal('reconcile', { indexAs: CLUSTER });
    await workflow.answer('read');
    expect(await attributes()).toMatchObject({ PawlCluster: [CLUSTER], PawlState: ['Settled'] });
  });
});
