/** One attempt at an activity: what it is given, and how it reads its resource. */
import { CancelledFailure, Context, type Info } from '@temporalio/activity';
import { withDeadline } from '../clients/async.ts';
import { recordingWrites, type Door } from '../clients/door.ts';
import type { Kube } from '../clients/kubernetes/client.ts';
import { unlessAbsent } from '../clients/kubernetes/transport.ts';
import type { Temporal } from '../clients/temporal/connection.ts';
import { confirmAttempt } from '../clients/temporal/heartbeat.ts';
import { unstoredIntent, type Run } from '../clients/temporal/history.ts';
import { traceStep } from '../clients/tracing.ts';
import { messageOf } from '../domain/errors.ts';
import { resourceText } from '../domain/identity.ts';
import type { Key, KubeObject, ResourceType } from '../domain/kubernetes.ts';
import {
  sameScope,
  type Foreseen,
  type PendingIntent,
  type Scope,
  type Seen,
  type StepCall,
} from '../domain/lifecycle.ts';
import { changeText, MAX_WRITES, writeOf, type Change, type Write } from '../domain/writes.ts';
import { failureOf } from './failure.ts';
import { Fence } from './fence.ts';
import type { Subject } from './publish.ts';
import type { AnySteps, Tools } from './step.ts';

/** Heartbeats carry cancellation, and show within seconds that a worker has died. */
const HEARTBEAT_MS = 1_000;
/** An attempt that was queued this long may start before the workflow has handled a signal that would cancel it. */
const QUEUED_MS = 1_000;

export interface HostedKind {
  type: ResourceType;
  readOnly: boolean;
  owns: ResourceType[];
  steps: AnySteps;
}

export interface Host extends Pick<Tools, 'kube' | 'log' | 'scope' | 'wake'> {
  temporal: Temporal;
  clusterUid: string;
  kinds: HostedKind[];
  suspendSignals: boolean;
  /** See `Memo.release`. */
  release?: string;
}

export type Attempt = Omit<Host, 'temporal' | 'clusterUid' | 'kinds'> &
  HostedKind & {
    call: StepCall;
    signal: AbortSignal;
    door: Door;
    /** Set under `pawl plan`. */
    planning?: { asIfResumed: boolean; foresee(would: Foreseen[]): void };
  };

const detailsOf = (writes: Write[]): Write[][] => (writes.length > 0 ? [writes] : []);

/**
 * Runs an attempt with a cluster check, heartbeats, a deadline and a fence. Of an error, only the message reaches
 * history. A `suspendable` attempt writes nothing while its workflow's history holds a `suspend` that is not yet
 * stored. Each write is added to `writes`, which heartbeats carry to the next attempt and failures carry into history.
 */
export async function supervise<R>(
  host: Host,
  call: StepCall,
  work: (attempt: Attempt) => Promise<R>,
  { suspendable = false, writes = [] }: { suspendable?: boolean; writes?: Write[] } = {},
): Promise<R> {
  const context = Context.current();
  const log = host.log.child({ resource: resourceText(call.target), step: context.info.activityType });
  const heartbeats = setInterval(() => context.heartbeat(detailsOf(writes)[0]), HEARTBEAT_MS);
  function record(change: Change): void {
    const write = writeOf(change, Date.now());
    if (writes.length < MAX_WRITES) writes.push(write);
    log.info({ write: changeText(write) }, 'changed');
  }
  try {
    if (call.target.clusterUid !== host.clusterUid) {
      throw new Error(
        'a worker of another Kubernetes cluster took this step: give each its own --cluster-name',
      );
    }
    const kind = host.kinds.find(({ type }) => type.kind === call.target.kind);
    if (!kind) throw new Error(`this worker does not know the kind ${call.target.kind}`);
    return await traceStep(call, context.info, () =>
      fenced(host, context, { suspendable, writes }, (door, signal) =>
        recordingWrites(record, () =>
          work({ ...host, ...kind, kube: host.kube.withSignal(signal, door), log, call, signal, door }),
        ),
      ),
    );
  } catch (error) {
    const { cancellationSignal } = context;
    if (writes.length > 0) context.heartbeat(writes);
    if (cancellationSignal.aborted) log.debug('step cancelled');
    if (cancellationSignal.reason instanceof CancelledFailure)
      throw new CancelledFailure(cancellationSignal.reason.message, detailsOf(writes));
    cancellationSignal.throwIfAborted();
    log.warn({ attempt: context.info.attempt, error: messageOf(error) }, 'step failed');
    throw failureOf(error, context.info.attempt, detailsOf(writes));
  } finally {
    clearInterval(heartbeats);
  }
}

export function runOf({ workflowExecution }: Info): Run {
  return { workflowId: workflowExecution?.workflowId ?? '', runId: workflowExecution?.runId ?? '' };
}

/** The last `suspend`, `resume` or cancellation that the attempt's workflow has not stored. */
export function pendingIntent(
  { signal, suspendSignals }: Pick<Attempt, 'signal' | 'suspendSignals'>,
  { client, info } = Context.current(),
): Promise<PendingIntent | undefined> {
  return client.withAbortSignal(signal, () => unstoredIntent(client, runOf(info), suspendSignals));
}

function fenced<R>(
  host: Host,
  context: Context,
  { suspendable, writes }: { suspendable: boolean; writes: Write[] },
  work: (door: Door, signal: AbortSignal) => Promise<R>,
): Promise<R> {
  const { info, cancellationSignal } = context;
  const {
    startToCloseTimeoutMs,
    heartbeatTimeoutMs = 0,
    currentAttemptScheduledTimestampMs: scheduledAt,
  } = info;
  // Temporal's clock for the attempt began before ours, but by less than one heartbeat timeout.
  const timeoutMs = startToCloseTimeoutMs - heartbeatTimeoutMs || startToCloseTimeoutMs;
  let mayHaveOvertaken = suspendable && Date.now() - scheduledAt > QUEUED_MS;

  async function confirm(signal: AbortSignal): Promise<void> {
    const [pending] = await Promise.all([
      mayHaveOvertaken ? pendingIntent({ ...host, signal }, context) : undefined,
      confirmAttempt(host.temporal, info, detailsOf(writes), signal),
    ]);
    if (pending?.intent === 'suspend') throw new Error('its workflow has been asked to suspend');
    mayHaveOvertaken = false;
  }

  return withDeadline(cancellationSignal, timeoutMs, (signal) =>
    new Fence({ scheduledAt, timeoutMs, heartbeatTimeoutMs, signal, confirm: () => confirm(signal) }).run(
      work,
    ),
  );
}

function virtualObject({ kind, name }: StepCall['target']): KubeObject {
  return { metadata: { name, uid: kind, resourceVersion: '', creationTimestamp: '' } };
}

/** A resource outside the scope of the watcher that started the workflow counts as gone. */
export async function read({
  kube,
  type,
  scope,
  call: { target },
}: Attempt): Promise<KubeObject | undefined> {
  if (type.virtual) return virtualObject(target);
  const resource = await readWithin(kube, type, target, target.scope);
  if (resource && !sameScope(scope, target.scope) && !(await readWithin(kube, type, target, scope))) {
    throw new Error('this worker’s --namespace or --selector excludes the resource: give it the watcher’s');
  }
  return resource;
}

async function readWithin(
  kube: Kube,
  type: ResourceType,
  { namespace, name }: Key,
  scope: Scope,
): Promise<KubeObject | undefined> {
  if ((scope.namespace ?? namespace) !== namespace) return undefined;
  if (!scope.selector) return kube.get(type, { namespace, name });
  const selection = { namespace, labelSelector: scope.selector, fieldSelector: `metadata.name=${name}` };
  return (await kube.list(type, selection).catch(unlessAbsent))?.[0];
}

export function seenOf({ metadata }: KubeObject): Seen {
  return { uid: metadata.uid, generation: metadata.generation ?? 0 };
}

export function subjectOf(attempt: Attempt, resource: KubeObject): Subject {
  const { reported } = attempt.call;
  return { ...attempt, resource, previous: reported?.uid === resource.metadata.uid ? reported : undefined };
}
