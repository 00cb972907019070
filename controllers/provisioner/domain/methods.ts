/** The three ways to find nodes to remove, and the check that a command still holds. */
import { keyText } from 'pawl';
import { affordable, budgetHold, type Assessment } from './assessment.ts';
import type { Candidate } from './candidates.ts';
import type { Work } from './cluster.ts';
import { reasonOf, type Command, type Method } from './command.ts';
import type { Move } from './simulation.ts';

const MAX_MULTI_NODES = 100;
/** Bounds a command's payload in Temporal. Further empty nodes go in the next command. */
const MAX_EMPTY_NODES = 500;
const TIME_LIMIT_MS = { multi: 60_000, single: 180_000 };

interface Plan {
  command?: Command;
  timedOut: Method[];
}

/** Milliseconds, from any origin. */
type Clock = () => number;

class Search {
  readonly timedOut: Method[] = [];

  constructor(
    private readonly assessment: Assessment,
    private readonly clock: Clock,
  ) {}

  *among(candidates: Candidate[]): Work<Command | undefined> {
    const { assessment } = this;
    const empty = candidates.filter(({ reason }) => reason === 'Empty');
    const used = candidates.filter(
      ({ reason, pool }) => reason !== 'Empty' && assessment.allowance(pool, reason).nodes > 0,
    );
    const cheapest = affordable(assessment, used, 'Underutilized').slice(0, MAX_MULTI_NODES);
    return (
      toCommand('empty', affordable(assessment, empty, 'Empty').slice(0, MAX_EMPTY_NODES)) ??
      toCommand('multi', yield* this.#longestPrefix(cheapest)) ??
      toCommand('single', yield* this.#first(used))
    );
  }

  *inTurn(candidates: Candidate[]): Work<Command | undefined> {
    for (const candidate of candidates) {
      const command = yield* this.among([candidate]);
      if (command) return command;
    }
    return undefined;
  }

  *#longestPrefix(candidates: Candidate[]): Work<Candidate[]> {
    const overdue = this.#deadline('multi');
    let best: Candidate[] = [];
    for (let [low, high] = [2, candidates.length]; low <= high && !overdue();) {
      const prefix = candidates.slice(0, Math.floor((low + high) / 2));
      if (yield* this.#fits(prefix)) [best, low] = [prefix, prefix.length + 1];
      else high = prefix.length - 1;
    }
    return best;
  }

  *#first(candidates: Candidate[]): Work<Candidate[]> {
    const overdue = this.#deadline('single');
    for (const candidate of candidates) {
      if (overdue()) break;
      if (yield* this.#fits([candidate])) return [candidate];
    }
    return [];
  }

  *#fits(candidates: Candidate[]): Work<boolean> {
    return !(yield* this.assessment.simulation.without(candidates.map(({ node }) => node))).misfit;
  }

  #deadline(method: 'multi' | 'single'): () => boolean {
    const end = this.clock() + TIME_LIMIT_MS[method];
    return () => {
      if (this.clock() < end) return false;
      this.timedOut.push(method);
      return true;
    };
  }
}

function toCommand(method: Method, chosen: Candidate[]): Command | undefined {
  const [first] = chosen;
  return (
    first && { method, nodes: chosen.map(({ node }) => node.name).sort(), reportOnly: first.pool.reportOnly }
  );
}

/**
 * Searches three groups in order, so that nodes which are chosen repeatedly cannot starve the rest. First come the
 * nodes that Pawl may remove. Next come nodes whose removal failed before, one at a time. Last come the nodes that Pawl
 * only reports on, since nobody may ever remove them.
 */
export function* plan(assessment: Assessment, clock: Clock, undrained: string[] = []): Work<Plan> {
  const search = new Search(assessment, clock);
  const { candidates } = assessment;
  const turn = ({ node }: Candidate): number => undrained.indexOf(node.name);
  const acting = candidates.filter(({ pool }) => !pool.reportOnly);
  const retries = acting.filter((each) => turn(each) >= 0).sort((a, b) => turn(a) - turn(b));
  const command =
    (yield* search.among(acting.filter((each) => turn(each) < 0))) ??
    (yield* search.inTurn(retries)) ??
    (yield* search.among(candidates.filter(({ pool }) => pool.reportOnly)));
  return { command, timedOut: search.timedOut };
}

export interface Validation {
  /** What is left of the command, if anything. */
  command?: Command;
  /** Where the pods of its nodes would go. */
  moves: Move[];
  /** Why a node was dropped, or the command abandoned. */
  failure?: string;
}

/** A command for empty nodes drops the nodes that fail. Any other command fails as a whole. */
export function* checkCommand(assessment: Assessment, command: Command): Work<Validation> {
  const reason = reasonOf(command);
  const candidates = new Map(assessment.candidates.map((each) => [each.node.name, each]));
  const failures: string[] = [];
  const fail = (node: string, why: string): [] => (failures.push(`${node}: ${why}`), []);

  const remaining = command.nodes.flatMap((name) => {
    const candidate = candidates.get(name);
    if (!candidate) return fail(name, assessment.holds.get(name)?.reason ?? 'it is no longer a managed node');
    const { node, pool } = candidate;
    const [arrival] = node.movable;
    if (arrival && reason === 'Empty') return fail(name, `pod ${keyText(arrival)} has arrived`);
    return pool.reportOnly && !command.reportOnly ? fail(name, pool.reportOnly) : candidate;
  });
  const kept = affordable(assessment, remaining, reason);
  const overBudget = remaining.find((each) => !kept.includes(each));
  if (overBudget) fail(overBudget.node.name, budgetHold(assessment, overBudget.pool, reason).reason);

  const [failure] = failures;
  if (reason === 'Empty') {
    const nodes = kept.map(({ node }) => node.name);
    return { command: nodes.length > 0 ? { ...command, nodes } : undefined, moves: [], failure };
  }
  return failure ? { moves: [], failure } : yield* place(assessment, command);
}

/** Runs only the simulation: whether the pods on a command's nodes fit elsewhere, and where. */
export function* place({ cluster, simulation }: Assessment, command: Command): Work<Validation> {
  const going = new Set(command.nodes);
  const { moves, misfit } = yield* simulation.without(
    cluster.nodes.filter(({ name, deleting }) => going.has(name) && !deleting),
  );
  if (misfit) return { moves: [], failure: misfit };
  return { command, moves: moves.filter(({ pod }) => going.has(pod.node ?? '')) };
}
