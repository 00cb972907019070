/** A watcher, worker or webhook process: connects, checks that it is where it should be, runs its roles, and stops. */
import { setMaxListeners } from 'node:events';
import { hostname } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { setFlagsFromString } from 'node:v8';
import { collectDefaultMetrics, Gauge, Registry } from 'prom-client';
import { aborted, persist, untilAborted, withDeadline } from '../clients/async.ts';
import { Kube } from '../clients/kubernetes/client.ts';
import { readClusterUid } from '../clients/kubernetes/cluster.ts';
import { loadKubeconfig } from '../clients/kubernetes/config.ts';
import { hasCode, Transport } from '../clients/kubernetes/transport.ts';
import { createLogger } from '../clients/log.ts';
import { loadTemporalConfig, Temporal } from '../clients/temporal/connection.ts';
import { liveWatchers } from '../clients/temporal/presence.ts';
import { messageOf, UsageError } from '../domain/errors.ts';
import { FIELD_MANAGER } from '../domain/kubernetes.ts';
import { controllersInScope } from '../starters/controller.ts';
import { findForeignWatcher, findForeignWorkflows, type Installation } from '../starters/installation.ts';
import { Presence } from '../starters/watcher/presence.ts';
import { runWatcher } from '../starters/watcher/watcher.ts';
import { Health } from './health.ts';
import { serve } from './http.ts';
import type { ProcessSettings } from './settings.ts';

const PROBE_INTERVAL_MS = 2_000;
const PROBE_TIMEOUT_MS = 5_000;
const FOREIGN_WATCHER_INTERVAL_MS = 30_000;
/** After the grace period, time for cancelled steps to report. A worker cut off from Temporal never would. */
const STOP_MARGIN_MS = 3_000;

export type Role = 'watcher' | 'worker' | 'webhook';

/** The roles of `pawl run`. */
export function everyRole({ admissionSecret }: ProcessSettings): Role[] {
  return admissionSecret ? ['watcher', 'worker', 'webhook'] : ['watcher', 'worker'];
}

/** Runs until `signal` aborts. Outages are reported and retried; only misuse and bugs reject. */
export async function runProcess(roles: Role[], given: ProcessSettings, signal: AbortSignal): Promise<void> {
  const settings = { ...given, controllers: controllersInScope(given) };
  setMaxListeners(0, signal);
  // On a large machine, V8 would let garbage grow to three times the live data before it collected any.
  setFlagsFromString('--heap-growing-percent=30');
  const log = createLogger(settings.logLevel);
  // Node would print these as plain text in the middle of JSON logs.
  process.removeAllListeners('warning').on('warning', (warning) => log.warn(messageOf(warning)));
  const kubeconfig = await loadKubeconfig(settings);
  // The API server's audit log then tells the roles apart. It takes what precedes the slash as the field manager.
  const kubeOf = (role: Role): Kube =>
    new Kube(new Transport(kubeconfig, `${FIELD_MANAGER}/${role}`), signal);
  const kube = kubeOf(roles.includes('watcher') ? 'watcher' : 'worker');
  // Webhooks answer while Temporal is down, so a process that only serves them never connects to it.
  const temporal = roles.some((role) => role !== 'webhook')
    ? new Temporal(loadTemporalConfig(settings), `pawl-watcher:${process.pid}@${hostname()}`)
    : undefined;
  const health = new Health(log);
  const metrics = new Registry();
  health.starting('process');
  addProcessMetrics(metrics, health, roles, settings);
  const scrapers = [(): Promise<string> => metrics.metrics()];
  const scrape = async (): Promise<string> => (await Promise.all(scrapers.map((each) => each()))).join('');
  const { url } = await serve(settings.listen, health, scrape);
  log.info(
    {
      url,
      roles,
      controllers: settings.controllers.map(({ name }) => name),
      kubernetes: kube.server,
      temporal: temporal?.config.connection.address,
    },
    'listening',
  );

  const probeKubernetes = (): Promise<string> =>
    health.during('kubernetes', () =>
      withDeadline(undefined, PROBE_TIMEOUT_MS, (soon) => readClusterUid(kube.withSignal(soon))),
    );

  async function serveWebhooks(): Promise<void> {
    health.starting('webhook');
    if (!temporal) health.ok('process');
    const { runWebhooks } = await import('./webhook/server.ts');
    const { namespace, selector } = settings;
    // Its client outlasts `signal`, so that requests are still answered while the process stops.
    const lasting = new Kube(new Transport(kubeconfig, `${FIELD_MANAGER}/webhook`));
    const tools = { kube: lasting, log, metrics, scope: { namespace, selector } };
    await runWebhooks(settings, { ...tools, readiness: health, signal }, !temporal);
  }

  async function start(temporal: Temporal): Promise<void> {
    const probeTemporal = (): Promise<void> => health.during('temporal', () => temporal.ping());
    const [clusterUid] = await Promise.all([
      persist(probeKubernetes, signal),
      persist(probeTemporal, signal),
    ]);
    const { controllers, clusterName = '', namespace, selector } = settings;
    const installation: Installation = {
      controllers,
      kube,
      temporal,
      clusterName,
      clusterUid,
      log,
      metrics,
      signal,
      scope: { namespace, selector },
      readiness: health,
    };
    await checkSelector(installation);
    const foreign = await findForeignWorkflows(installation).catch((error: unknown) => {
      // Only lists need Temporal's visibility store. Each step checks the cluster too.
      log.warn({ error: messageOf(error) }, 'starting without a check for another cluster’s workflows');
    });
    if (foreign) throw new UsageError(foreign);
    const presence = roles.includes('watcher') ? new Presence(installation) : undefined;
    await presence?.join();

    // Loaded only for the role that needs it: the worker's native core is large.
    const workers = roles.includes('worker') ? await import('./worker.ts') : undefined;
    if (workers) scrapers.push(await workers.installSdkRuntime(log));
    const running = Promise.all([
      workers?.runWorkers({ ...installation, kube: kubeOf('worker') }, settings),
      presence && runWatcher({ ...installation, kube: kubeOf('watcher') }, settings, presence),
      presence ? presence.stay() : yieldToForeignWatcher(installation),
      untilAborted(signal, async () => {
        await sleep(PROBE_INTERVAL_MS, undefined, { signal });
        const [probed] = await Promise.allSettled([probeKubernetes(), probeTemporal()]);
        reportRotation(temporal, health);
        // A tunnel or a rebuilt cluster can put another one behind the same address.
        if (probed.status === 'fulfilled' && probed.value !== clusterUid) {
          throw new Error(
            `${kube.server} now serves another cluster than the one that this process started on`,
          );
        }
      }),
    ]);
    health.ok('process');
    await running;
  }

  const overdue = new Promise<void>((resolve) => {
    signal.addEventListener('abort', () => {
      log.info('stopping');
      health.stopping();
      setTimeout(resolve, settings.shutdownGrace + STOP_MARGIN_MS);
    });
  });
  const running = Promise.all([
    temporal && untilAborted(signal, () => start(temporal)),
    roles.includes('webhook') && serveWebhooks(),
  ]);
  await Promise.race([running, overdue]);
  log.info('stopped');
}

/** Stops a worker that finds only another cluster's watchers under its name. It would take, and fail, their steps. */
function yieldToForeignWatcher(installation: Installation): Promise<void> {
  const { temporal, clusterName, signal } = installation;
  const looking = untilAborted(signal, async () => {
    await sleep(FOREIGN_WATCHER_INTERVAL_MS, undefined, { signal });
    const live = await liveWatchers(temporal, clusterName).catch(() => []);
    const problem = findForeignWatcher(installation, live);
    if (problem) throw new UsageError(problem);
  });
  return Promise.race([looking, aborted(signal)]);
}

/** The credentials in use may work for a while yet, so this is a warning and leaves the process ready. */
function reportRotation({ rotationProblem }: Temporal, health: Health): void {
  const part = 'temporal credentials';
  if (rotationProblem) health.degraded(part, rotationProblem);
  else if (health.parts.has(part)) health.ok(part);
}

function addProcessMetrics(
  metrics: Registry,
  health: Health,
  roles: Role[],
  settings: ProcessSettings,
): void {
  collectDefaultMetrics({ register: metrics });
  const running = new Gauge({
    name: 'pawl_running',
    help: '1 for each role and controller that this process runs.',
    labelNames: ['role', 'controller', 'cluster_name'],
    registers: [metrics],
  });
  for (const role of roles) {
    for (const { name, webhooks } of settings.controllers)
      if (role !== 'webhook' || webhooks.length > 0)
        running.labels(role, name, settings.clusterName ?? '').set(1);
  }
  new Gauge({
    name: 'pawl_ready',
    help: '1 for each part of /readyz that has no problem, and 0 for each that has.',
    labelNames: ['part'],
    registers: [metrics],
    collect(): void {
      for (const [part, { problem }] of health.parts) this.set({ part }, Number(problem === undefined));
    },
  });
}

/** Lets the API server check the selector's syntax. Any other failure is left for the watch to report. */
async function checkSelector({ kube, controllers, scope }: Installation): Promise<void> {
  const type = controllers
    .flatMap(({ reconcilers }) => reconcilers)
    .find(({ resource }) => !resource.virtual)?.resource;
  if (!type || scope.selector === undefined) return;
  const selection = {
    namespace: scope.namespace,
    labelSelector: scope.selector,
    fieldSelector: 'metadata.name=-',
  };
  await kube.list(type, selection).catch((error: unknown) => {
    if (hasCode(error, 400))
      throw new UsageError(`--selector must be a label selector such as team=db: ${error.message}`);
  });
}
