import type { Registry } from 'prom-client';
import type { Kube } from '../clients/kubernetes/client.ts';
import type { Logger } from '../clients/log.ts';
import type { Temporal } from '../clients/temporal/connection.ts';
import { listRunning } from '../clients/temporal/workflows.ts';
import { taskQueue } from '../domain/identity.ts';
import type { Scope } from '../domain/lifecycle.ts';
import { tag, watchersOf, type Announcement } from '../domain/presence.ts';
import { oneLine } from '../domain/text.ts';
import type { Controller } from './controller.ts';

/** Collects what `/readyz` shows, and logs each change. */
export interface Readiness {
  /** A part that is not ready yet, which is no cause for alarm. */
  starting(part: string): void;
  ok(part: string): void;
  failing(part: string, problem: string): void;
  /** Worth showing, but the process is ready all the same. */
  degraded(part: string, problem: string): void;
  /** Runs `work`, and records the part as ok or failing by its result. */
  during<T>(part: string, work: () => Promise<T>): Promise<T>;
}

/** What the watcher and the worker of one process share. */
export interface Installation {
  controllers: Controller[];
  kube: Kube;
  temporal: Temporal;
  clusterName: string;
  clusterUid: string;
  scope: Scope;
  log: Logger;
  metrics: Registry;
  readiness: Readiness;
  /** Aborts when the process is asked to stop. */
  signal: AbortSignal;
}

export const SCOPE_FIX =
  'unless a rolling update is under way, give both the same scope, or each its own --cluster-name';

function underName(clusterName: string): string {
  return clusterName ? `under the name "${clusterName}"` : 'with no cluster name';
}

export function foreignWatcherProblem(clusterName: string, { name }: Announcement): string {
  return (
    `another Kubernetes cluster already has a watcher ${underName(clusterName)} (${oneLine(name)}): ` +
    'give each cluster its own --cluster-name'
  );
}

/** The problem, if only another cluster's watchers run one of these controllers. */
export function findForeignWatcher(
  { controllers, clusterName, clusterUid }: Pick<Installation, 'controllers' | 'clusterName' | 'clusterUid'>,
  live: Announcement[],
): string | undefined {
  const [foreign] = controllers
    .map(({ name }) => watchersOf(live, name))
    .filter((watchers) => watchers.every(({ cluster }) => cluster !== tag(clusterUid)))
    .flat();
  return foreign && foreignWatcherProblem(clusterName, foreign);
}

export function foreignClusterProblem(clusterName: string, taskQueue: string): string {
  return (
    `another Kubernetes cluster already has workflows ${underName(clusterName)}: ` +
    'give each cluster its own --cluster-name, or if that cluster is gone, run: ' +
    `temporal workflow terminate --query 'TaskQueue="${taskQueue}"'`
  );
}

/** The problem, if a sample of the workflows under this cluster's name shows that another cluster uses it. */
export async function findForeignWorkflows(
  installation: Pick<Installation, 'temporal' | 'controllers' | 'clusterName' | 'clusterUid'>,
): Promise<string | undefined> {
  const { temporal, controllers, clusterName, clusterUid } = installation;
  const problems = controllers.map(async ({ name }) => {
    const queue = taskQueue(clusterName, name);
    const foreign = (await listRunning(temporal, queue, 100)).some(
      ({ memo }) => memo.target.clusterUid !== clusterUid,
    );
    return foreign ? foreignClusterProblem(clusterName, queue) : undefined;
  });
  return (await Promise.all(problems)).find(Boolean);
}
