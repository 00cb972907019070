import { lifecycle } from 'pawl/workflow';
import type { SharedMemory } from './activities/shared-steps.ts';
import type { NodeSteps, SharedSteps } from './activities/steps.ts';
import type { Allocation } from './domain/block.ts';
import type { Clocks } from './domain/clocks.ts';

/** Runs each task in turn. One that fails does not hold up the next, but does fail the pass. */
async function attemptAll(tasks: (() => Promise<unknown>)[]): Promise<void> {
  const failures: unknown[] = [];
  for (const task of tasks) await task().catch((error: unknown) => failures.push(error));
  if (failures.length > 0) throw failures[0];
}

export const CalicoNode = lifecycle<NodeSteps, { clocks: Clocks }>(async (pass) => {
  let refused: Allocation[] = [];
  for (;;) {
    const look = pass.look('check addresses, host endpoints and labels');
    const { clocks, ...found } = await look.inspect(pass.memory?.clocks ?? {}, refused);
    pass.memory = { clocks };
    if (!('tasks' in found)) return found;

    const { claims } = found;
    const note = (kept: Allocation[]): void => {
      refused = [...refused, ...kept];
    };
    const addresses = claims.length === 1 ? (claims[0]?.address ?? '') : `${claims.length} addresses`;
    const run = {
      releaseAddresses: () => pass.act(`release ${addresses}`).releaseAddresses(clocks, claims).then(note),
      reclaimNode: () =>
        pass.act('release the lost node’s addresses and blocks').reclaimNode(clocks, claims).then(note),
      freeCooledAddresses: () => pass.act('free addresses that have cooled down').freeCooledAddresses(),
      releaseBlocks: () => pass.act('release unused blocks').releaseBlocks(clocks),
      deleteNode: () => pass.act('delete the Calico Node and what belongs to it').deleteNode(clocks, refused),
      syncLabels: () => pass.act('copy labels from Kubernetes').syncLabels(),
      syncEndpoints: () => pass.act('write host endpoints').syncEndpoints(),
    };
    await attemptAll(found.tasks.map((task) => run[task]));
  }
});

export const CalicoDatastore = lifecycle<SharedSteps, SharedMemory>(async (pass) => {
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
  for (let first = true; ; first = false) {
    const { clocks, ...found } = await pass
      .look('check the configuration and the handles')
      .inspect(memory, first);
    memory.clocks = clocks;
    if (!('tasks' in found)) return found;
    await attemptAll(found.tasks.map((task) => () => run[task](found.witness)));
  }
});
