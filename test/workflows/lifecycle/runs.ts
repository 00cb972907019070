// How a workflow continues and ends.
import { aborted } from '../../../clients/async.ts';
import { eventually } from '../../support/eventually.ts';
import { hostedResource } from './hosted.ts';
import { SEEN, SETTLED, settled, stubbed } from './stubs.ts';

describe('a workflow', () => {
  test.concurrent('loses no signal across continue-as-new, and keeps its histories short', async () => {
    const { workflow } = await hostedResource();
    await workflow.start();
    let suspended = false;
    while ((await workflow.runs()).length < 3) {
      // Each round's intent is sent in the thick of a flood, so some rounds race the end of a run.
      suspended = !suspended;
      await Promise.all([
        workflow.flood(),
        eventually(() => workflow.signal(suspended ? 'suspend' : 'resume')),
        workflow.flood(),
      ]);
      expect((await workflow.idle()).state).toBe(suspended ? 'Suspended' : 'Settled');
    }

    const runs = await workflow.runs();
    expect(Math.max(...runs.map((events) => events.length))).toBeLessThan(1000);
    // Without the retry policy, a continued run could not survive an upgrade.
    expect(runs.at(-1)[0].workflowExecutionStartedEventAttributes.retryPolicy).toBeTruthy();
    expect((await workflow.handle.describe()).searchAttributes.PawlName).toEqual(['web']);
  });

  test.concurrent('carries its state, its since-when and an unstored suspend into the next run', async () => {
    const stuck = { state: 'Stuck', cause: 'Full', reason: 'No room' };
    let hanging = false;
    const { workflow, api } = await hostedResource(async (step) => {
      if (hanging) await aborted(step.signal);
      return step.conclude(stuck);
    });
    await workflow.start();
    const { since } = await workflow.idle();
    const storing = api.hold(/^PATCH .*\/zoneawareupdates\/web$/);
    // With a step hanging, these fill the history, and the suspend is what ends the run.
    hanging = true;
    while ((await workflow.handle.describe()).historyLength <= 500) await workflow.flood();
    await workflow.signal('suspend');

    const request = await storing;
    const { memo, searchAttributes, historyLength } = await workflow.handle.describe();
    expect(historyLength).toBeLessThan(100);
    expect([memo.state, memo.since, searchAttributes.PawlState]).toEqual(['Stuck', since, ['Stuck']]);
    await request.pass();
    await workflow.reaches('Suspended');
  });

  test.concurrent('carries its memory and its last report into the next run', async () => {
    const workflow = await stubbed('Lamp');
    await workflow.answer('read', {});
    await workflow.answer('turn');
    await workflow.answer('finish');
    await workflow.idle();
    const runId = await workflow.runId();
    // Temporal delivers one cancellation to a run, so the run rolls over.
    await workflow.handle.cancel();
    (await workflow.next('storeSuspension')).reply();
    const { call, info } = await workflow.answer('read', {});
    expect(info.workflowExecution.runId).not.toBe(runId);
    expect(call).toMatchObject({ uid: SEEN.uid, reported: SETTLED });
    await workflow.answer('turn');
    expect((await workflow.answer('finish')).args).toEqual([2]);
  });

  test.concurrent('starts the pass again, with no memory, when its resource has been recreated', async () => {
    const workflow = await stubbed('Lamp');
    const seen = { uid: 'second', generation: 1 };
    await workflow.answer('read', {});
    (await workflow.next('turn')).reply({ type: 'recreated' });
    expect((await workflow.answer('read', {}, seen)).call.uid).toBeUndefined();
    expect((await workflow.answer('turn', null, seen)).call.uid).toBe('second');
    expect((await workflow.answer('finish', SETTLED, seen)).args).toEqual([1]);
  });

  test.concurrent(
    'ends with its resource, but not over a signal that arrives as it finds it gone',
    async () => {
      const workflow = await settled();
      const runId = await workflow.runId();
      await workflow.signal('reconcile');
      const looking = await workflow.next('read');
      await workflow.signal('reconcile');
      looking.reply({ type: 'gone' });
      const again = await workflow.next('read');
      expect([again.info.workflowExecution.runId, again.call.reported]).toEqual([runId, undefined]);
      again.reply({ type: 'gone' });
      await workflow.ended();
    },
  );
});
