/** Decides whether one address is leaked. */
import { allocationId, keeperOf, UNKNOWN_NODE, type Allocation } from './block.ts';
import type { Suspect } from './clocks.ts';
import { evidenceOfLeak } from './pod.ts';
import { presenceOf, type NodeState } from './state.ts';

/** Upstream gives a virtual machine this long to be recreated. */
const LONG_GRACE_MS = 5 * 60_000;

export interface Leak extends Suspect {
  allocation: Allocation;
}

export type Verdict =
  | { is: 'leak'; leak: Leak }
  | { is: 'tunnel' }
  /**
   * `used`: a pod uses the address, or may. `parked`: the address is kept for a virtual machine that has no running pod.
   * `unknown`: the owner is something that Pawl cannot look up.
   */
  | { is: 'used' | 'parked' | 'unknown'; why: string; failed?: true };

/** The wait for evidence that is weaker than a missing pod. A grace period of 0 still turns off releases on living nodes. */
export function longGraceMs(state: NodeState): number {
  const { graceMs } = state.rules;
  return graceMs === 0 && presenceOf(state) === 'present' ? 0 : Math.max(graceMs, LONG_GRACE_MS);
}

function unreadable({ address }: Allocation, what: string, { message }: Error): Verdict {
  return { is: 'used', why: `${address}: cannot read ${what}: ${message}`, failed: true };
}

/** The verdict on a machine's address if one of the machine's pods is running, or may be. */
export function runningLauncher(state: NodeState, allocation: Allocation): Verdict | undefined {
  for (const key of allocation.launchers ?? []) {
    const pod = state.pod(key);
    if (pod instanceof Error) return unreadable(allocation, `pod ${key}`, pod);
    if (pod && !pod.finished) return { is: 'used', why: `${allocation.address} may be in use by pod ${key}` };
  }
  return undefined;
}

function judgeMachine(state: NodeState, allocation: Allocation, aliases: string[], lost: boolean): Verdict {
  const { address, launchers = [] } = allocation;
  const running = runningLauncher(state, allocation);
  if (running) return running;
  const name = aliases.join(' or ');
  const found = aliases.map((alias) => state.machine(alias));
  if (found.includes('exists'))
    return { is: 'parked', why: `${address} is kept for virtual machine ${name}` };
  const error = found.find((each) => each instanceof Error);
  if (error) return unreadable(allocation, `virtual machine ${name}`, error);
  const absent = found.every((each) => each === 'absent');
  const why = absent ? 'does not exist' : 'cannot exist, since KubeVirt is not installed';
  const leak = {
    // A new machine of the same name takes the address over without a new sequence number. Its new pod restarts the clock.
    id: [allocationId(allocation), ...launchers].join(' '),
    text: `${address}: virtual machine ${name} ${why}`,
    allocation,
    // A missing KubeVirt API never releases at once, because KubeVirt may be in the middle of a reinstall or a restore.
    atOnce: lost && absent && state.name !== UNKNOWN_NODE,
    graceMs: longGraceMs(state),
  };
  return { is: 'leak', leak };
}

export function judge(state: NodeState, allocation: Allocation): Verdict {
  const { address, handle, kind, pod: key, machine } = allocation;
  const presence = presenceOf(state);
  const own = keeperOf(allocation) === state.name;
  const lost = own && (presence === 'gone' || presence === 'departing');
  const id = allocationId(allocation);
  if (machine) return judgeMachine(state, allocation, machine, lost);
  if (kind === 'machine') return { is: 'unknown', why: `${address} belongs to an unnamed virtual machine` };
  if (kind === 'tunnel' && own) return { is: 'tunnel' };

  // When an address's attributes name no owner, a departing node's Calico Node and WorkloadEndpoints can identify it.
  const listedIn = (addresses: string[] = []): boolean =>
    own && presence === 'departing' && addresses.includes(address);
  const listed = listedIn(state.workloadAddresses);
  if (listedIn(state.node?.tunnels) && kind !== 'pod') return { is: 'tunnel' };
  if (!listed && (!handle || !allocation.node))
    return { is: 'unknown', why: `${address} has no ${handle ? 'node' : 'handle'}` };
  if (key === undefined) {
    if (!listed) return { is: 'unknown', why: `${address} of handle ${handle} is not a pod’s or a tunnel’s` };
    const text = `${address}: its workload’s node is gone`;
    return { is: 'leak', leak: { id, text, allocation, atOnce: true } };
  }

  const pod = state.pod(key);
  if (pod instanceof Error) return unreadable(allocation, `pod ${key}`, pod);
  // In etcd a node's Calico name can differ from its Kubernetes name, which only its Calico Node records.
  const node = state.rules.etcd ? state.node?.kubernetesName : state.name;
  const evidence = evidenceOfLeak(allocation, own ? node : undefined, pod);
  if (!evidence) return { is: 'used', why: `${address} may be in use by pod ${key}` };
  const leak = {
    // A running pod's status can be wrong, so the clock starts again when that pod ends.
    id: `${id} ${evidence.running ?? ''}`,
    text: `${address}: pod ${key} ${evidence.why}`,
    allocation,
    atOnce: lost && !evidence.doubtful,
    graceMs: evidence.unscheduled && longGraceMs(state),
  };
  return { is: 'leak', leak };
}

/** Whether the owner is gone, so that nothing will allocate under this allocation's handle again. */
export function isOwnerless(state: NodeState, allocation: Allocation): boolean {
  const lost = ['gone', 'departing'].includes(presenceOf(state));
  return (allocation.pod ?? allocation.machine) ? judge(state, allocation).is === 'leak' : lost;
}
