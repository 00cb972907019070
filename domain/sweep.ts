import type { Key } from './kubernetes.ts';
import { sameScope, type Memo, type Scope } from './lifecycle.ts';

/** A running workflow, as Temporal lists or describes it. A list lags, so what it says is a hint. */
export interface Running {
  workflowId: string;
  runId: string;
  taskQueue: string;
  startedAt: number;
  memo: Memo;
  /** Temporal reports that its workflow tasks keep failing. */
  wedged: boolean;
  /** They fail because Temporal does not know a search attribute. */
  unknownAttribute: boolean;
  hasSearchAttributes: boolean;
}

export type KindKey = Key & { kind: string };

export interface SweepInput {
  /** The resources that exist, by workflow id. */
  resources: ReadonlyMap<string, KindKey>;
  running: Running[];
  clusterUid: string;
  scope: Scope;
  /** A watcher with another scope runs too. */
  contested: boolean;
  searchAttributes: boolean;
  /** Some of Temporal's servers may not know the search attributes yet. */
  attributesAreNew: boolean;
}

export interface SweepPlan {
  /** Resources with no workflow, and workflows with no resource. */
  signal: KindKey[];
  /** Runs that started before the search attributes existed. A signal has them added. */
  index: Running[];
  /** Runs that a signal cannot repair. Ending one is safe, because what people decided is stored in Kubernetes. */
  replace: { run: Running; why: string }[];
  /** Workflows of another cluster under our name. They are never touched. */
  foreign: Running[];
}

function whyReplace(run: Running, { scope, attributesAreNew }: SweepInput): string | undefined {
  if (!sameScope(run.memo.target.scope, scope))
    return 'it was started with another --namespace or --selector';
  if (run.wedged && !(run.unknownAttribute && attributesAreNew)) return 'its workflow tasks keep failing';
  return undefined;
}

/** What it takes for each resource to have one healthy workflow, and each workflow a resource. */
export function planSweep(input: SweepInput): SweepPlan {
  const plan: SweepPlan = { signal: [], index: [], replace: [], foreign: [] };
  const unattended = new Map(input.resources);
  for (const run of input.running) {
    const { clusterUid, scope, kind, namespace, name } = run.memo.target;
    const why = whyReplace(run, input);
    unattended.delete(run.workflowId);
    if (clusterUid !== input.clusterUid) plan.foreign.push(run);
    else if (input.contested && !sameScope(scope, input.scope)) continue;
    else if (why) plan.replace.push({ run, why });
    else if (!input.resources.has(run.workflowId)) plan.signal.push({ kind, namespace, name });
    else if (input.searchAttributes && !run.hasSearchAttributes) plan.index.push(run);
  }
  return { ...plan, signal: [...plan.signal, ...unattended.values()] };
}
