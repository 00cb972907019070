import { hostname } from 'node:os';
import { WorkflowNotFoundError, type WorkflowExecutionDescription } from '@temporalio/client';
import { withDeadline } from '../../clients/async.ts';
import { whoAmI } from '../../clients/kubernetes/access.ts';
import { connect, type Kube } from '../../clients/kubernetes/client.ts';
import { readClusterUid } from '../../clients/kubernetes/cluster.ts';
import { contextNamespace, loadKubeconfig } from '../../clients/kubernetes/config.ts';
import { loadTemporalConfig, Temporal } from '../../clients/temporal/connection.ts';
import { runLink, stuckLink } from '../../clients/temporal/ui.ts';
import { queryStatus, recentPollers } from '../../clients/temporal/workers.ts';
import { IS_RUNNING, listRunning, listRuns, toRunning } from '../../clients/temporal/workflows.ts';
import { messageOf, UsageError } from '../../domain/errors.ts';
import { queueOwner, taskQueue, workflowId } from '../../domain/identity.ts';
import { keyText } from '../../domain/kubernetes.ts';
import type { Progress, Scope, Signal, SignalHint, State } from '../../domain/lifecycle.ts';
import type { Running } from '../../domain/sweep.ts';
import { oneLine } from '../../domain/text.ts';
import type { Controller } from '../../starters/controller.ts';
import { shellLine, type Format } from './output.ts';
import {
  allKinds,
  argumentFor,
  kindSpelt,
  parseArguments,
  parseResource,
  title,
  type Kind,
  type Resource,
} from './resources.ts';
import type { OnCallSettings } from './settings.ts';
import { findUnloaded, kindOfRun } from './unloaded.ts';

/** Some commands can go on without Kubernetes, so an API server that hangs must not hold them up. */
const KUBERNETES_TIMEOUT_MS = 8_000;

/** A resource and its state, read from its workflow's memo. */
export interface Entry extends Resource {
  state: State | 'Gone';
  reason: string;
  since: string;
  progress?: Progress;
  workflowId: string;
  runId: string;
  clusterName: string;
  clusterUid: string;
  scope: Scope;
}

const WEDGED = 'Its workflow tasks keep failing; the watcher will replace the workflow';

function toEntry(
  { controller, type }: Kind,
  { workflowId, runId, taskQueue: queue, memo, wedged }: Running,
): Entry {
  const clusterName = queueOwner(queue)?.clusterName ?? '';
  const { namespace, name, clusterUid, scope } = memo.target;
  const { since } = memo;
  const state = wedged ? 'Stuck' : memo.state;
  const reason = wedged ? WEDGED : oneLine(memo.reason);
  return {
    controller,
    type,
    namespace,
    name,
    state,
    reason,
    since,
    progress: memo.progress && { ...memo.progress, text: oneLine(memo.progress.text) },
    workflowId,
    runId,
    clusterName,
    clusterUid,
    scope,
  };
}

interface Described {
  entry: Entry;
  description: WorkflowExecutionDescription;
}

/** What an on-call command is called with. `Flags` are the flags that only this command has. */
export type Call<Flags = object> = Flags & { session: Session; args: string[]; output: Format };

export function noWorkflow(resource: Resource): string {
  return `${title(resource)} has no workflow: check the name, -n and --cluster-name with "pawl get -A", and that a watcher is running`;
}

/** One command's view of one cluster's workflows. Kubernetes is contacted only if the command needs it. */
export class Session {
  /** Shows in history as the sender of a signal, so `--wait` can find the pass that its signal caused. */
  readonly identity = `pawl-cli:${process.pid}@${hostname()}`;
  readonly temporal: Temporal;
  readonly clusterName: string;
  readonly kinds: Kind[];
  #kube?: Promise<Kube>;
  #clusterUid?: Promise<string>;

  constructor(
    readonly settings: OnCallSettings,
    controllers: Controller[],
  ) {
    this.kinds = allKinds(controllers);
    this.temporal = new Temporal(loadTemporalConfig(settings), this.identity);
    this.clusterName = settings.clusterName ?? '';
  }

  kube(): Promise<Kube> {
    return (this.#kube ??= loadKubeconfig(this.settings).then((config) =>
      connect(config, { userAgent: 'pawl-cli' }),
    ));
  }

  /** Runs requests to Kubernetes under a short deadline. */
  async briefly<T>(work: (kube: Kube) => Promise<T>): Promise<T> {
    const kube = await this.kube();
    return withDeadline(undefined, KUBERNETES_TIMEOUT_MS, (signal) => work(kube.withSignal(signal)));
  }

  /** The user's name in Kubernetes, or if the API server does not say, this command's identity. */
  user(): Promise<string> {
    return this.briefly(whoAmI).catch(() => this.identity);
  }

  clusterUid(): Promise<string> {
    return (this.#clusterUid ??= this.briefly(readClusterUid));
  }

  async namespace(): Promise<string> {
    return this.settings.namespace ?? (await contextNamespace(this.settings)) ?? 'default';
  }

  /** The loaded kinds, and the kind that `args` begin with if only Temporal knows it. */
  async #kindsFor([first]: string[], allClusters = false): Promise<Kind[]> {
    const [spelling] = first?.split('/') ?? [];
    if (!spelling || kindSpelt(this.kinds, spelling)) return this.kinds;
    const found = await findUnloaded(
      this.temporal,
      spelling,
      allClusters ? undefined : this.clusterName,
    ).catch((error: unknown) => {
      throw new UsageError(
        `unknown kind "${spelling}": pass its controller with --load, since ${messageOf(error)}`,
      );
    });
    if (found) this.kinds.push(found);
    return this.kinds;
  }

  async parse(args: string[], { allClusters = false } = {}): Promise<ReturnType<typeof parseArguments>> {
    return parseArguments(await this.#kindsFor(args, allClusters), args);
  }

  async resource(args: string[]): Promise<Resource> {
    const named = parseResource(await this.#kindsFor(args), args);
    return { ...named, namespace: named.type.namespaced ? await this.namespace() : undefined };
  }

  taskQueue({ name }: Kind['controller'], clusterName = this.clusterName): string {
    return taskQueue(clusterName, name);
  }

  /** Whether a worker has polled recently. A worker that has just been killed still counts. */
  async hasWorker(controller: Kind['controller'], clusterName?: string): Promise<boolean> {
    return (await recentPollers(this.temporal, this.taskQueue(controller, clusterName))).length > 0;
  }

  /** The `status` query, which only a live worker answers. */
  query({ workflowId }: { workflowId: string }): ReturnType<typeof queryStatus> {
    return queryStatus(this.temporal, workflowId);
  }

  /** Every running workflow of any controller, from Temporal's visibility store, which can lag by a few seconds. */
  async list(only?: Kind, { allClusters = false } = {}): Promise<Entry[]> {
    const queues = only
      ? `TaskQueue = "${this.taskQueue(only.controller)}"`
      : `TaskQueue STARTS_WITH "${this.taskQueue({ name: '' })}"`;
    const runs = await listRuns(this.temporal, allClusters ? IS_RUNNING : `${queues} AND ${IS_RUNNING}`);
    // During continue-as-new, the list can hold the old run and the new run. Keep the new run, which is listed first.
    const latest = [...new Map(runs.toReversed().map((run) => [run.workflowId, run])).values()];
    const order = (entry: Entry): string =>
      [entry.clusterName, entry.type.kind, keyText(entry).replace('/', ' ')].join(' ');
    return latest
      .filter((run) => queueOwner(run.taskQueue))
      .map((run) => this.#entryOf(run))
      .filter(
        ({ type, clusterName }) =>
          (only ?? { type }).type.kind === type.kind && (allClusters || clusterName === this.clusterName),
      )
      .sort((a, b) => (order(a) < order(b) ? -1 : 1));
  }

  #entryOf(run: Running): Entry {
    const own = kindOfRun(run);
    const loaded = this.kinds.find(
      ({ controller, type }) => controller.name === own.controller.name && type.kind === own.type.kind,
    );
    return toEntry(loaded ?? own, run);
  }

  /** One of a controller's running workflows, or none. */
  async sample(controller: Kind['controller']): Promise<Entry[]> {
    return (await listRunning(this.temporal, this.taskQueue(controller), 1)).map((run) => this.#entryOf(run));
  }

  /** Like `find`, but throws if there is no workflow. */
  async describe(resource: Resource): Promise<Described> {
    const found = await this.find(resource);
    if (!found) throw new Error(noWorkflow(resource));
    return found;
  }

  /** Like `describe`, but throws unless the workflow is running. */
  async running(resource: Resource): Promise<Entry> {
    const { entry, description } = await this.describe(resource);
    if (entry.state === 'Gone') throw new Error(`${title(entry)} is gone, and its workflow has ended`);
    if (description.status.name === 'RUNNING') return entry;
    throw new Error(`${title(entry)} has no running workflow; a watcher starts one after its next sweep`);
  }

  /** The latest run, running or not. */
  async find(resource: Resource, timeoutMs?: number): Promise<Described | undefined> {
    const id = workflowId(this.clusterName, resource.type.kind, resource);
    const description = await this.temporal
      .call(({ workflow }) => workflow.getHandle(id).describe(), timeoutMs)
      .catch((error: unknown) => {
        if (!((error as Error).cause instanceof WorkflowNotFoundError)) throw error;
      });
    const [run] = description ? toRunning(description) : [];
    if (!description || !run) return undefined;
    const entry = toEntry(resource, run);
    const ended = description.status.name;
    if (ended === 'RUNNING') return { entry, description };
    const last = `${entry.reason} (when its workflow was ${ended.toLowerCase()})`;
    if (ended !== 'COMPLETED') return { entry: { ...entry, reason: last }, description };
    const since = description.closeTime?.toISOString() ?? entry.since;
    const reason = 'The resource was deleted, or is outside Pawl’s --namespace or --selector';
    return { entry: { ...entry, state: 'Gone', reason, since, progress: undefined }, description };
  }

  async signal({ workflowId }: Entry, signal: Signal, why?: string): Promise<void> {
    const hint: SignalHint = { by: process.env.USER, why };
    await this.temporal.call(({ workflow }) => workflow.getHandle(workflowId).signal(signal, hint));
  }

  /** A command to suggest for a resource. It repeats the connection settings, so it reaches the same cluster. */
  suggest(command: string, { type, namespace, name }: Resource): string {
    const { clusterName, kubeconfig, context, payloadCodec } = this.settings;
    const flags = Object.entries({
      '-n': namespace,
      '--cluster-name': clusterName,
      '--kubeconfig': kubeconfig,
      '--context': context,
      '--payload-codec': payloadCodec,
    });
    const given = flags.flatMap(([flag, value]) => (value ? [flag, value] : []));
    return shellLine(['pawl', command, argumentFor(type, name), ...given]);
  }

  link(entry: Entry): string {
    return runLink(this.temporal.config, this.settings.temporalUi, entry);
  }

  stuckLink(allClusters = false): string {
    return stuckLink(
      this.temporal.config,
      this.settings.temporalUi,
      allClusters ? undefined : this.clusterName,
    );
  }
}

/** Cluster-scoped resources show in every namespace, as with kubectl. */
export function inNamespace(entries: Entry[], namespace: string | undefined): Entry[] {
  return entries.filter((entry) => namespace === undefined || (entry.namespace ?? namespace) === namespace);
}
