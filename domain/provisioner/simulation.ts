/** Would the pods of some nodes fit on the others? First fit, by the scheduler's required constraints. */
import { keyText } from '../kubernetes.ts';
import { count } from '../text.ts';
import type { Cluster, NodeState, Work } from './cluster.ts';
import type { VolumeFacts } from './facts.ts';
import { memo } from './pod-index.ts';
import type { PodFacts } from './pod.ts';
import { volumeLookup, type Room, type VolumeLookup } from './room.ts';
import { note, Shortlists, type Refusals, type Shortlist } from './shortlist.ts';
import { Topology, type Check } from './topology.ts';

export interface Move {
  pod: PodFacts;
  to: NodeState;
}

/** `moves` are in the order in which they were made. `misfit` names a pod that must move and cannot. */
interface Trial {
  moves: Move[];
  misfit?: string;
}

/** A pod that needs a node, with what is worth working out only once. */
interface Mover {
  pod: PodFacts;
  cpu: bigint;
  memory: bigint;
  volumes: VolumeFacts[];
  unjudgeable?: string;
  shortlist?: Shortlist;
}

function largestFirst(a: Mover, b: Mover): number {
  if (a.cpu !== b.cpu) return a.cpu > b.cpu ? -1 : 1;
  if (a.memory !== b.memory) return a.memory > b.memory ? -1 : 1;
  return a.pod.createdAt - b.pod.createdAt || (a.pod.uid < b.pod.uid ? -1 : 1);
}

/** Only these can come to fit because another pod was placed. */
function dependsOnOthers({ pod: { needs }, unjudgeable }: Mover): boolean {
  return !unjudgeable && needs.affinity.length + needs.spread.length > 0;
}

export class Simulation {
  readonly #movers = new Map<PodFacts, Mover>();
  /** Those that need a node whatever is removed: from nodes that are going already, and pending ones. */
  readonly #always: Mover[];

  private constructor(
    private readonly cluster: Cluster,
    private readonly topology: Topology,
    private readonly shortlists: Shortlists,
    private readonly volumesOf: VolumeLookup,
  ) {
    const deleting = cluster.nodes.filter((node) => node.deleting);
    for (const pod of deleting.flatMap(({ pods }) => pods)) topology.move(pod, undefined);
    const pods = [...deleting.flatMap(({ movable }) => movable), ...cluster.pending];
    this.#always = pods.map((pod) => this.#mover(pod)).sort(largestFirst);
  }

  static *of(cluster: Cluster): Work<Simulation> {
    const volumesOf = volumeLookup(cluster.snapshot);
    return new Simulation(
      cluster,
      yield* Topology.of(cluster),
      yield* Shortlists.of(cluster, volumesOf),
      volumesOf,
    );
  }

  /**
   * The nodes that pending pods would get if none were removed, and the empty ones that displaced pods would. Such
   * a one may be Karpenter's replacement, and the removal of empty nodes runs no simulation that would notice.
   */
  *nominations(): Work<Move[]> {
    if (this.#always.length === 0) return [];
    const { moves } = yield* this.#try([], () => false);
    return moves.filter(({ pod, to }) => !pod.node || to.movable.length === 0);
  }

  /** Leaves the simulation as it found it. Trials must not overlap. */
  without(nodes: NodeState[]): Work<Trial> {
    return this.#try(nodes, (pod) => pod.node !== undefined);
  }

  *#try(nodes: NodeState[], mustFit: (pod: PodFacts) => boolean): Work<Trial> {
    const leaving = new Map(nodes.map((node) => [node.name, node]));
    const placed: [Mover, Room][] = [];
    for (const node of nodes) for (const pod of node.pods) this.topology.move(pod, undefined);
    const own = nodes.flatMap(({ movable }) => movable.map((pod) => this.#mover(pod)));

    let queue = [...this.#always, ...own].sort(largestFirst);
    let stuck: Mover | undefined;
    while (queue.length > 0 && !stuck) {
      const [later, before]: [Mover[], number] = [[], placed.length];
      for (const mover of queue) {
        const room = this.#find(mover, leaving);
        if (room) {
          room.take(mover.pod.needs, mover.volumes);
          this.topology.move(mover.pod, room.node);
          placed.push([mover, room]);
        } else if (dependsOnOthers(mover)) {
          later.push(mover);
        } else if (mustFit(mover.pod)) {
          stuck = mover;
          break;
        }
        yield;
      }
      if (placed.length === before) stuck ??= later.find(({ pod }) => mustFit(pod));
      queue = placed.length > before ? later : [];
    }

    const misfit = stuck && this.#explain(stuck, leaving);
    for (const [{ pod, volumes }, room] of placed.toReversed()) {
      room.giveBack(pod.needs, volumes);
      this.topology.move(pod, undefined);
    }
    for (const node of nodes) for (const pod of node.pods) this.topology.move(pod, node);
    return { moves: placed.map(([{ pod }, { node }]) => ({ pod, to: node })), misfit };
  }

  #mover(pod: PodFacts): Mover {
    return memo(this.#movers, pod, () => {
      const { requests, unreadable, unjudgeable } = pod.needs;
      const { volumes, unbound } = this.volumesOf(pod);
      return {
        pod,
        cpu: requests.get('cpu') ?? 0n,
        memory: requests.get('memory') ?? 0n,
        volumes,
        unjudgeable: unreadable ?? unjudgeable ?? (unbound && `its volume claim ${unbound} is not bound`),
      };
    });
  }

  #find(mover: Mover, leaving: Map<string, NodeState>, refusals?: Refusals): Room | undefined {
    const { pod, volumes, unjudgeable } = mover;
    if (unjudgeable) return undefined;
    const shortlist = (mover.shortlist ??= this.shortlists.for(pod.needs, volumes));
    const voluntary = leaving.has(pod.node ?? '');
    let checks: Check[] | undefined;
    for (let position = 0, room; (room = shortlist.at(position)); position++) {
      const { node } = room;
      if (leaving.has(node.name)) continue;
      let why =
        voluntary && this.#isSettling(node) ? 'within consolidateAfter' : room.refusal(pod.needs, volumes);
      if (!why) for (const check of (checks ??= this.topology.checks(pod))) why ??= check(node);
      if (!why) return room;
      if (refusals) note(refusals, why);
    }
    return undefined;
  }

  #isSettling({ quietAt, pool }: NodeState): boolean {
    return quietAt > this.cluster.snapshot.now && typeof pool?.policy === 'object' && !pool.policy.emptyTtl;
  }

  #explain(mover: Mover, leaving: Map<string, NodeState>): string {
    const { pod, shortlist, unjudgeable } = mover;
    const title = `pod ${keyText(pod)}${leaving.has(pod.node ?? '') ? '' : `, which must leave ${pod.node ?? ''},`}`;
    if (!shortlist) return `${title} cannot be placed in a simulation: ${unjudgeable ?? ''}`;
    const refusals = shortlist.refusals(
      [...leaving.values()].flatMap((node) => this.shortlists.rooms.get(node) ?? []),
    );
    this.#find(mover, leaving, refusals);
    const commonest = [...refusals].filter(([, nodes]) => nodes > 0).sort(([, a], [, b]) => b - a);
    const reasons = commonest.slice(0, 4).map(([why, nodes]) => `${why} (${count(nodes, 'node')})`);
    return `${title} fits on no other node: ${reasons.join(', ') || 'there is none'}`;
  }
}
