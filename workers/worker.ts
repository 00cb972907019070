import { Worker, type NativeConnection, type WorkerOptions } from '@temporalio/worker';
import { createActivities } from '../activities/runtime.ts';
import type { Tools } from '../activities/step.ts';
import { aborted, persist } from '../clients/async.ts';
import { wakeIfRunning } from '../clients/temporal/workflows.ts';
import { startTracing } from '../clients/tracing.ts';
import { messageOf } from '../domain/errors.ts';
import { taskQueue, workflowId } from '../domain/identity.ts';
import { finalizerOf, type Controller } from '../starters/controller.ts';
import type { Installation } from '../starters/installation.ts';
import { releaseOf, workerIdentity } from '../starters/release.ts';
import { bundleOf } from './bundle.ts';
import { CachedRuns, MAX_CACHED_RUNS } from './cached-runs.ts';
import { connect, followRotation } from './rotation.ts';
import type { ProcessSettings } from './settings.ts';
import { passSinks } from './sinks.ts';

export { installSdkRuntime } from './sdk.ts';

type Code = Pick<WorkerOptions, 'identity' | 'activities' | 'workflowBundle'>;

/** Runs a Temporal worker for each controller until the installation's signal aborts. */
export async function runWorkers(installation: Installation, settings: ProcessSettings): Promise<void> {
  const { controllers, temporal, kube, clusterName, clusterUid, scope, log, metrics, readiness, signal } =
    installation;
  const sinksFor = passSinks(installation);
  const caches = new Map(
    controllers.map((each) => [each, new CachedRuns(installation, taskQueue(clusterName, each.name))]),
  );

  async function activitiesOf(controller: Controller, release: string): Promise<object> {
    const { name, reconcilers } = controller;
    const tools: Tools = {
      kube,
      scope,
      metrics,
      signal,
      log: log.child({ controller: name }),
      watchTimeoutMs: settings.watchTimeout,
      wake: ({ kind }, key) => wakeIfRunning(temporal, workflowId(clusterName, kind, key)),
    };
    const kinds = reconcilers.map(async ({ resource, readOnly, owns, steps }) => ({
      type: resource,
      owns,
      readOnly,
      steps: await steps(settings, tools, finalizerOf(controller)),
    }));
    return createActivities({
      ...tools,
      temporal,
      clusterUid,
      kinds: await Promise.all(kinds),
      suspendSignals: settings.suspendSignals,
      release,
    });
  }

  async function codeOf(controller: Controller): Promise<Code> {
    const release = await releaseOf(controller, settings);
    return {
      identity: workerIdentity(release),
      activities: await activitiesOf(controller, release),
      workflowBundle: await bundleOf(controller),
    };
  }

  function create(controller: Controller, code: Code, connection: NativeConnection): Promise<Worker> {
    return Worker.create({
      connection,
      namespace: temporal.config.namespace,
      taskQueue: taskQueue(clusterName, controller.name),
      ...code,
      dataConverter: { payloadCodecs: temporal.config.codecs },
      sinks: { ...sinksFor(controller), ...caches.get(controller)?.sinks },
      // A history that this code cannot replay fails its run, and the workflow's retry policy starts a fresh one.
      workflowFailureErrorTypes: { '*': ['Error'] },
      maxConcurrentActivityTaskExecutions: settings.concurrency,
      // A task's timeout runs from when it is taken, so a starved worker that takes many finishes none in time.
      maxConcurrentWorkflowTaskExecutions: 8,
      // A waiting poll holds a slot, so these leave some for tasks. Two of them wait for workflows that are not cached.
      workflowTaskPollerBehavior: { type: 'simple-maximum', maximum: 5 },
      nonStickyToStickyPollRatio: 0.4,
      maxCachedWorkflows: MAX_CACHED_RUNS,
      // A cancellation reaches a step with the reply to its next heartbeat.
      maxHeartbeatThrottleInterval: '1s',
      // How long a dead worker keeps its workflows from the others.
      stickyQueueScheduleToStartTimeout: '2s',
      shutdownGraceTime: settings.shutdownGrace,
    });
  }

  readiness.starting('worker');
  const prepared = await Promise.all(controllers.map(async (each) => [each, await codeOf(each)] as const));
  const stopTracing = await startTracing();
  const link = await persist(() => connect(installation).catch(report), signal);
  const workers = await Promise.all(
    prepared.map(([each, code]) => persist(() => create(each, code, link.connection).catch(report), signal)),
  );
  readiness.ok('worker');

  await Promise.all([
    ...workers.map((worker) => worker.runUntil(aborted(signal))),
    ...[...caches.values()].map((cache) => cache.repair()),
    followRotation(installation, link, workers),
  ]);
  await Promise.all([link.connection.close(), stopTracing()]);

  function report(error: unknown): never {
    readiness.failing('worker', messageOf(error));
    throw error;
  }
}
