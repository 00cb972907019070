import { choice, duration, onOff, type Values } from 'pawl';
import type { Rules } from './pool.ts';

export const settings = {
  consolidationMode: choice(
    'whether to remove Karpenter’s nodes, or only say which could go',
    ['report', 'act'],
    'report',
  ),
  consolidationExclusive: onOff(
    'nothing else consolidates in this cluster, so a pool’s own fields apply when acting',
    'false',
  ),
  consolidationBarePods: choice(
    'whether a pod that no controller would recreate keeps its node',
    ['keep', 'evict'],
    'keep',
  ),
  consolidationPreferences: choice(
    'whether a pod may be moved to where its preferred affinity or spread is worse met',
    ['respect', 'ignore'],
    'respect',
  ),
  consolidationInterval: duration('the least time between two evaluations of the cluster', '10s'),
  consolidationValidation: duration('how long a command must hold before it counts', '15s'),
  consolidationTaintWait: duration('how long after tainting a node its pods are checked again', '5s'),
  consolidationDeadline: duration(
    'how long a drain may wait for one pod, and then for Karpenter’s removal of the node',
    '10m',
  ),
};

/** The settings that `pawl consolidation` takes. When a worker answers, the worker's values are used instead. */
export const commandSettings = {
  consolidationBarePods: settings.consolidationBarePods,
  consolidationPreferences: settings.consolidationPreferences,
  consolidationValidation: settings.consolidationValidation,
  consolidationDeadline: settings.consolidationDeadline,
};

export type ConsolidationSettings = Values<typeof settings>;

export function rulesOf(
  given: Omit<ConsolidationSettings, 'consolidationInterval' | 'consolidationTaintWait'>,
): Rules {
  return {
    mode: given.consolidationMode,
    exclusive: given.consolidationExclusive,
    evictBarePods: given.consolidationBarePods === 'evict',
    ignorePreferences: given.consolidationPreferences === 'ignore',
    deadlineMs: given.consolidationDeadline,
  };
}
