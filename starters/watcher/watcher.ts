import { setTimeout as sleep } from 'node:timers/promises';
import { persist, untilAborted } from '../../clients/async.ts';
import { SearchAttributes } from '../../clients/temporal/search-attributes.ts';
import { findSignal, isAtWork } from '../../clients/temporal/workflows.ts';
import { messageOf } from '../../domain/errors.ts';
import type { Settings, Values } from '../../domain/settings.ts';
import type { Installation } from '../installation.ts';
import { releaseOf, trustedVersion } from '../release.ts';
import { Dispatcher } from './dispatcher.ts';
import { Fleet } from './fleet.ts';
import { addMetrics } from './metrics.ts';
import { Notifier, type NotifySettings } from './notifier.ts';
import type { Presence } from './presence.ts';
import { Receipts } from './receipts.ts';
import { Rests } from './rests.ts';
import { sharedSources } from './sources.ts';
import { Tracker, type TrackerPorts } from './tracker.ts';

/** After waiting this long for search attributes, the watcher starts workflows without them and adds them later. */
const SEARCH_ATTRIBUTES_WAIT_MS = 3_000;
/** The least pause between sweeps is this times the number of workflows, which bounds their load on Temporal. */
const SWEEP_MS_EACH = 4;
const AUDIT_TICK_MS = 500;
/** So that one signal which Temporal keeps refusing does not end the checks for lost signals. */
const MAX_BEHIND_MS = 600_000;

export interface WatcherSettings extends Values<Settings>, NotifySettings {
  signalRate: number;
  sweepInterval: number;
  restAfter: number;
  watchTimeout: number;
}

/** Turns watch events into signals until the installation's signal aborts. It writes nothing to Kubernetes. */
export async function runWatcher(
  installation: Installation,
  settings: WatcherSettings,
  presence: Presence,
): Promise<void> {
  const { controllers, temporal, log, readiness, signal } = installation;
  // Keeps the process unready until the watches, which report their own readiness, are open.
  readiness.starting('watcher');
  const released = await Promise.all(
    controllers.map(async (each) => [each, await releaseOf(each, settings)] as const),
  );
  const dispatcher = new Dispatcher(
    settings.signalRate,
    (id, timeoutMs) => isAtWork(temporal, id, timeoutMs),
    signal,
  );
  const searchAttributes = new SearchAttributes(temporal, log);
  const receipts = new Receipts((receipt) => findSignal(temporal, receipt));
  const notifier = new Notifier(settings, installation);
  const { sources, ports } = sharedSources(installation, settings.watchTimeout);
  const watched = released.map(([controller, release]) => {
    const fleet = new Fleet(controller, installation, {
      dispatcher,
      searchAttributes,
      receipts,
      presence,
      rests: new Rests(release, settings.restAfter),
    });
    const compare = (): void => fleet.catchUp(trackers);
    const anyInstalled = (): boolean => trackers.some(({ installed }) => installed);
    const trackers: Tracker[] = controller.reconcilers.map((reconciler) => {
      const { kind } = reconciler.resource;
      const wake: TrackerPorts['wake'] = ({ namespace, name }, how) =>
        fleet.wake({ kind, namespace, name }, how);
      const version = trustedVersion(controller, reconciler, settings);
      return new Tracker(
        { ...reconciler, version },
        installation,
        { ...ports, wake, compare, anyInstalled },
        settings,
      );
    });
    return { fleet, trackers };
  });
  addMetrics(
    installation,
    dispatcher,
    [...sources.values()],
    watched.map(({ fleet }) => fleet),
  );

  async function ensureSearchAttributes(): Promise<void> {
    const part = 'search attributes';
    try {
      await searchAttributes.ensure();
      readiness.ok(part);
    } catch (error) {
      // Signals need no visibility store.
      readiness.degraded(part, messageOf(error));
      throw error;
    }
  }

  async function sweep(): Promise<void> {
    const listed = watched.reduce((sum, { fleet }) => sum + fleet.running.length, 0);
    await sleep(Math.max(settings.sweepInterval, listed * SWEEP_MS_EACH), undefined, { signal });
    await ensureSearchAttributes().catch(() => undefined);
    for (const { fleet, trackers } of watched) {
      const synced = trackers.filter((tracker) => tracker.synced);
      if (synced.length === 0) continue;
      await fleet.sweep(synced).catch((error: unknown) => {
        log.warn({ error: messageOf(error) }, 'the sweep failed and will run again');
      });
    }
    notifier.report(
      watched.map(({ fleet }) => fleet).filter(({ controller }) => presence.isOldest(controller.name)),
    );
  }

  /** Gives every resource a pass if Temporal has lost signals. It looks as often as the sweep, and after an outage. */
  async function audit(): Promise<void> {
    const tick = (): Promise<void> => sleep(AUDIT_TICK_MS, undefined, { signal });
    const dueAt = performance.now() + settings.sweepInterval;
    do await tick();
    while (!presence.behind && performance.now() < dueAt);
    const verdict = await receipts.check().catch((error: unknown) => {
      // An outage is reported by the readiness check.
      log[presence.behind ? 'debug' : 'warn']({ error: messageOf(error) }, 'cannot check for lost signals');
    });
    if (verdict === 'found') presence.behind = false;
    if (verdict !== 'lost') return;

    presence.behind = true;
    log.warn(
      'Temporal has lost signals, through a restore from a backup or its retention period: every resource gets a pass',
    );
    for (const tracker of watched.flatMap(({ trackers }) => trackers).filter(({ synced }) => synced))
      for (const key of tracker.keys()) tracker.revisit(key, 'Temporal’s loss of signals');
    const unsent = new Set(dispatcher.awaited);
    const giveUpAt = performance.now() + MAX_BEHIND_MS;
    while (dispatcher.awaited.some((id) => unsent.has(id)) && performance.now() < giveUpAt) await tick();
  }

  await Promise.race([
    persist(ensureSearchAttributes, signal),
    sleep(SEARCH_ATTRIBUTES_WAIT_MS, undefined, { signal }),
  ]);
  for (const tracker of watched.flatMap(({ trackers }) => trackers)) tracker.start();
  readiness.ok('watcher');
  await Promise.race([
    untilAborted(signal, sweep),
    untilAborted(signal, audit),
    ...[...sources.values()].map(({ crashed }) => crashed),
  ]);
}
