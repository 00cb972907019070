// Faults of Temporal's.
import { eventually } from '../../../sandbox/eventually.ts';
import { emptyTemporal } from '../../support/stack.ts';
import { faultOf } from './disturbance.ts';
import { NEVER_REACHED } from './fault.ts';
import { unlessEnded } from './run.ts';

const handlesOf = (runs) => runs.flatMap(({ handles }) => handles);

const outage = faultOf({
  name: 'Temporal outage',
  begin: (site) => site.temporalLink.down(),
  async end(site) {
    await site.process('watcher').notReady(/\[-\] temporal/);
    site.temporalLink.up();
  },
});

const emptyDatabase = faultOf({ name: 'empty Temporal database', begin: () => emptyTemporal() });

const termination = faultOf({
  name: 'terminate',
  needsWorkflow: true,
  async begin(_, runs) {
    for (const run of runs) if ((await run.running()).length === 0) throw new Error(NEVER_REACHED);
    await Promise.all(handlesOf(runs).map((each) => each.terminate().catch(unlessEnded)));
  },
});

/** Signals until the run has continued as new, or has ended. */
async function floodOne(handle) {
  const { runId } = await handle.describe();
  // One that meets the end of a run is refused, and sent again.
  const send = () => eventually(() => handle.signal('reconcile').catch(unlessEnded));
  do await Promise.all(Array.from({ length: 25 }, send));
  while (await handle.describe().then((now) => now.runId === runId && now.status.name === 'RUNNING'));
}

const flood = faultOf({
  name: 'flood of signals',
  needsWorkflow: true,
  begin: () => undefined,
  end: (_, runs) => Promise.all(handlesOf(runs).map((each) => floodOne(each).catch(unlessEnded))),
});

export const temporalFaults = [outage, emptyDatabase, termination, flood];
