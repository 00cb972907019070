/** Whether one address is leaked. */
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
   * `used` is by a pod, as far as can be told. `parked` is kept for a virtual machine that no pod runs.
   * `unknown` is by something that Pawl cannot ask about.
   */
  | { is: 'used' | 'parked' | 'unknown'; why: string; failed?: true };

/** For weaker evidence than a missing pod. A grace period of 0 still turns off the cleaning of living nodes. */
export function longGraceMs(state: NodeState): number {
  const { graceMs } = state.rules;
  return graceMs === 0 && presenceOf(state) === 'present' ? 0 : Math.max(graceMs, LONG_GRACE_MS);
}

function unreadable({ address }: Allocation, what: string, { message }: Error): Verdict {
  return { is: 'used', why: `${address}: cannot read ${what}: ${message}`, failed: true };
}

/** The verdict on a machine's address if one of its pods runs, or may. */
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
    // A machine of the same name takes the address over with no new sequence number, but with a new pod.
    id: [allocationId(allocation), ...launchers].join(' '),
    text: `${address}: virtual machine ${name} ${why}`,
    allocation,
    // KubeVirt may be in the middle of a reinstall or a restore.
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

  // The records of a node that is being deleted vouch for addresses whose own attributes say too little.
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
  // In etcd a node's two names can differ, and only its Calico Node knows the other.
  const node = state.rules.etcd ? state.node?.kubernetesName : state.name;
  const evidence = evidenceOfLeak(allocation, own ? node : undefined, pod);
  if (!evidence) return { is: 'used', why: `${address} may be in use by pod ${key}` };
  const leak = {
    // What a running pod said can be wrong, so time spent on its word does not count once that pod has ended.
    id: `${id} ${evidence.running ?? ''}`,
    text: `${address}: pod ${key} ${evidence.why}`,
    allocation,
    atOnce: lost && !evidence.doubtful,
    graceMs: evidence.unscheduled && longGraceMs(state),
  };
  return { is: 'leak', leak };
}

/** Whether nobody is left who could allocate under this allocation's handle again. */
export function isOwnerless(state: NodeState, allocation: Allocation): boolean {
  const lost = ['gone', 'departing'].includes(presenceOf(state));
  return (allocation.pod ?? allocation.machine) ? judge(state, allocation).is === 'leak' : lost;
}
