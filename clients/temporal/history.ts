/** Reads lifecycle workflows' histories. */
import type { Client } from '@temporalio/client';
import { defaultPayloadConverter, type Payload } from '@temporalio/common';
import type { temporal } from '@temporalio/proto';
import type { PendingIntent, Seen, SignalHint, StepCall, WorkflowInput } from '../../domain/lifecycle.ts';
import { lastIntent } from '../../domain/suspension.ts';
import { fromMarkdown, oneLine } from '../../domain/text.ts';
import { buildTimeline, type Happening, type PassRecord, type Timeline } from '../../domain/timeline.ts';
import { writesIn, type Write } from '../../domain/writes.ts';
import { parseJson } from '../json.ts';
import { unlessNotFound } from './connection.ts';

export type HistoryEvent = temporal.api.history.v1.IHistoryEvent;

export interface Run {
  workflowId: string;
  runId: string;
}

/** A protobuf Timestamp or Duration, in milliseconds. */
export function millis(time: { seconds?: unknown; nanos?: number | null } | null | undefined): number {
  return Number(time?.seconds ?? 0) * 1000 + Math.floor((time?.nanos ?? 0) / 1e6);
}

function decode(payload: Payload | null | undefined): unknown {
  return payload ? defaultPayloadConverter.fromPayload(payload) : undefined;
}

/** What a step that did not complete has left in history. */
function detailsOf(event: HistoryEvent): Payload[] {
  const { failure } =
    event.activityTaskFailedEventAttributes ?? event.activityTaskTimedOutEventAttributes ?? {};
  const details =
    event.activityTaskCanceledEventAttributes?.details ??
    failure?.applicationFailureInfo?.details ??
    failure?.timeoutFailureInfo?.lastHeartbeatDetails;
  return details?.payloads ?? [];
}

function someWrites(value: unknown): Write[] | undefined {
  const writes = writesIn(value);
  return writes.length > 0 ? writes : undefined;
}

/** Decodes, in place and with the client's codec, the payloads that this file reads. */
async function applyCodec({ options }: Client, event: HistoryEvent): Promise<void> {
  const [codec] = options.loadedDataConverter.payloadCodecs;
  if (!codec) return;
  const open = (payloads: (Payload | null | undefined)[] | null | undefined): Promise<unknown> =>
    Promise.all(
      (payloads ?? [])
        .flatMap((each) => each ?? [])
        .map(async (each) => Object.assign(each, ...(await codec.decode([each]))) as unknown),
    );
  await Promise.all([
    open(event.workflowExecutionStartedEventAttributes?.input?.payloads),
    open(event.activityTaskScheduledEventAttributes?.input?.payloads),
    open(event.activityTaskCompletedEventAttributes?.result?.payloads),
    // Temporal itself writes the details of a step that is cancelled before it starts.
    open(detailsOf(event)).catch(() => undefined),
    open([event.userMetadata?.summary]),
    open(event.workflowExecutionSignaledEventAttributes?.input?.payloads).catch(() => undefined),
  ]);
}

/** Anyone can send a signal, so its input may be anything. */
function hintIn(payload: Payload | undefined): { firstSentAt?: number; why?: string; by?: string } {
  const { eventAt, why, by } = Object(parseJson(Buffer.from(payload?.data ?? []).toString())) as SignalHint;
  const text = (value: unknown): string | undefined =>
    typeof value === 'string' ? oneLine(value) : undefined;
  return { firstSentAt: typeof eventAt === 'number' ? eventAt : undefined, why: text(why), by: text(by) };
}

function inputOf(first: HistoryEvent | undefined): Partial<WorkflowInput> {
  return Object(decode(first?.workflowExecutionStartedEventAttributes?.input?.payloads?.[0])) as object;
}

function toHappening(event: HistoryEvent, runId: string, repeated: boolean): Happening | undefined {
  const at = millis(event.eventTime);
  const stepId = (eventId: unknown): string => `${runId}/${String(eventId)}`;
  const {
    workflowExecutionStartedEventAttributes: run,
    workflowExecutionSignaledEventAttributes: signal,
    workflowExecutionCancelRequestedEventAttributes: cancel,
    timerStartedEventAttributes: timer,
    activityTaskScheduledEventAttributes: scheduled,
    activityTaskStartedEventAttributes: started,
    activityTaskCompletedEventAttributes: completed,
    activityTaskCanceledEventAttributes: cancelled,
  } = event;
  const failed = event.activityTaskFailedEventAttributes ?? event.activityTaskTimedOutEventAttributes;

  if (run) {
    const cause = (run.attempt ?? 1) > 1 ? 'takeover' : run.continuedExecutionRunId ? 'continue' : 'start';
    const { carried, replaces } = inputOf(event);
    return {
      at,
      type: 'run',
      cause,
      inheritsIntent: cause === 'takeover' || !!replaces || !!carried?.unstoredIntent,
      suspendedAt: carried?.suspensionStored ? undefined : carried?.suspended,
    };
  }
  if (signal) {
    const [name, from] = [oneLine(signal.signalName ?? ''), oneLine(signal.identity ?? '')];
    return { at, type: 'signal', name, from, ...hintIn(signal.input?.payloads?.[0]), repeated };
  }
  if (cancel) return { at, type: 'cancel', from: oneLine(cancel.identity ?? '') };
  if (timer) return { at, type: 'timer', firesAt: at + millis(timer.startToFireTimeout) };
  if (event.timerFiredEventAttributes) return { at, type: 'timerFired' };
  if (scheduled) {
    const [call, argument] = (scheduled.input?.payloads ?? []).map(decode);
    const name = scheduled.activityType?.name ?? '';
    const given = decode(event.userMetadata?.summary) as string | undefined;
    const summary = oneLine(fromMarkdown(given ?? name));
    return { at, type: 'step', id: stepId(event.eventId), name, summary, call: call as StepCall, argument };
  }
  if (started)
    return { at, type: 'stepStarted', id: stepId(started.scheduledEventId), attempt: started.attempt ?? 1 };

  const id = stepId((completed ?? failed ?? cancelled)?.scheduledEventId);
  const result = decode(completed?.result?.payloads?.[0]);
  const writes = someWrites((Object(result) as { writes?: unknown }).writes ?? decode(detailsOf(event)[0]));
  const ended = { at, type: 'stepEnded', id, writes } as const;
  if (completed) return { ...ended, outcome: 'Done', result };
  const timedOut = !!event.activityTaskTimedOutEventAttributes;
  if (failed) return { ...ended, outcome: 'Failed', error: oneLine(failed.failure?.message ?? ''), timedOut };
  return cancelled ? { ...ended, outcome: 'Cancelled' } : undefined;
}

interface RunHistory {
  happenings: Happening[];
  previous?: Run;
}

/** A run that Temporal no longer keeps has no events. */
export async function eventsOf({ workflow }: Client, { workflowId, runId }: Run): Promise<HistoryEvent[]> {
  return (await workflow.getHandle(workflowId, runId).fetchHistory().catch(unlessNotFound))?.events ?? [];
}

export async function readRun(client: Client, run: Run): Promise<RunHistory> {
  const events = await eventsOf(client, run);
  await Promise.all(events.map((event) => applyCodec(client, event)));
  const previousId =
    events[0]?.workflowExecutionStartedEventAttributes?.continuedExecutionRunId ||
    inputOf(events[0]).replaces;
  let inReset = false;
  const happenings = events.flatMap((event) => {
    // A reset fails a workflow task, writes the signals that it cut off again, and schedules the next task.
    if (event.workflowTaskFailedEventAttributes?.newRunId) inReset = true;
    if (event.workflowTaskScheduledEventAttributes) inReset = false;
    return toHappening(event, run.runId, inReset) ?? [];
  });
  return { happenings, previous: previousId ? { workflowId: run.workflowId, runId: previousId } : undefined };
}

/** The passes of one workflow's `runs`, which are given oldest first. */
export async function readPasses(client: Client, runs: Run[]): Promise<PassRecord[]> {
  const happenings: Happening[] = [];
  for (const run of runs) happenings.push(...(await readRun(client, run)).happenings);
  return buildTimeline(happenings).passes;
}

/** The last `passes` passes, going back through earlier runs for as long as Temporal has kept them. */
export async function readTimeline(client: Client, run: Run, passes: number): Promise<Timeline> {
  let { happenings, previous } = await readRun(client, run);
  // One extra pass is read, because the trigger of a run's first pass is at the end of the previous run.
  while (previous && buildTimeline(happenings).passes.length <= passes) {
    const earlier = await readRun(client, previous);
    happenings = [...earlier.happenings, ...happenings];
    previous = earlier.previous;
  }
  const timeline = buildTimeline(happenings);
  return { ...timeline, passes: timeline.passes.slice(-passes) };
}

/**
 * The last `suspend`, `resume` or cancellation that a workflow received and has not stored. It is read from history,
 * which has the time of sending, and which keeps a signal even if the run then fails to replay under new code.
 * Without `bySignal`, only a suspension that is already in force counts.
 */
export async function unstoredIntent(
  client: Client,
  run: Run,
  bySignal = true,
): Promise<PendingIntent | undefined> {
  const { happenings, previous } = await readRun(client, run);
  const verdict = lastIntent(
    happenings.filter(({ type }) => bySignal || (type !== 'signal' && type !== 'cancel')),
  );
  if (verdict === 'inherited') return previous && unstoredIntent(client, previous, bySignal);
  return verdict === 'none' ? undefined : verdict;
}

/** The uids of the resource as this run's steps saw it. */
export async function seenUids(client: Client, run: Run): Promise<string[]> {
  return (await readRun(client, run)).happenings.flatMap((event) => {
    if (event.type === 'step') return event.call.reported?.uid ?? [];
    if (event.type !== 'stepEnded') return [];
    // A step's result has the uid under `seen`. The activity that reports a failure returns the uid at the top level.
    const result = Object(event.result) as { seen?: Seen } & Partial<Seen>;
    return result.seen?.uid ?? result.uid ?? [];
  });
}
