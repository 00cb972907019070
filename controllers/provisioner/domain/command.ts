/** What the consolidation workflow stores in Temporal. Every field is bounded, and none lists a node's pods. */
import { count, some } from 'pawl/workflow';
import type { Observations } from './facts.ts';
import type { Rules } from './pool.ts';
import type { Reason } from './resource.ts';

export type Method = 'empty' | 'multi' | 'single';

/** A set of nodes to remove. It holds only their names, so each step reads their current state. */
export interface Command {
  method: Method;
  nodes: string[];
  /** Why the command is only a recommendation. Absent if Pawl is to carry it out. */
  reportOnly?: string;
}

/** A command whose nodes are tainted. */
export interface Underway {
  command: Command;
  /** When the drain is aborted unless a pod leaves. The first round of evictions sets this. */
  deadlineAt?: number;
  /** When a step last confirmed that the command may go on. */
  checkedAt: number;
  /** The uid suffixes of the controllers of the pods to move. Their new pending pods replace evicted pods. */
  owners?: string[];
  /** When the newest pod of `owners` before the drain was created, by the API server's clock. */
  newestAt?: number;
  /** Like `newestAt`, for their pods that were pending before the drain and so replace no evicted pod. */
  pendingAt?: number;
  /** How many of the pods to move the last round found. */
  remaining?: number;
  /** Since when the scheduler has refused a replacement while no pod was stopping. */
  refusedSince?: number;
}

export interface Memory {
  /** The worker's settings, so that `pawl consolidation` judges by the same rules. */
  rules: Rules;
  seen: Observations;
  /** The last validated command, until it is carried out or no longer holds. */
  command?: Command;
  /** The uids of claims that Pawl deleted and has not seen go. */
  handedOver: string[];
  /** How the last command that Pawl began came to an end. */
  last?: string;
  /** No evaluation begins before this. */
  nextAt?: number;
  /** Set while nodes may have Pawl's taint. */
  holding?: true;
  /** Nodes whose removal failed or ran out of time, the latest last. */
  undrained?: string[];
}

const MAX_UNDRAINED = 200;
const PAUSE_INTERVALS = 30;

/**
 * Sends the current command's nodes to the back of the queue. After a node's second failure, it also delays the next
 * evaluation. The loop's backoff cannot do that, because removing the taint signals the workflow.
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

export function withUnmovable(seen: Observations, uid: string): Observations {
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
