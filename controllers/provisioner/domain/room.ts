/** What one node has left for more pods: resources, host ports and volume attachments. */
import type { NodeState } from './cluster.ts';
import type { DaemonSetFacts } from './facts.ts';
import type { Needs, Port } from './needs.ts';
import { addCount, memo } from './pod-index.ts';
import { staysWithNode } from './pod.ts';
import { meetsAnyTerm, untolerated } from './selectors.ts';
import { add, lacking, subtract, type Resources } from './units.ts';
import type { VolumeFacts, VolumeLookup } from './volumes.ts';

/** The DaemonSets whose pods belong on a node and have not arrived. */
export function awaitedSets(node: NodeState, sets: DaemonSetFacts[]): DaemonSetFacts[] {
  const arrived = node.pods.filter(staysWithNode).map(({ owner }) => owner?.uid);
  // The DaemonSet controller adds tolerations for the node's own conditions.
  const taints = node.taints.filter(({ key }) => !key.startsWith('node.kubernetes.io/'));
  return sets.filter(
    ({ uid, needs }) =>
      !arrived.includes(uid) &&
      needs.nodeTerms.every((terms) => meetsAnyTerm(node, terms)) &&
      !untolerated(needs.tolerations, taints),
  );
}

function clash(a: Port, b: Port): boolean {
  const addresses = [a.hostIP || '0.0.0.0', b.hostIP || '0.0.0.0'];
  return (
    a.hostPort === b.hostPort &&
    (a.protocol ?? 'TCP') === (b.protocol ?? 'TCP') &&
    (addresses[0] === addresses[1] || addresses.includes('0.0.0.0'))
  );
}

export class Room {
  /** What was free before any trial. A trial only reduces free room, so this is an upper bound. */
  readonly spare: Resources;
  /**
   * `spare` as floating-point numbers. They are rounded, so they can show that a pod does not fit, but not that it
   * fits.
   */
  readonly cpu: number;
  readonly memory: number;
  readonly #free: Resources;
  /** The CPU and memory in `#free`, as rounded numbers. */
  #freeCpu = 0;
  #freeMemory = 0;
  readonly #ports: Port[] = [];
  /** By driver, how many pods use each volume. */
  readonly #attached = new Map<string, Map<VolumeFacts, number>>();

  constructor(
    readonly node: NodeState,
    awaited: DaemonSetFacts[],
    private readonly attachLimits: Map<string, number | undefined> | undefined,
    volumesOf: VolumeLookup,
  ) {
    this.#free = subtract(new Map(node.allocatable), node.requested);
    for (const pod of node.pods) {
      for (const port of pod.needs.ports) this.#ports.push(port);
      if (pod.needs.volumeClaims.length > 0) this.#attach(volumesOf(pod).volumes, 1);
    }
    for (const { needs } of awaited) this.take(needs, []);
    this.spare = new Map(this.#free);
    this.#round();
    this.cpu = this.#freeCpu;
    this.memory = this.#freeMemory;
  }

  /** A quick test, on rounded numbers. If it is true, `refusal` gives a reason. */
  isShortOf(cpu: number, memory: number): boolean {
    return this.#freeCpu < cpu || this.#freeMemory < memory;
  }

  refusal({ requests, ports }: Needs, volumes: VolumeFacts[]): string | undefined {
    const resource = lacking(this.#free, requests);
    if (resource) return `too little ${resource}`;
    const port = ports.find((wanted) => this.#ports.some((used) => clash(wanted, used)));
    if (port) return `host port ${port.hostPort ?? ''} in use`;
    for (const { driver = '' } of volumes) {
      const attached = this.#attached.get(driver);
      const more = new Set(volumes.filter((volume) => volume.driver === driver && !attached?.has(volume)))
        .size;
      if (more > 0 && (attached?.size ?? 0) + more > (this.attachLimits?.get(driver) ?? Infinity))
        return `attach limit of ${driver}`;
    }
    return undefined;
  }

  take({ requests, ports }: Needs, volumes: VolumeFacts[]): void {
    subtract(this.#free, requests);
    this.#round();
    this.#ports.push(...ports);
    this.#attach(volumes, 1);
  }

  /** Undoes the last `take`. */
  giveBack({ requests, ports }: Needs, volumes: VolumeFacts[]): void {
    add(this.#free, requests);
    this.#round();
    if (ports.length > 0) this.#ports.length -= ports.length;
    this.#attach(volumes, -1);
  }

  #round(): void {
    this.#freeCpu = Math.max(0, Number(this.#free.get('cpu') ?? 0));
    this.#freeMemory = Math.max(0, Number(this.#free.get('memory') ?? 0));
  }

  #attach(volumes: VolumeFacts[], users: number): void {
    for (const volume of volumes) {
      if (!volume.driver) continue;
      const attached = memo(this.#attached, volume.driver, () => new Map<VolumeFacts, number>());
      addCount(attached, volume, users);
    }
  }
}
