/** Someone cancels a copy's workflows in mid-work, which must suspend its resources until they are resumed. */
import assert from 'node:assert/strict';
import { unlessNotFound } from '../../clients/temporal/connection.ts';
import type { Fault } from './fault.ts';
import { atKeyWrite, type Strike } from './key-writes.ts';
import { isReport } from './traffic.ts';

async function cancel(strike: Strike): Promise<void> {
  const { run } = strike;
  const { held, refuse } = await strike.holdKeyWrite();
  const running = (await run.running()).map(({ workflowId }) => workflowId);
  const handles = run.handles.filter(({ workflowId }) => running.includes(workflowId));
  const sent = held.length;
  // The suspension is itself reported in the status, so a status that follows a held one is not more work.
  const hold = run.onWrite;
  run.onWrite = (name, exchange) => (isReport(name) ? exchange.pass() : hold?.(name, exchange));

  async function suspended(doing: string): Promise<void> {
    await run.until(doing, async () => {
      if (held.length > sent) return;
      const states = (await run.running()).map(({ workflowId, memo }) => [workflowId, memo?.state]);
      assert.deepEqual(
        states,
        running.map((workflowId) => [workflowId, 'Suspended']),
      );
      await run.idle();
    });
    if (held.length > sent) throw new Error('the work went on after the cancellation');
  }

  try {
    await Promise.all(handles.map((each) => each.cancel()));
    await suspended('be suspended by the cancellation');
    const before = run.writes.length;
    await run.lookAgain();
    await Promise.all(handles.map((each) => each.terminate()));
    await suspended('stay suspended in a new workflow');
    await run.lookAgain();
    await suspended('write nothing while suspended');
    // A suspended resource still says that it is suspended.
    assert.deepEqual(
      run.writes.slice(before).filter((name) => !isReport(name)),
      [],
    );
  } finally {
    // Also after a failure, since the next copy may use the same workflows.
    await refuse();
    await Promise.all(handles.map((each) => each.signal('resume').catch(unlessNotFound)));
  }
}

export const cancellation: Fault = {
  name: 'cancellation',
  cases: ({ reference }) => reference.keyWrites.map((each) => atKeyWrite(each, cancel)),
};
