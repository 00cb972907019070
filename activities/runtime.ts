/** Turns a controller's steps into activities, and adds those that the lifecycle loop itself needs. */
import { activityInfo } from '@temporalio/activity';
import { keepingSecrets } from '../clients/secrets.ts';
import { UsageError } from '../domain/errors.ts';
import type { PendingIntent, Report, Seen, StepCall, StepReply } from '../domain/lifecycle.ts';
import { writesIn } from '../domain/writes.ts';
import { storeApproval } from './approval.ts';
import { read, seenOf, subjectOf, supervise, type Attempt, type Host } from './attempt.ts';
import { publish } from './publish.ts';
import { runStep } from './run-step.ts';
import { recallVirtual, storeAnnotation, storeVirtual } from './suspension.ts';

export interface LifecycleActivities {
  storeSuspension(call: StepCall): Promise<void>;
  /** For a virtual resource, in place of `storeSuspension`. */
  recallSuspension(call: StepCall): Promise<PendingIntent | undefined>;
  /** Ends the pass if the virtual resource is still suspended. With `unstored`, it first creates the Suspension. */
  staySuspended(call: StepCall, unstored?: PendingIntent): Promise<StepReply<unknown>>;
  storeApproval(call: StepCall, gate: string): Promise<void>;
  reportFailure(call: StepCall, report: Report): Promise<Seen | undefined>;
}

export function createActivities(host: Host): object {
  const own: LifecycleActivities = {
    storeSuspension: (call) => supervise(host, call, storeAnnotation),
    recallSuspension: (call) => supervise(host, call, recallVirtual),
    staySuspended: (call, unstored) =>
      supervise(host, call, async (attempt) => {
        if (unstored) await storeVirtual(attempt, unstored);
        return { ...(await runStep(attempt, () => Promise.resolve())), release: host.release };
      }),
    storeApproval: (call, gate) => supervise(host, call, (attempt) => storeApproval(attempt, gate)),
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
    async (call: StepCall, ...args: never[]) => {
      function run(attempt: Attempt): Promise<StepReply<unknown>> {
        const body = attempt.steps[name];
        if (!body) throw new Error(`${attempt.type.kind} has no step ${name}`);
        return runStep(attempt, (step) => body(step, ...args));
      }
      const writes = writesIn(activityInfo().heartbeatDetails);
      const reply = await keepingSecrets(() =>
        supervise(host, call, run, { suspendable: !call.undoing, writes }),
      );
      return { ...reply, release: host.release, ...(writes.length > 0 && { writes }) };
    },
  ]);
  return { ...(Object.fromEntries(wrapped) as object), ...own };
}
