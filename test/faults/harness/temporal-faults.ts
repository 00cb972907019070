// Faults of Temporal's.
import { emptyTemporal } from '../../support/stack.ts';
import { faultOf } from './disturbance.ts';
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
  begin: (_, runs) => Promise.all(handlesOf(runs).map((each) => each.terminate().catch(unlessEnded))),
});

/** Signals until the run has continued as new, or has ended. */
async function floodOne(handle) {
  const { runId } = await handle.describe();
  do await Promise.all(Array.from({ length: 25 }, () => handle.signal('reconcile')));
  while ((await handle.describe()).runId === runId);
}

const flood = faultOf({
  name: 'flood of signals',
  begin: () => undefined,
  end: (_, runs) => Promise.all(handlesOf(runs).map((each) => floodOne(each).catch(unlessEnded))),
});

export const temporalFaults = [outage, emptyDatabase, termination, flood];
