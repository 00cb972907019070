import { converge, lifecycle } from 'pawl/workflow';
import type * as datastoreSteps from './activities/datastore-steps.ts';
import type * as nodeSteps from './activities/node-steps.ts';
import type { Allocation } from './domain/block.ts';
import type { Clocks } from './domain/clocks.ts';
import type { Forecast } from './domain/digest.ts';

/** Runs the tasks in order. A task that fails does not hold up the next task, but does fail the pass. */
async function attemptAll<T>(tasks: T[], run: (task: T) => Promise<unknown>): Promise<void> {
  const failures: unknown[] = [];
  for (const task of tasks) await run(task).catch((error: unknown) => failures.push(error));
  if (failures.length > 0) throw failures[0];
}

export const CalicoNode = lifecycle<typeof nodeSteps, { clocks: Clocks }, Forecast>((pass) => {
  let clocks = pass.memory?.clocks ?? {};
  let refused: Allocation[] = [];
  const note = (kept: Allocation[]): unknown => (refused = [...refused, ...kept]);
  return converge(
    async (round) => {
      const look = pass.look('check addresses, host endpoints and labels');
      const deserted = round === 1 && pass.forecast === 'deserted';
      const { clocks: running, ...found } = await look.inspect(clocks, refused, deserted);
      clocks = running;
      pass.memory = { clocks };
      return found;
    },
    ({ tasks, claims }) => {
      const addresses = claims.length === 1 ? (claims[0]?.address ?? '') : `${claims.length} addresses`;
      const run = {
        releaseAddresses: () => pass.act(`release ${addresses}`).releaseAddresses(clocks, claims).then(note),
        reclaimNode: () =>
          pass.act('release the lost node’s addresses and blocks').reclaimNode(clocks, claims).then(note),
        freeCooledAddresses: () => pass.act('free addresses that have cooled down').freeCooledAddresses(),
        releaseBlocks: () => pass.act('release unused blocks').releaseBlocks(clocks),
        deleteNode: () =>
          pass.act('delete the Calico Node and what belongs to it').deleteNode(clocks, refused),
        syncLabels: () => pass.act('copy labels from Kubernetes').syncLabels(),
        syncEndpoints: () => pass.act('write host endpoints').syncEndpoints(),
      };
      return attemptAll(tasks, (task) => run[task]());
    },
  );
});

export const CalicoDatastore = lifecycle<typeof datastoreSteps, datastoreSteps.DatastoreMemory>((pass) => {
  const memory = (pass.memory ??= { clocks: {} });
  const run = {
    recordOwner: (witness?: Allocation) =>
      pass.act('record that etcd is this cluster’s').recordOwner(witness),
    publishConfiguration: () => pass.act('write KubeControllersConfiguration').publishConfiguration(),
    deleteHandles: async (): Promise<void> => {
      memory.clocks = await pass.act('delete handles that no block mentions').deleteHandles(memory.clocks);
    },
    tidyBlocks: () => pass.act('free addresses that have cooled down').tidyBlocks(),
    deleteStrayEndpoints: () => pass.act('delete host endpoints that are on no node').deleteStrayEndpoints(),
    compact: async (): Promise<void> => {
      memory.compaction = await pass.act('compact etcd').compact(memory.compaction);
    },
  };
  return converge(
    async (round) => {
      const look = pass.look('check the configuration and the handles');
      const { clocks, ...found } = await look.inspect(memory, round === 1);
      memory.clocks = clocks;
      return found;
    },
    ({ tasks, witness }) => attemptAll(tasks, (task) => run[task](witness)),
  );
});
