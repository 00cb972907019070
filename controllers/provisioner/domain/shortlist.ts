/**
 * The nodes that a pod could go to if nothing else moved. Pods with the same needs share a list, and a list is filled
 * only as far as it is read. That avoids a scan of the cluster for each pod.
 */
import { keyText } from 'pawl';
import type { Cluster, NodeState, Work } from './cluster.ts';
import type { Needs } from './needs.ts';
import { addCount, memo } from './pod-index.ts';
import { awaitedSets, Room } from './room.ts';
import { meetsAnyTerm, untolerated } from './selectors.ts';
import { lacking, type Resources } from './units.ts';
import type { VolumeFacts, VolumeLookup } from './volumes.ts';

/** How many nodes were ruled out for each reason. */
export type Refusals = Map<string, number>;

function whyClosed(node: NodeState): string | undefined {
  if (node.deleting) return 'being removed';
  if (!node.initialized) return 'not initialized';
  if (!node.ready) return 'not Ready';
  if (node.cordoned) return 'cordoned';
  return node.unreadable && 'unreadable quantity';
}

function whyUnsuitable(node: NodeState, needs: Needs, volumes: VolumeFacts[]): string | undefined {
  if (!needs.nodeTerms.every((terms) => meetsAnyTerm(node, terms))) return 'node selector or affinity';
  const taint = untolerated(needs.tolerations, node.taints);
  if (taint) return `taint ${taint.key}`;
  const reachable = volumes.every(({ nodeTerms }) => nodeTerms.every((terms) => meetsAnyTerm(node, terms)));
  return reachable ? undefined : 'volume node affinity';
}

/** The nodes whose labels and taints suit some pods. */
interface Suitable {
  rooms: Room[];
  refusals: Refusals;
  whyNot: (node: NodeState) => string | undefined;
  byRequests: Map<string, Shortlist>;
}

export class Shortlist {
  readonly #rooms: Room[] = [];
  readonly #refusals: Refusals = new Map();
  readonly #cpu: number;
  readonly #memory: number;
  #scanned = 0;

  constructor(
    private readonly suitable: Suitable,
    private readonly requests: Resources,
  ) {
    this.#cpu = Number(requests.get('cpu') ?? 0);
    this.#memory = Number(requests.get('memory') ?? 0);
  }

  /** Nodes are in name order. Ask for positions in sequence, from 0. */
  at(position: number): Room | undefined {
    if (position < this.#rooms.length) return this.#rooms[position];
    const { rooms } = this.suitable;
    // This is the innermost loop, so the two usual refusals are counted without a lookup.
    let [shortOfCpu, shortOfMemory] = [0, 0];
    for (let room; position === this.#rooms.length && (room = rooms[this.#scanned]); this.#scanned++) {
      if (room.cpu < this.#cpu) shortOfCpu++;
      else if (room.memory < this.#memory) shortOfMemory++;
      else {
        const resource = lacking(room.spare, this.requests);
        if (resource) addCount(this.#refusals, `too little ${resource}`);
        else this.#rooms.push(room);
      }
    }
    addCount(this.#refusals, 'too little cpu', shortOfCpu);
    addCount(this.#refusals, 'too little memory', shortOfMemory);
    return this.#rooms[position];
  }

  /** Why nodes other than `except` are not on the list. Read the list to its end first. */
  refusals(except: Room[]): Refusals {
    const refusals = new Map(this.suitable.refusals);
    for (const [why, nodes] of this.#refusals) addCount(refusals, why, nodes);
    for (const { node, cpu, memory, spare } of except) {
      const short =
        cpu < this.#cpu ? 'cpu' : memory < this.#memory ? 'memory' : lacking(spare, this.requests);
      const why = this.suitable.whyNot(node) ?? (short && `too little ${short}`);
      if (why) addCount(refusals, why, -1);
    }
    return refusals;
  }
}

export class Shortlists {
  readonly rooms = new Map<NodeState, Room>();
  readonly #closed = new Map<NodeState, string | undefined>();
  readonly #suitable = new Map<string, Suitable>();
  readonly #byNeeds = new Map<Needs, Shortlist>();

  static *of({ nodes, snapshot }: Cluster, volumesOf: VolumeLookup): Work<Shortlists> {
    const lists = new Shortlists();
    const limits = new Map(snapshot.csiNodes.map(({ name, limits }) => [name, limits]));
    for (const node of nodes) {
      const awaited = awaitedSets(node, snapshot.daemonSets);
      const unreadable = awaited.find(({ needs }) => needs.unreadable);
      lists.rooms.set(node, new Room(node, awaited, limits.get(node.name), volumesOf));
      lists.#closed.set(
        node,
        whyClosed(node) ?? (unreadable && `unreadable DaemonSet ${keyText(unreadable)}`),
      );
      yield;
    }
    return lists;
  }

  for(needs: Needs, volumes: VolumeFacts[]): Shortlist {
    const find = (): Shortlist => this.#find(needs, volumes);
    return volumes.length > 0 ? find() : memo(this.#byNeeds, needs, find);
  }

  #find(needs: Needs, volumes: VolumeFacts[]): Shortlist {
    const id = JSON.stringify([
      needs.nodeTerms,
      needs.tolerations,
      volumes.flatMap(({ nodeTerms }) => nodeTerms),
    ]);
    const suitable = memo(this.#suitable, id, () => {
      const whyNot = (node: NodeState): string | undefined =>
        this.#closed.get(node) ?? whyUnsuitable(node, needs, volumes);
      const found: Suitable = { rooms: [], refusals: new Map(), whyNot, byRequests: new Map() };
      for (const [node, room] of this.rooms) {
        const why = whyNot(node);
        if (why) addCount(found.refusals, why);
        else found.rooms.push(room);
      }
      return found;
    });
    return memo(
      suitable.byRequests,
      [...needs.requests].join(),
      () => new Shortlist(suitable, needs.requests),
    );
  }
}
