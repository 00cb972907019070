/** Finds the resources of a kind without Temporal. */
import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { Registry } from 'prom-client';
import type { Tools } from '../../activities/step.ts';
import { unlessAbsent } from '../../clients/kubernetes/transport.ts';
import type { Key } from '../../domain/kubernetes.ts';
import type { Settings, Values } from '../../domain/settings.ts';
import type { Reconciler } from '../../starters/reconciler.ts';
import { sharedSources } from '../../starters/watcher/sources.ts';
import { Tracker } from '../../starters/watcher/tracker.ts';

const POLL_MS = 20;

/** Only its watches know which resources of a virtual kind exist, so they are opened until each has listed once. */
async function virtualKeys(reconciler: Reconciler, tools: Tools, settings: Values<Settings>): Promise<Key[]> {
  const [unanswered, problems] = [new Set<string>(), new Set<string>()];
  const answered = (part: string): void => void unanswered.delete(part);
  const readiness = {
    starting: (part: string): void => void unanswered.add(part),
    ok: answered,
    degraded: answered,
    failing(part: string, problem: string): void {
      problems.add(problem);
      answered(part);
    },
  };
  const stop = new AbortController();
  setMaxListeners(0, stop.signal);
  const host = { ...tools, controllers: [], readiness, metrics: new Registry(), signal: stop.signal };
  const { sources, ports } = sharedSources(host, tools.watchTimeoutMs);
  const tracker = new Tracker(
    reconciler,
    host,
    { ...ports, wake: () => undefined, compare: () => undefined, anyInstalled: () => false },
    settings,
  );
  const crashed = Promise.race([...sources.values()].map((source) => source.crashed));
  try {
    tracker.start();
    while (!tracker.synced && unanswered.size > 0) await Promise.race([crashed, sleep(POLL_MS)]);
  } finally {
    stop.abort();
  }
  if (tracker.synced) return tracker.keys();
  const [problem] = problems;
  if (problem) throw new Error(problem);
  return [];
}

/** A kind that is not installed has no resources. */
export async function keysOf(
  reconciler: Reconciler,
  tools: Tools,
  settings: Values<Settings>,
  namespace: string | undefined,
): Promise<Key[]> {
  const { resource: type } = reconciler;
  if (type.virtual) return virtualKeys(reconciler, tools, settings);
  const keys: Key[] = [];
  await tools.kube
    .each(type, { namespace, labelSelector: tools.scope.selector }, ({ metadata }) =>
      keys.push({ namespace: metadata.namespace, name: metadata.name }),
    )
    .catch(unlessAbsent);
  return keys;
}
