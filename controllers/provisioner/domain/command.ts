/** What the consolidation workflow carries. It is stored in Temporal, so it is bounded and names no list of pods. */
import { count, some } from 'pawl/workflow';
import type { Seen } from './facts.ts';
import type { Rules } from './pool.ts';
import type { Reason } from './resource.ts';

export type Method = 'empty' | 'multi' | 'single';

/** Names alone: each step finds out for itself what they stand for now. */
export interface Command {
  method: Method;
  nodes: string[];
  /** Why it is only a recommendation. Absent if Pawl is to carry it out. */
  reportOnly?: string;
}

/** A command whose nodes are tainted. */
export interface Underway {
  command: Command;
  /** When a drain that stands still is aborted. The first round of evictions sets it. */
  deadlineAt?: number;
  /** When a step last confirmed that it may go on. */
  checkedAt: number;
  /** Who controls the pods to move, by the ends of their uids. A pending pod of theirs replaces an evicted one. */
  owners?: string[];
  /** When the newest pod that they had before the drain was created, by the API server's clock. */
  newestAt?: number;
  /** The same, of their pods that were pending already, and so replace none. */
  pendingAt?: number;
  /** How many of the pods to move the last round found. */
  remaining?: number;
  /** Since when a replacement has been refused by the scheduler, with no pod left to make way for it. */
  refusedSince?: number;
}

export interface Memory {
  /** The worker's, so that `pawl consolidation` judges as it does. */
  rules: Rules;
  seen: Seen;
  /** The last one validated, until it is carried out or no longer holds. */
  command?: Command;
  /** The uids of claims that Pawl deleted and has not seen go. */
  handedOver: string[];
  /** How the last command that Pawl began came to an end. */
  last?: string;
  /** No evaluation begins before this. */
  nextAt?: number;
  /** Set while nodes may have our taint. */
  holding?: true;
  /** Nodes whose removal failed or ran out of time, the latest last. */
  undrained?: string[];
}

const MAX_UNDRAINED = 200;
const PAUSE_INTERVALS = 30;

/**
 * Sends the nodes of the current command to the back of the queue. After a second failure the next evaluation waits:
 * removing the taint marks the cluster, which would end any backoff of the loop's.
 */
export function setBack(
  { undrained = [], command }: Memory,
  intervalMs: number,
  now: number,
): Partial<Memory> {
  const nodes = command?.nodes ?? [];
  const others = undrained.filter((node) => !nodes.includes(node));
  return {
    undrained: [...others, ...nodes].slice(-MAX_UNDRAINED),
    ...(others.length < undrained.length && { nextAt: now + PAUSE_INTERVALS * intervalMs }),
  };
}

export function withUnmovable(seen: Seen, uid: string): Seen {
  return { ...seen, unmovable: [...(seen.unmovable ?? []), uid].slice(-MAX_UNDRAINED) };
}

export function reasonOf({ method }: Pick<Command, 'method'>): Reason {
  return method === 'empty' ? 'Empty' : 'Underutilized';
}

/** "2 underutilized nodes (a, b)". */
export function commandText(command: Command): string {
  const { nodes } = command;
  return `${count(nodes.length, `${reasonOf(command).toLowerCase()} node`)} (${some(nodes)})`;
}
