import { SINGLETON, type Conclusion, type Tools } from 'pawl';
import { Consolidations } from '../domain/resource.ts';
import type { ConsolidationSettings } from '../domain/settings.ts';
import type { Context, Step } from './context.ts';
import type * as Planning from './planning.ts';
import type * as Removal from './removal.ts';

export const poolSteps = {
  async markCluster(step: Step): Promise<Conclusion> {
    if (step.resource.metadata.deletionTimestamp)
      return step.conclude({
        state: 'Settled',
        cause: 'Deleting',
        reason: 'It is being deleted, so its nodes are left alone',
      });
    await step.wake(Consolidations, SINGLETON);
    return step.conclude({
      state: 'Settled',
      cause: 'Marked',
      reason: 'Marked the cluster for consolidation',
    });
  },
};

export type PoolSteps = typeof poolSteps;

type Implementation = typeof Planning & typeof Removal;

const NAMES = ['release', 'evaluate', 'validate', 'taint', 'recheck', 'drain', 'handOver', 'abort'] as const;

export type ConsolidationSteps = {
  [Name in (typeof NAMES)[number]]: Implementation[Name] extends (
    context: Context,
    ...args: infer Args
  ) => infer Result
    ? (...args: Args) => Result
    : never;
};

/** Their code is loaded with the first step, so that neither a command nor a cluster without Karpenter pays for it. */
export function consolidationSteps(settings: ConsolidationSettings, tools: Tools): ConsolidationSteps {
  let context: Context | undefined;
  async function run(name: (typeof NAMES)[number], args: never[]): Promise<unknown> {
    const code = {
      ...(await import('./context.ts')),
      ...(await import('./planning.ts')),
      ...(await import('./removal.ts')),
    };
    context ??= new code.Context(settings, tools);
    const step: (context: Context, ...args: never[]) => Promise<unknown> = code[name];
    return step(context, ...args);
  }
  const steps = NAMES.map((name) => [name, (...args: never[]) => run(name, args)]);
  return Object.fromEntries(steps) as ConsolidationSteps;
}
