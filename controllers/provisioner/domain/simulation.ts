/** Would the pods of some nodes fit on the others? First fit, by the scheduler's constraints. */
import { count, keyText } from 'pawl';
import type { Cluster, NodeState, Work } from './cluster.ts';
import { displacement } from './displacement.ts';
import { dependsOnOthers, isHopeless, isUntried, largestFirst, moverOf, type Mover } from './mover.ts';
import { addCount, memo } from './pod-index.ts';
import { needsRoom, waitingKind, type PodFacts } from './pod.ts';
import type { Rules } from './pool.ts';
import { lift, type Preferences } from './preferences.ts';
import type { Room } from './room.ts';
import { Shortlists, type Refusals, type Shortlist } from './shortlist.ts';
import { Topology, type Check } from './topology.ts';
import { volumeLookup, type VolumeLookup } from './volumes.ts';

export interface Move {
  pod: PodFacts;
  to: NodeState;
}

/** `moves` are in the order of placement. `stuck` is a pod that must move and cannot, and `misfit` says why. */
interface Trial {
  moves: Move[];
  misfit?: string;
  stuck?: Mover;
}

interface Terms {
  /** Whether a destination's quiet time and coming expiry are disregarded. */
  anyTime?: boolean;
  /** During a drain: the pending pods that replace evicted pods, and the pods whose peers have begun to move. */
  underway?: { replacements: Set<PodFacts>; scattered: Set<PodFacts> };
}

interface TrialState extends Terms {
  leaving: Map<string, NodeState>;
  preferences: Map<PodFacts, Preferences>;
}

export class Simulation {
  /** Pending pods that the scheduler has chosen a node for. Their room is taken in every trial. */
  readonly promised: Move[] = [];
  /** By node name, a pod that is or may be about to use the node. */
  readonly nominees = new Map<string, Mover>();
  readonly #movers = new Map<PodFacts, Mover>();
  /** The pods that need a node in every trial: pending pods, and the pods of nodes that are already being removed. */
  #unplaced: Mover[] = [];
  /** Pending pods that are given no room. */
  readonly #hopeless: Mover[] = [];
  readonly #distant: Set<PodFacts>;
  readonly #displacedPreferences: Map<PodFacts, Preferences>;
  /** The pods of `#unplaced` that have room if no node is removed. */
  readonly #placeable = new Set<PodFacts>();

  private constructor(
    private readonly cluster: Cluster,
    private readonly rules: Rules,
    private readonly topology: Topology,
    private readonly shortlists: Shortlists,
    private readonly volumesOf: VolumeLookup,
  ) {
    const { leaving, distant } = displacement(cluster);
    this.#distant = new Set(distant);
    this.#displacedPreferences = this.#lift(leaving);
    const rooms = new Map([...shortlists.rooms].map(([{ name }, room]) => [name, room]));
    for (const pod of [...leaving.filter(needsRoom), ...distant, ...cluster.pending]) {
      const mover = this.#mover(pod);
      const room = pod.node ? undefined : rooms.get(volumesOf(pod).provisioningOn ?? pod.nominatedNode ?? '');
      if (room && !room.node.deleting) {
        this.#put(mover, room);
        this.promised.push({ pod, to: room.node });
      } else if (isHopeless(mover, volumesOf, cluster.snapshot.now)) this.#hopeless.push(mover);
      else this.#unplaced.push(mover);
    }
  }

  static *of(cluster: Cluster, rules: Rules): Work<Simulation> {
    const volumesOf = volumeLookup(cluster.snapshot.volumeClaims, cluster.snapshot.volumes);
    const topology = yield* Topology.of(cluster);
    const shortlists = yield* Shortlists.of(cluster, volumesOf);
    const simulation = new Simulation(cluster, rules, topology, shortlists, volumesOf);
    yield* simulation.#nominate();
    return simulation;
  }

  /**
   * Finds the nodes that pending pods would get if no node were removed, and the empty nodes that displaced pods and
   * placeholders would get. Karpenter may have launched such an empty node for them, and the removal of empty nodes runs
   * no simulation that would notice. A pod that cannot be judged may get any node that nothing rules out.
   */
  *#nominate(): Work<void> {
    const nominate = (mover: Mover, node: NodeState): void => {
      const { pod, unjudgeable } = mover;
      const canGoElsewhere = pod.node ?? (pod.placeholder && !unjudgeable);
      if (!canGoElsewhere || node.movable.length === 0) this.nominees.set(node.name, mover);
    };
    for (const { pod, to } of (yield* this.#try([], {}, () => false)).moves) {
      this.#placeable.add(pod);
      nominate(this.#mover(pod), to);
    }
    this.#unplaced = this.#unplaced.filter(({ pod }) => !this.#distant.has(pod) || this.#placeable.has(pod));

    for (const [shortlist, mover] of new Map(this.#hopeless.map((each) => [this.#shortlist(each), each]))) {
      for (let position = 0, room; (room = shortlist.at(position)); position++)
        if (isUntried(room.node, this.cluster.snapshot.now)) nominate(mover, room.node);
      yield;
    }

    const swept = { pending: new Set<Shortlist>(), displaced: new Set<Shortlist>() };
    for (const mover of this.#unplaced) {
      const { pod, unjudgeable } = mover;
      const selected = pod.node ? [] : this.volumesOf(pod).selected;
      if (!unjudgeable && selected.length === 0) continue;
      const [shortlist, done] = [this.#shortlist(mover), swept[pod.node ? 'displaced' : 'pending']];
      if (done.has(shortlist)) continue;
      if (unjudgeable) done.add(shortlist);
      for (let position = 0, room; (room = shortlist.at(position)); position++)
        if (unjudgeable || selected.includes(room.node.name)) nominate(mover, room.node);
      yield;
    }
    for (const { pod, to } of this.promised) nominate({ ...this.#mover(pod), unjudgeable: undefined }, to);
  }

  /** Runs one trial with `nodes` removed, and restores the simulation afterwards. Trials must not overlap. */
  without(nodes: NodeState[], terms: Terms = {}): Work<Trial> {
    const { underway } = terms;
    const names = new Set(nodes.map(({ name }) => name));
    return this.#try(nodes, terms, (pod) => {
      if (!pod.node) return (underway?.replacements ?? this.#placeable).has(pod);
      // Aborting a drain would not help a pod that has no room either way.
      return !underway || names.has(pod.node) || this.#placeable.has(pod);
    });
  }

  *#try(nodes: NodeState[], terms: Terms, mustFit: (pod: PodFacts) => boolean): Work<Trial> {
    const residents = nodes.flatMap(({ pods }) => pods);
    const leaving = new Map(nodes.map((node) => [node.name, node]));
    const trial: TrialState = { ...terms, leaving, preferences: this.#lift(residents) };
    for (const pod of terms.underway?.scattered ?? []) trial.preferences.delete(pod);
    const own = residents.filter(needsRoom).map((pod) => this.#mover(pod));

    const placed: [Mover, Room][] = [];
    let queue = [...this.#unplaced, ...own].sort(largestFirst);
    let stuck: Mover | undefined;
    while (queue.length > 0 && !stuck) {
      const [later, before]: [Mover[], number] = [[], placed.length];
      for (const mover of queue) {
        // A displaced pod has to move, so it does without its preferences if it must.
        const wanted = this.#displacedPreferences.get(mover.pod);
        const room =
          (wanted && this.#find(mover, trial, wanted)) ??
          this.#find(mover, trial, trial.preferences.get(mover.pod));
        if (room) {
          this.#put(mover, room);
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

    const misfit = stuck && this.#explain(stuck, trial);
    for (const [{ pod, volumes }, room] of placed.toReversed()) {
      room.giveBack(pod.needs, volumes);
      if (!this.#distant.has(pod)) this.topology.move(pod, undefined);
    }
    for (const node of nodes) for (const pod of node.pods) this.topology.move(pod, node);
    return { moves: placed.map(([{ pod }, { node }]) => ({ pod, to: node })), misfit, stuck };
  }

  #lift(pods: PodFacts[]): Map<PodFacts, Preferences> {
    // A terminating pod does not count for other pods' preferences. A DaemonSet's pod does.
    for (const pod of pods) if (pod.deletionAt && !needsRoom(pod)) this.topology.move(pod, undefined);
    const movers = this.rules.ignorePreferences ? [] : pods.filter(needsRoom).map((pod) => this.#mover(pod));
    const inTurn = movers.sort(largestFirst).map(({ pod }) => pod);
    const preferences = lift(this.topology, inTurn);
    for (const pod of pods) this.topology.move(pod, undefined);
    return preferences;
  }

  /**
   * A pod that leaves much later takes room on its new node, but counts on its old node for other pods' constraints.
   */
  #put({ pod, volumes }: Mover, room: Room): void {
    room.take(pod.needs, volumes);
    if (!this.#distant.has(pod)) this.topology.move(pod, room.node);
  }

  #mover(pod: PodFacts): Mover {
    return memo(this.#movers, pod, () => moverOf(pod, this.volumesOf));
  }

  #shortlist(mover: Mover): Shortlist {
    return (mover.shortlist ??= this.shortlists.for(mover.pod.needs, mover.volumes));
  }

  /**
   * A pod that cannot be judged counts against removal: it fits nowhere if it must move now, and otherwise takes room.
   */
  #isUnplaceable({ pod, unjudgeable }: Mover): boolean {
    return unjudgeable !== undefined && pod.node !== undefined && !this.#distant.has(pod);
  }

  #find(mover: Mover, trial: TrialState, preferences?: Preferences, refusals?: Refusals): Room | undefined {
    if (this.#isUnplaceable(mover)) return undefined;
    const { pod, volumes } = mover;
    const { leaving, anyTime } = trial;
    const shortlist = this.#shortlist(mover);
    const heedsTime = !anyTime && leaving.has(pod.node ?? '');
    let checks: Check[] | undefined = this.#distant.has(pod) ? [] : undefined;
    const [cpu, memory] = [Number(mover.cpu), Number(mover.memory)];
    for (let position = 0, room; (room = shortlist.at(position)); position++) {
      // First fit fills the first nodes, so most of a large trial is spent passing over full nodes.
      if (!refusals && room.isShortOf(cpu, memory)) continue;
      const { node } = room;
      if (leaving.has(node.name)) continue;
      let why = (heedsTime ? this.#whyNotNow(node) : undefined) ?? room.refusal(pod.needs, volumes);
      if (!why) {
        checks ??= [...this.topology.checks(pod), ...(preferences?.() ?? [])];
        for (const check of checks) why ??= check(node);
      }
      if (!why) return room;
      if (refusals) addCount(refusals, why);
    }
    return undefined;
  }

  #whyNotNow({ quietAt, expiresAt, pool }: NodeState): string | undefined {
    const { now } = this.cluster.snapshot;
    if (quietAt > now && typeof pool?.policy === 'object' && !pool.policy.emptyTtl)
      return 'within consolidateAfter';
    return expiresAt < now + this.rules.deadlineMs ? 'about to expire' : undefined;
  }

  #explain(mover: Mover, trial: TrialState): string {
    const { pod, unjudgeable = '' } = mover;
    const { leaving, preferences } = trial;
    const title = !pod.node
      ? `${waitingKind(pod)} pod ${keyText(pod)}`
      : `pod ${keyText(pod)}${leaving.has(pod.node) ? '' : `, which must leave ${pod.node},`}`;
    if (this.#isUnplaceable(mover)) return `${title} cannot be placed in a simulation: ${unjudgeable}`;
    const refusals = this.#shortlist(mover).refusals(
      [...leaving.values()].flatMap((node) => this.shortlists.rooms.get(node) ?? []),
    );
    this.#find(mover, trial, preferences.get(pod), refusals);
    const commonest = [...refusals].filter(([, nodes]) => nodes > 0).sort(([, a], [, b]) => b - a);
    const reasons = commonest.slice(0, 4).map(([why, nodes]) => `${why} (${count(nodes, 'node')})`);
    return `${title} fits on no other node: ${reasons.join(', ') || 'there is none'}`;
  }
}
