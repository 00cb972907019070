/** Everything that should happen to one node. The watcher, `inspect` and each step that writes use this plan. */
import { nextTime } from 'pawl';
import { cooledAt, isEmpty, type Allocation, type Block } from './block.ts';
import { timeSuspects, type Clocks, type Suspect, type Timed } from './clocks.ts';
import { endpointChanges, type EndpointChange } from './endpoints.ts';
import { allocationsOf, isDormant, releasesOf, type Judged } from './leaks.ts';
import { labelChange, type LabelChange } from './node.ts';
import { presenceOf, type NodeState, type Presence } from './state.ts';
import { judge, longGraceMs, type Leak, type Verdict } from './verdict.ts';

const VACANCY = 'vacancy';
const MIGRATION_LABEL = 'projectcalico.org/node-network-during-migration';

export type NodeTask =
  | 'releaseAddresses'
  | 'freeCooledAddresses'
  | 'releaseBlocks'
  | 'deleteNode'
  | 'syncLabels'
  | 'syncEndpoints'
  | 'reclaimNode';

interface IpamPlan {
  clocks: Clocks;
  /** Leaked addresses and spare blocks, due or not. */
  suspects: (Timed<Suspect> & { withheld?: string })[];
  addresses: Allocation[];
  /** The CIDRs whose affinities are to be released, after `addresses`. */
  blocks: string[];
  /** Blocks with addresses that have cooled down, and when the next address cools down. */
  cooled: Block[];
  coolsAt?: number;
  holders: string[];
  /** Why a lost node's blocks or addresses must stay, when the cause is normal, such as another node borrowing them. */
  lent: string[];
  /** Lookups that failed, and should be tried again. */
  failures: string[];
}

export interface NodePlan extends IpamPlan {
  presence: Presence;
  deleteNode: boolean;
  labels?: LabelChange;
  endpoints: EndpointChange[];
  problems: string[];
}

const NO_IPAM: IpamPlan = {
  clocks: {},
  suspects: [],
  addresses: [],
  blocks: [],
  cooled: [],
  holders: [],
  lent: [],
  failures: [],
};

/** A node's empty blocks, except the node's last block. A block that Windows reserves is not empty. */
function spareBlocks(state: NodeState): (Suspect & { cidr: string })[] {
  const { name, blocks, affinities, rules, node, kubernetesLabels } = state;
  const network = { ...node?.labels, ...kubernetesLabels }[MIGRATION_LABEL] ?? 'calico';
  if (rules.graceMs === 0 || network !== 'calico') return [];
  const owned = blocks.filter(({ host, problem, flagged }) => host === name && !problem && !flagged);
  const empty = owned
    .filter((block) => isEmpty(block) && block.reserved === 0)
    .sort((a, b) => (a.cidr < b.cidr ? -1 : 1));
  // Any use of a block changes its sequence number, even an allocation that was released before Pawl saw it.
  return empty
    .slice(empty.length === owned.length ? 1 : 0)
    .filter(({ cidr }) => !affinities.some((each) => each.cidr === cidr && each.problem))
    .map(({ cidr, sequence }) => ({ cidr, id: `${cidr} ${sequence}`, text: `block ${cidr} is empty` }));
}

/** The CIDRs of affinities whose release was interrupted after the block was deleted. */
function halfReleased({ name, blocks, affinities }: NodeState): string[] {
  const held = new Set(
    blocks.filter(({ host, problem }) => host === name || problem).map((block) => block.name),
  );
  return affinities
    .filter(({ ending, block, problem }) => ending && !problem && !held.has(block))
    .map(({ cidr }) => cidr);
}

function lostBlocks(state: NodeState, leaving: Allocation[]): Pick<IpamPlan, 'blocks' | 'lent'> {
  const going = new Set(leaving);
  const owned = state.blocks.filter(({ host }) => host === state.name);
  const lent = owned.filter(
    ({ allocations, cooling }) => cooling.length > 0 || allocations.some((each) => !going.has(each)),
  );
  const kept = new Set(
    [...lent, ...state.affinities.filter(({ problem }) => problem)].map(({ cidr }) => cidr),
  );
  const claimed = new Set([...owned, ...state.affinities].map(({ cidr }) => cidr));
  return {
    blocks: [...claimed].filter((cidr) => !kept.has(cidr)),
    lent: lent.map(({ cidr, allocations }) =>
      allocations.every((each) => going.has(each))
        ? `block ${cidr} has addresses that are cooling down`
        : `block ${cidr} has addresses of other nodes or of no node`,
    ),
  };
}

/** Times a lost node's tunnels and empty blocks, once only dormant addresses keep them from being released. */
function vacancy(state: NodeState, own: Verdict[]): Suspect[] {
  if (!own.some(isDormant)) return [];
  if (!own.some(({ is }) => is === 'tunnel') && lostBlocks(state, []).blocks.length === 0) return [];
  return [{ id: VACANCY, text: 'no pod uses its tunnels and empty blocks', graceMs: longGraceMs(state) }];
}

export function coolingIn(
  blocks: Block[],
  cooldownMs: number,
  now: number,
): Pick<IpamPlan, 'cooled' | 'coolsAt'> {
  return {
    cooled: blocks.filter((block) => cooledAt(block, cooldownMs).some((time) => time <= now)),
    coolsAt: nextTime(
      blocks.flatMap((block) => cooledAt(block, cooldownMs)),
      now,
    ),
  };
}

function planIpam(state: NodeState, before: Clocks, now: number, debounceMs?: number): IpamPlan {
  const presence = presenceOf(state);
  const judged: Judged = allocationsOf(state).map((each) => [each, judge(state, each)]);
  const verdicts = judged.map(([, verdict]) => verdict);
  const own = judged.flatMap(([{ node }, verdict]) => (node === state.name ? [verdict] : []));
  // A lost node whose pod remains may still be running, so it gives up its spare blocks as a living node does.
  const mayRun = presence === 'present' || (presence === 'gone' && own.some(({ is }) => is === 'used'));
  const suspects: (Leak | (Suspect & { cidr?: string }))[] = [
    ...verdicts.flatMap((verdict) => (verdict.is === 'leak' ? [verdict.leak] : [])),
    ...(mayRun ? spareBlocks(state) : []),
    ...(presence === 'gone' && !mayRun ? vacancy(state, own) : []),
  ];
  const { clocks, timed } = timeSuspects(
    suspects.map((each) => ({ ...each, graceMs: debounceMs ?? each.graceMs })),
    before,
    state.rules.graceMs,
    now,
  );
  const leaks = timed.filter((each) => 'allocation' in each);
  const due = timed.filter(({ dueAt }) => dueAt <= now);
  const outwaited = due.some(({ id }) => id === VACANCY);
  const { addresses, withheld, holders, vacated } = releasesOf(state, judged, leaks, outwaited, now);
  const spare = due.flatMap((each) => ('cidr' in each && each.cidr) || []);
  const parked = verdicts.flatMap((verdict) => (verdict.is === 'parked' ? verdict.why : []));
  const lost = presence === 'gone' && vacated ? lostBlocks(state, addresses) : { blocks: [], lent: [] };
  return {
    clocks,
    addresses,
    holders,
    suspects: timed.map((each) =>
      'allocation' in each ? { ...each, withheld: withheld.get(each.allocation) } : each,
    ),
    blocks: mayRun ? [...halfReleased(state), ...spare] : lost.blocks,
    lent: presence === 'gone' ? [...parked, ...lost.lent] : [],
    ...coolingIn(
      state.blocks.filter(({ host }) => host === state.name),
      state.rules.cooldownMs,
      now,
    ),
    failures: verdicts.flatMap((verdict) => ('failed' in verdict ? [verdict.why] : [])),
  };
}

/** The watcher passes `debounceMs` in place of every grace period, to learn what has lasted long enough to be worth a signal. */
export function planNode(state: NodeState, clocks: Clocks, now: number, debounceMs?: number): NodePlan {
  const { name, node, rules, kubernetesLabels, blocks, affinities } = state;
  const presence = presenceOf(state);
  const deleteNode = presence === 'departing' && !rules.paused;
  const endpoints =
    rules.endpointRules && !node?.problem && !deleteNode
      ? endpointChanges(name, node, rules.endpointRules, state.endpoints)
      : { changes: [], problems: [] };
  const problems = [node, ...blocks, ...affinities].flatMap((each) => each?.problem ?? []);
  return {
    ...(rules.paused || presence === 'foreign' ? NO_IPAM : planIpam(state, clocks, now, debounceMs)),
    presence,
    deleteNode,
    endpoints: endpoints.changes,
    labels: rules.syncLabels && node && kubernetesLabels ? labelChange(node, kubernetesLabels) : undefined,
    problems: [...problems, ...endpoints.problems],
  };
}

export function tasksOf(plan: NodePlan): NodeTask[] {
  // Hundreds of nodes can be deleted at once, so a lost node's addresses and blocks share one step.
  const gone = plan.presence === 'gone';
  const needed: Record<NodeTask, boolean> = {
    releaseAddresses: !gone && plan.addresses.length > 0,
    freeCooledAddresses: plan.cooled.length > 0,
    releaseBlocks: !gone && plan.blocks.length > 0,
    deleteNode: plan.deleteNode,
    syncLabels: plan.labels !== undefined,
    syncEndpoints: plan.endpoints.length > 0,
    reclaimNode: gone && plan.addresses.length + plan.blocks.length > 0,
  };
  return (Object.keys(needed) as NodeTask[]).filter((task) => needed[task]);
}

/** Nothing of the node is left in Calico's data, so its workflow can end. */
export function isForgotten({ name, rules, node, blocks, affinities, endpoints }: NodeState): boolean {
  return (
    !(node && rules.installed) &&
    !blocks.some(({ nodes }) => nodes.includes(name)) &&
    affinities.length === 0 &&
    !endpoints.some((each) => each.ours && each.node === name)
  );
}
