/** Turns a controller's steps into activities, and adds those that the lifecycle loop itself needs. */
import { throughDoor } from '../clients/door.ts';
import { UsageError } from '../domain/errors.ts';
import type { KubeObject } from '../domain/kubernetes.ts';
import type { Conclusion, PendingIntent, Report, Seen, StepCall, StepReply } from '../domain/lifecycle.ts';
import { conclusionOf, PROGRESSING } from '../domain/report.ts';
import { read, seenOf, subjectOf, supervise, type Attempt, type Host } from './attempt.ts';
import { recordEvent } from './events.ts';
import { publish, writeStatus } from './publish.ts';
import type { Step } from './step.ts';
import { findSuspension, recallVirtual, storeAnnotation, storeVirtual } from './suspension.ts';

export interface LifecycleActivities {
  storeSuspension(call: StepCall): Promise<void>;
  /** For a virtual resource, in place of `storeSuspension`. */
  recallSuspension(call: StepCall): Promise<PendingIntent | undefined>;
  /** Ends the pass if the virtual resource is still suspended. With `unstored`, it first creates the Suspension. */
  staySuspended(call: StepCall, unstored?: PendingIntent): Promise<StepReply<unknown>>;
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
    storeSuspension: (call) => supervise(host, call, storeAnnotation),
    recallSuspension: (call) => supervise(host, call, recallVirtual),
    staySuspended: (call, unstored) =>
      supervise(host, call, async (attempt) => {
        if (unstored) await storeVirtual(attempt, unstored);
        return runStep(attempt, () => Promise.resolve());
      }),
    reportFailure: (call, report) =>
      supervise(host, call, async (attempt) => {
        const resource = await read(attempt);
        if (resource) await publish(subjectOf(attempt, resource), report);
        return resource && seenOf(resource);
      }),
  };
  const names = host.kinds.flatMap(({ steps }) => Object.keys(steps));
  const taken = names.find((name) => Object.hasOwn(own, name));
  if (taken) throw new UsageError(`Pawl has a step of its own named ${taken}: give yours another name`);
  // Kinds may name steps alike, so the workflow's kind picks between them.
  const wrapped = names.map((name) => [
    name,
    (call: StepCall, ...args: never[]) => {
      function run(attempt: Attempt): Promise<StepReply<unknown>> {
        const body = attempt.steps[name];
        if (!body) throw new Error(`${attempt.type.kind} has no step ${name}`);
        return runStep(attempt, (step) => body(step, ...args));
      }
      return supervise(host, call, run, { suspendable: !call.undoing });
    },
  ]);
  return { ...(Object.fromEntries(wrapped) as object), ...own };
}

async function admit(attempt: Attempt, uid: string | undefined): Promise<KubeObject> {
  const live = await read(attempt);
  if (!live) throw new Halt({ type: 'gone' });
  if (uid !== undefined && uid !== live.metadata.uid) throw new Halt({ type: 'recreated' });
  const suspended =
    attempt.type.virtual && attempt.call.undoing ? undefined : await findSuspension(attempt, live);
  if (!suspended) return live;
  await publish(subjectOf(attempt, live), suspended);
  throw new Halt({ type: 'suspended', seen: seenOf(live), value: suspended, stored: true });
}

async function runStep(
  attempt: Attempt,
  body: (step: Step<KubeObject>) => Promise<unknown>,
): Promise<StepReply<unknown>> {
  try {
    const step = createStep(attempt, await admit(attempt, attempt.call.uid));
    const value = await body(step);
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
    change: (description, work) => throughDoor(description, () => work(signal), attempt.door),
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
