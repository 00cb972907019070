/** Makes steps of the functions beside this file, which know nothing of Temporal. */
import type { Conclusion, KubeObject, Step } from 'pawl';
import type { Allocation } from '../domain/block.ts';
import type { Clocks } from '../domain/clocks.ts';
import { releaseAddresses } from './addresses.ts';
import {
  deleteNode,
  freeCooledAddresses,
  inspect,
  reclaimNode,
  releaseBlocks,
  syncEndpoints,
  syncLabels,
  type NodeWork,
} from './node-steps.ts';
import { recordOwner } from './ownership.ts';
import {
  compact,
  deleteHandles,
  deleteStrayEndpoints,
  inspectShared,
  publishConfiguration,
  tidyBlocks,
  type SharedMemory,
  type SharedWork,
} from './shared-steps.ts';
import type { Inspection, World } from './world.ts';

type Call = Step<KubeObject>;

/** Resolves once the directory is complete. */
export type Enter = (step: Call) => Promise<World>;

/** A look ends in work to do, or else in the conclusion of the pass. */
type Looked<Work> = { clocks: Clocks } & (Work | Conclusion);

async function conclude<Work>(step: Call, found: Inspection<Work> | undefined): Promise<Looked<Work>> {
  if (!found) return step.gone();
  return { clocks: found.clocks, ...('work' in found ? found.work : await step.conclude(found.outcome)) };
}

const NODE_STEPS = {
  releaseAddresses,
  freeCooledAddresses,
  releaseBlocks,
  deleteNode,
  syncLabels,
  syncEndpoints,
};
const SHARED_STEPS = {
  recordOwner,
  publishConfiguration,
  deleteHandles,
  tidyBlocks,
  deleteStrayEndpoints,
  compact,
};

/** `Functions` as steps, which take a `Step` in place of the leading arguments. */
type AsSteps<Functions, Leading extends unknown[]> = {
  [Name in keyof Functions]: Functions[Name] extends (...args: [...Leading, ...infer Args]) => infer Result
    ? (step: Call, ...args: Args) => Result
    : never;
};

function asSteps<F extends object, Leading extends unknown[]>(
  functions: F,
  lead: (step: Call) => Promise<Leading>,
): AsSteps<F, Leading> {
  const steps = Object.entries(functions).map(([name, work]: [string, (...args: unknown[]) => unknown]) => [
    name,
    async (step: Call, ...args: unknown[]) => work(...(await lead(step)), ...args),
  ]);
  return Object.fromEntries(steps) as AsSteps<F, Leading>;
}

export type NodeSteps = AsSteps<typeof NODE_STEPS, [World, string]> & {
  inspect(step: Call, clocks: Clocks, refused: Allocation[]): Promise<Looked<NodeWork>>;
  reclaimNode(step: Call, clocks: Clocks, claims: Allocation[]): Promise<Allocation[]>;
};

export function nodeSteps(enter: Enter): NodeSteps {
  const lead = async (step: Call): Promise<[World, string]> => [
    await enter(step),
    step.resource.metadata.name,
  ];
  return {
    ...asSteps(NODE_STEPS, lead),
    inspect: async (step, ...args) => conclude(step, await inspect(...(await lead(step)), ...args)),
    reclaimNode: async (step, ...args) => (await reclaimNode(...(await lead(step)), ...args)) ?? step.gone(),
  };
}

export type SharedSteps = AsSteps<typeof SHARED_STEPS, [World]> & {
  inspect(step: Call, memory: SharedMemory, first: boolean): Promise<Looked<SharedWork>>;
};

export function sharedSteps(enter: Enter): SharedSteps {
  return {
    ...asSteps(SHARED_STEPS, async (step): Promise<[World]> => [await enter(step)]),
    inspect: async (step, ...args) => conclude(step, await inspectShared(await enter(step), ...args)),
  };
}
