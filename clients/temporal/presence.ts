/**
 * Watchers announce themselves by polling a task queue that never has a task, and Temporal lists who has polled it.
 * That costs no billable action, needs no visibility store, and leaves nothing to clean up.
 */
import { setTimeout as sleep } from 'node:timers/promises';
import proto from '@temporalio/proto';
import { taskQueue } from '../../domain/identity.ts';
import {
  fromIdentity,
  GONE_MS,
  toIdentity,
  type Announcement,
  type Sighting,
} from '../../domain/presence.ts';
import type { Temporal } from './connection.ts';
import { pollersOf } from './workers.ts';

/** Temporal logs a warning for a poll with a deadline under 10 s. */
const POLL_TIMEOUT_MS = 60_000;
/** Long enough for a live watcher to announce itself three times. */
const LISTEN_MS = 7_000;
const LISTEN_EVERY_MS = 500;

/** A sticky queue has one partition. A normal queue has several, and lists only the first partition's pollers. */
function queueOf(clusterName: string): { name: string; kind: number } {
  const kind = proto.temporal.api.enums.v1.TaskQueueKind.TASK_QUEUE_KIND_STICKY;
  return { name: `${taskQueue(clusterName, '')}/watchers`, kind };
}

/** Polls until `signal` aborts or the connection breaks. Temporal records the time at which the poll arrives. */
export async function announce(
  temporal: Temporal,
  clusterName: string,
  announcement: Announcement,
  signal: AbortSignal,
): Promise<void> {
  const { namespace } = temporal.config;
  const request = { namespace, taskQueue: queueOf(clusterName), identity: toIdentity(announcement) };
  await temporal.call(
    (client) => client.withAbortSignal(signal, () => client.workflowService.pollWorkflowTaskQueue(request)),
    POLL_TIMEOUT_MS,
  );
}

/** The latest announcement of each watcher that ran in the last few minutes, even if it has since died. */
export async function listWatchers(temporal: Temporal, clusterName: string): Promise<Sighting[]> {
  const sightings = (await pollersOf(temporal, queueOf(clusterName))).flatMap(({ identity, at }) => {
    const announcement = fromIdentity(identity);
    return announcement ? [{ ...announcement, at }] : [];
  });
  return [...new Map(sightings.sort((a, b) => a.at - b.at).map((each) => [each.id, each])).values()];
}

/** The watchers that announce themselves again within a few seconds. This never compares two machines' clocks. */
export async function liveWatchers(temporal: Temporal, clusterName: string): Promise<Sighting[]> {
  const listed = await listWatchers(temporal, clusterName);
  const newest = Math.max(...listed.map(({ at }) => at));
  const recent = listed.filter(({ at }) => newest - at < GONE_MS);
  const deadline = performance.now() + LISTEN_MS;
  let live: Sighting[] = [];
  const isCurrent = ({ id }: Sighting): boolean => live.some((each) => each.id === id && !each.behind);
  while (!recent.every(isCurrent) && performance.now() < deadline) {
    await sleep(LISTEN_EVERY_MS);
    live = (await listWatchers(temporal, clusterName)).filter(
      ({ id, at }) => at > (listed.find((each) => each.id === id)?.at ?? 0),
    );
  }
  return live;
}
