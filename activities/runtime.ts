/** Turns a controller's steps into activities, and adds those that the lifecycle loop itself needs. */
import { Context } from '@temporalio/activity';
import { unstoredIntent } from '../clients/temporal/history.ts';
import type { KubeObject } from '../domain/kubernetes.ts';
import type { Conclusion, Report, Seen, StepCall, StepReply } from '../domain/lifecycle.ts';
import { conclusionOf, PROGRESSING, SUSPENDED } from '../domain/report.ts';
import { isSuspended, stillApplies, suspensionPatch, type PendingIntent } from '../domain/suspension.ts';
import { read, seenOf, subjectOf, supervise, virtualObject, type Attempt, type Host } from './attempt.ts';
import { recordEvent } from './events.ts';
import { publish, writeStatus } from './publish.ts';
import type { Step } from './step.ts';

export interface LifecycleActivities {
  storeSuspension(call: StepCall): Promise<void>;
  /** For a virtual resource, whose suspension is stored nowhere but in history. */
  recallSuspension(call: StepCall): Promise<PendingIntent | undefined>;
  /** Does nothing but put the pass of a suspended virtual resource on record. */
  staySuspended(call: StepCall): Promise<StepReply<never>>;
  reportFailure(call: StepCall, report: Report): Promise<Seen | undefined>;
}

/** Unwinds a step whose resource turns out to be gone, recreated or suspended. */
class Halt extends Error {
  constructor(readonly reply: StepReply<never>) {
    super(reply.type);
  }
}

export function createActivities(host: Host): object {
  const own: LifecycleActivities = {
    storeSuspension: (call) => supervise(host, call, storeSuspension),
    recallSuspension: (call) => supervise(host, call, pendingIntent),
    staySuspended: ({ target }) =>
      Promise.resolve({ type: 'suspended', seen: seenOf(virtualObject(target)), value: SUSPENDED }),
    reportFailure: (call, report) =>
      supervise(host, call, async (attempt) => {
        const resource = await read(attempt);
        if (resource) await publish(subjectOf(attempt, resource), report);
        return resource && seenOf(resource);
      }),
  };
  // Kinds may name steps alike, so the workflow's kind picks between them.
  const wrapped = host.kinds
    .flatMap(({ steps }) => Object.keys(steps))
    .map((name) => [
      name,
      (call: StepCall, ...args: never[]) => supervise(host, call, (attempt) => runStep(attempt, name, args)),
    ]);
  return { ...(Object.fromEntries(wrapped) as object), ...own };
}

async function admit(attempt: Attempt, uid: string | undefined): Promise<KubeObject> {
  const live = await read(attempt);
  if (!live) throw new Halt({ type: 'gone' });
  if (uid !== undefined && uid !== live.metadata.uid) throw new Halt({ type: 'recreated' });
  if (!isSuspended(live)) return live;
  await publish(subjectOf(attempt, live), SUSPENDED);
  throw new Halt({ type: 'suspended', seen: seenOf(live), value: SUSPENDED });
}

async function runStep(attempt: Attempt, name: string, args: never[]): Promise<StepReply<unknown>> {
  const body = attempt.steps[name];
  if (!body) throw new Error(`${attempt.type.kind} has no step ${name}`);
  try {
    const step = createStep(attempt, await admit(attempt, attempt.call.uid));
    const value = await body(step, ...args);
    return { type: 'done', seen: seenOf(step.resource), value };
  } catch (error) {
    if (error instanceof Halt) return error.reply;
    throw error;
  }
}

function createStep(attempt: Attempt, admitted: KubeObject): Step<KubeObject> {
  const { call, kube, signal, log } = attempt;
  let resource = admitted;
  return {
    kube,
    signal,
    log,
    get resource(): KubeObject {
      return resource;
    },
    async reread(): Promise<void> {
      resource = await admit(attempt, resource.metadata.uid);
    },
    async record(status): Promise<void> {
      const subject = subjectOf(attempt, resource);
      // A failing resource stays Stalled while it is retried.
      const report = subject.previous?.state === 'Stuck' ? subject.previous : PROGRESSING;
      resource = (await writeStatus(subject, report, status)) ?? resource;
    },
    async conclude(outcome, status): Promise<Conclusion> {
      const subject = subjectOf(attempt, resource);
      const { generation } = seenOf(resource);
      const conclusion = conclusionOf(outcome, generation, subject.previous, call.passStartedAt);
      await publish(subject, conclusion, status);
      return conclusion;
    },
    gone(): never {
      throw new Halt({ type: 'gone' });
    },
    async event(type, reason, message, about = { type: attempt.type, ...resource }): Promise<void> {
      if (!about.type.virtual) await recordEvent(attempt, about, { type, reason, message });
    },
    wake: (type, key) => attempt.wake(type, key),
  };
}

function pendingIntent({ signal, suspendSignals }: Attempt): Promise<PendingIntent | undefined> {
  const { client, info } = Context.current();
  const { workflowId = '', runId = '' } = info.workflowExecution ?? {};
  return client.withAbortSignal(signal, () => unstoredIntent(client, { workflowId, runId }, suspendSignals));
}

async function storeSuspension(attempt: Attempt): Promise<void> {
  const pending = await pendingIntent(attempt);
  const resource = pending && (await read(attempt));
  if (!resource || !stillApplies(pending, resource, attempt.call.reported?.uid)) return;
  const metadata = {
    resourceVersion: resource.metadata.resourceVersion,
    ...suspensionPatch(pending.intent, new Date()),
  };
  await attempt.kube.patch(attempt.type, resource.metadata, { metadata });
}
