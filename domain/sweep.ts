import type { Key } from './kubernetes.ts';
import { sameScope, type Memo, type Scope } from './lifecycle.ts';

/** A running workflow, as Temporal's visibility store lists it. The list lags, so this is a hint. */
export interface Running {
  workflowId: string;
  runId: string;
  memo: Memo;
  /** Temporal reports that its workflow tasks keep failing. */
  wedged: boolean;
  hasSearchAttributes: boolean;
}

export type KindKey = Key & { kind: string };

export interface SweepInput {
  /** The resources that exist, by workflow id. */
  resources: ReadonlyMap<string, KindKey>;
  running: Running[];
  clusterUid: string;
  scope: Scope;
  searchAttributes: boolean;
}

export interface SweepPlan {
  /** Resources with no workflow, and workflows with no resource. */
  signal: KindKey[];
  /** Runs that no signal can put right. Ending one is safe, because Kubernetes holds the truth. */
  replace: { run: Running; why: string }[];
  /** Workflows of another cluster under our name. They are never touched. */
  foreign: Running[];
}

function whyReplace(run: Running, { scope, searchAttributes }: SweepInput): string | undefined {
  if (run.wedged) return 'its workflow tasks keep failing';
  if (!sameScope(run.memo.target.scope, scope)) {
    return 'it was started with another --namespace or --selector';
  }
  if (searchAttributes && !run.hasSearchAttributes) return 'it was started without search attributes';
  return undefined;
}

/** What it takes for each resource to have one healthy workflow, and each workflow a resource. */
export function planSweep(input: SweepInput): SweepPlan {
  const plan: SweepPlan = { signal: [], replace: [], foreign: [] };
  const unattended = new Map(input.resources);
  for (const run of input.running) {
    const { clusterUid, kind, namespace, name } = run.memo.target;
    const why = whyReplace(run, input);
    unattended.delete(run.workflowId);
    if (clusterUid !== input.clusterUid) plan.foreign.push(run);
    else if (why) plan.replace.push({ run, why });
    else if (!input.resources.has(run.workflowId)) plan.signal.push({ kind, namespace, name });
  }
  return { ...plan, signal: [...plan.signal, ...unattended.values()] };
}
