/** Faults of Temporal's. */
import assert from 'node:assert/strict';
import type { WorkflowHandle } from '@temporalio/client';
import { unlessNotFound } from '../../clients/temporal/connection.ts';
import { eventually } from '../../sandbox/eventually.ts';
import { faultOf } from './disturbance.ts';
import { NEVER_REACHED } from './fault.ts';
import type { Run } from './run.ts';

const handlesOf = (runs: Run[]): WorkflowHandle[] => runs.flatMap(({ handles }) => handles);

const outage = faultOf({
  name: 'Temporal outage',
  begin: (site) => site.temporalLink.down(),
  async end(site) {
    const { url } = site.process('watcher');
    await eventually(async () => assert.match(await (await fetch(`${url}/readyz`)).text(), /\[-\] temporal/));
    site.temporalLink.up();
  },
});

export const lostTemporal = faultOf({
  name: 'lost Temporal',
  begin: ({ rig }) => rig.outages.emptyTemporal(),
});

const termination = faultOf({
  name: 'terminate',
  needsWorkflow: true,
  async begin(_, runs) {
    for (const run of runs) if ((await run.running()).length === 0) throw new Error(NEVER_REACHED);
    await Promise.all(handlesOf(runs).map((each) => each.terminate().catch(unlessNotFound)));
  },
});

/** Signals until the run has continued as new, or has ended. */
async function floodOne(handle: WorkflowHandle): Promise<void> {
  const { runId } = await handle.describe();
  // One that meets the end of a run is refused, and sent again.
  const send = (): Promise<void> => eventually(() => handle.signal('reconcile').catch(unlessNotFound));
  do await Promise.all(Array.from({ length: 25 }, send));
  while (await handle.describe().then((now) => now.runId === runId && now.status.name === 'RUNNING'));
}

const flood = faultOf({
  name: 'flood of signals',
  needsWorkflow: true,
  begin: () => undefined,
  end: (_, runs) => Promise.all(handlesOf(runs).map((each) => floodOne(each).catch(unlessNotFound))),
});

export const temporalFaults = [outage, lostTemporal, termination, flood];
