/** Which of a node's addresses may be released, and why the others may not. */
import { keeperOf, type Allocation } from './block.ts';
import type { Timed } from './clocks.ts';
import { presenceOf, type NodeState } from './state.ts';
import type { Leak, Verdict } from './verdict.ts';

/** The node's own allocations, and the allocations elsewhere that share a handle with them. */
export function allocationsOf({ name, blocks }: Pick<NodeState, 'name' | 'blocks'>): Allocation[] {
  const all = blocks.flatMap(({ allocations }) => allocations);
  const handles = new Set(all.filter((each) => keeperOf(each) === name).map(({ handle }) => handle));
  return all.filter((each) => keeperOf(each) === name || (each.handle !== '' && handles.has(each.handle)));
}

export type Judged = [Allocation, Verdict][];

export interface Releases {
  addresses: Allocation[];
  /** Confirmed leaks that must stay, each with the reason. */
  withheld: Map<Allocation, string>;
  /** What still holds addresses on a lost node, as lines for `pawl describe`. */
  holders: string[];
  /** Nothing keeps a lost node's tunnel addresses and empty blocks any longer. */
  vacated: boolean;
}

/** A handle's addresses are released together or not at all. */
function byWholeHandles(
  state: NodeState,
  judged: Judged,
  confirmed: Set<Allocation>,
): Pick<Releases, 'addresses' | 'withheld'> {
  const objections = new Map(state.unsure);
  for (const { problem, handles } of state.blocks) {
    if (problem) for (const handle of handles) objections.set(handle, 'a corrupt block mentions its handle');
  }
  for (const [each] of judged) {
    if (each.handle && !confirmed.has(each))
      objections.set(each.handle, `its handle also has ${each.address}, which is not a confirmed leak`);
  }
  const own = [...confirmed].filter((each) => keeperOf(each) === state.name);
  return {
    addresses: own.filter(({ handle }) => !objections.has(handle)),
    withheld: new Map(
      own.flatMap((each) => {
        const objection = objections.get(each.handle);
        return objection ? [[each, objection]] : [];
      }),
    ),
  };
}

/** An address that stays, but is no sign that its node still runs. It only delays the cleanup of a lost node. */
export function isDormant({ is }: Verdict): boolean {
  return is === 'parked' || is === 'unknown';
}

/** `outwaited` says that dormant addresses have delayed a lost node's cleanup for long enough. */
export function releasesOf(
  state: NodeState,
  judged: Judged,
  leaks: Timed<Leak>[],
  outwaited: boolean,
  now: number,
): Releases {
  const presence = presenceOf(state);
  const confirmed = new Set(leaks.filter(({ dueAt }) => dueAt <= now).map(({ allocation }) => allocation));
  const pods = byWholeHandles(state, judged, confirmed);
  if (presence === 'present') return { ...pods, holders: [], vacated: false };

  const own = judged.filter(([{ node }]) => node === state.name);
  const leaving = new Set(pods.addresses);
  const holders = own.flatMap(([each, verdict]) => {
    if (verdict.is === 'leak') return leaving.has(each) ? [] : [`${each.address} has not been released`];
    return verdict.is === 'used' ? [verdict.why] : [];
  });
  for (const { problem, cidr, name } of state.blocks)
    if (problem) holders.push(`block ${cidr || name} is corrupt`);
  // A departing node's tunnels do not wait for dormant addresses. Only a pod shows that the host may still be running.
  const dormant = presence === 'departing' ? [] : own.map(([, verdict]) => verdict).filter(isDormant);
  const unknown = dormant.flatMap((verdict) => (verdict.is === 'unknown' ? verdict.why : []));
  if (holders.length > 0 || (dormant.length > 0 && !outwaited))
    return { ...pods, holders: [...holders, ...unknown], vacated: false };

  for (const [each, verdict] of own) if (verdict.is === 'tunnel') confirmed.add(each);
  const all = byWholeHandles(state, judged, confirmed);
  const withheld = [...all.withheld].map(([{ address }, why]) => `${address}: ${why}`);
  return { ...all, holders: [...withheld, ...unknown], vacated: withheld.length === 0 };
}
