/** How a pass that takes no action ends, and what it remembers. */
import { count, some, spanText, type Outcome } from 'pawl';
import type { Assessment } from './assessment.ts';
import { commandText, type Command } from './command.ts';
import { claimTitle, type Observations } from './facts.ts';
import type { Handovers } from './handover.ts';
import type { Report } from './report.ts';
import { TAINT_KEY } from './resource.ts';

/** The longest gap between two evaluations. */
const RESYNC_MS = 300_000;
/** The workflow remembers pod events for this many nodes. The worker that saw the events keeps them all. */
const MAX_POD_EVENTS = 200;
/** The details list at most this many pools, this many problems and this many nodes. */
export const MAX_LINES = 20;

export interface Standing {
  assessment: Assessment;
  handovers: Handovers;
  deadlineMs: number;
  /** Nodes with Pawl's taint, which report mode leaves as they are. */
  held: string[];
}

export function terminating(claims: string[]): Outcome {
  const reason = `Waiting for Karpenter to remove ${some(claims)}`;
  // No deadline here: `handovers` judges each claim by its deletion timestamp, which outlasts the workflow.
  return { state: 'Waiting', cause: 'Terminating', reason };
}

function stateOf({ assessment, handovers, deadlineMs, held }: Standing, command?: Command): Outcome {
  if (held.length > 0) {
    const reason = `Report mode leaves the taint ${TAINT_KEY} on ${some(held)}; unless a Pawl in act mode is draining, remove it with kubectl`;
    return { state: 'Waiting', cause: 'Tainted', reason, deadlineMs };
  }
  if (handovers.stuck.length > 0) {
    const claims = some(handovers.stuck.map(claimTitle));
    const reason = `Karpenter has not removed ${claims} in ${spanText(deadlineMs)}; other commands go on`;
    return { state: 'Stuck', cause: 'TerminationStuck', reason };
  }
  if (handovers.pending.length > 0) return terminating(handovers.pending.map(claimTitle));
  if (command) {
    const reason = `Would remove ${commandText(command)}, but ${command.reportOnly ?? ''}`;
    const changes = command.nodes.map((name) => ({ verb: 'remove', object: `Node ${name}` }));
    const would = [{ summary: `would remove ${commandText(command)}`, changes }];
    return { state: 'Settled', cause: 'Recommended', reason, would };
  }
  const managed = assessment.candidates.length + assessment.holds.size;
  return {
    state: 'Settled',
    cause: 'NothingToRemove',
    reason: `Nothing to remove among ${count(managed, 'managed node')}`,
  };
}

/** `command` is a validated recommendation. */
export function restingOutcome(
  standing: Standing,
  report: Report,
  command: Command | undefined,
  now: number,
): Outcome {
  const { assessment, handovers } = standing;
  const details = [
    ...report.pools.slice(0, MAX_LINES).map(({ pool, summary }) => `${pool}: ${summary}`),
    ...report.problems.slice(0, MAX_LINES),
    ...report.blocked.map(({ node, reason }) => `${node} stays: ${reason}`),
    '"pawl consolidation" shows every node',
  ];
  const wakeAt = Math.min(assessment.changesAt, handovers.stuckAt, now + RESYNC_MS);
  return { ...stateOf(standing, command), details, recheckMs: Math.max(1, Math.ceil(wakeAt - now)) };
}

/** The pod events whose quiet time is still running, latest first. */
export function worthRemembering({ cluster: { nodes, snapshot } }: Assessment): Observations {
  const waiting = new Set(nodes.flatMap(({ name, quietAt }) => (quietAt > snapshot.now ? name : [])));
  const latest = new Map(
    snapshot.seen.stirred.filter(([node]) => waiting.has(node)).sort(([, a], [, b]) => a - b),
  );
  const stirred = [...latest].sort(([, a], [, b]) => b - a).slice(0, MAX_POD_EVENTS);
  return { ...snapshot.seen, stirred };
}
