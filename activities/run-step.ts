/** Runs one step: reads its resource, checks that it may run, and gives it its `Step`. */
import { throughDoor } from '../clients/door.ts';
import { approvedGate } from '../clients/kubernetes/approvals.ts';
import { listSuspensions } from '../clients/kubernetes/suspensions.ts';
import { noteResource, noteValues } from '../clients/secrets.ts';
import { gateId } from '../domain/approval.ts';
import { concealed } from '../domain/errors.ts';
import { Secrets, type KubeObject } from '../domain/kubernetes.ts';
import type { Conclusion, StepReply } from '../domain/lifecycle.ts';
import { OWNER_LABEL } from '../domain/owned.ts';
import { AWAITS_APPROVAL, conclusionOf, PROGRESSING } from '../domain/report.ts';
import { validated } from '../domain/resource.ts';
import { suspensionIn } from '../domain/suspension.ts';
import type { Suspension } from '../domain/suspension-kind.ts';
import { read, seenOf, subjectOf, type Attempt } from './attempt.ts';
import { recordEvent } from './events.ts';
import { OwnedObjects } from './owned.ts';
import { publish, writeStatus } from './publish.ts';
import type { Step } from './step.ts';

/** Unwinds a step whose resource turns out to be gone, recreated or suspended. */
class EarlyReply extends Error {
  constructor(readonly reply: StepReply<never>) {
    super(reply.type);
  }
}

interface Admitted {
  resource: KubeObject;
  suspensions: Suspension[];
}

async function admit(attempt: Attempt, uid: string | undefined): Promise<Admitted> {
  const { kube, type, call } = attempt;
  const reads = [
    read(attempt),
    type.virtual && call.undoing ? Promise.resolve([]) : listSuspensions(kube),
  ] as const;
  await Promise.allSettled(reads);
  const live = await reads[0];
  if (!live) throw new EarlyReply({ type: 'gone' });
  if (uid !== undefined && uid !== live.metadata.uid) throw new EarlyReply({ type: 'recreated' });
  noteResource(live);
  const suspensions = await reads[1];
  const suspended = suspensionIn(type, live, suspensions, Date.now());
  if (attempt.planning?.asIfResumed) return { resource: validated(type, live), suspensions: [] };
  if (!suspended) return { resource: validated(type, live), suspensions };
  await publish(subjectOf(attempt, live), suspended);
  throw new EarlyReply({ type: 'suspended', seen: seenOf(live), value: suspended, stored: true });
}

/** Reading them has their values masked, even in a step that never looks at them. */
async function readOwnedSecrets(
  { kube, owns }: Attempt,
  { metadata: { namespace, uid } }: KubeObject,
): Promise<void> {
  if (owns.some(({ apiVersion, kind }) => apiVersion === Secrets.apiVersion && kind === Secrets.kind))
    await kube.list(Secrets, { namespace, labelSelector: `${OWNER_LABEL}=${uid}` });
}

export async function runStep(
  attempt: Attempt,
  body: (step: Step<KubeObject>) => Promise<unknown>,
): Promise<StepReply<unknown>> {
  try {
    const step = createStep(attempt, await admit(attempt, attempt.call.uid));
    await readOwnedSecrets(attempt, step.resource);
    const value = await body(step);
    return { type: 'done', seen: seenOf(step.resource), value };
  } catch (error) {
    if (error instanceof EarlyReply) return error.reply;
    throw error;
  }
}

function createStep(attempt: Attempt, admitted: Admitted): Step<KubeObject> {
  const { call, kube, signal, log } = attempt;
  const owned = new OwnedObjects(kube);
  let { resource, suspensions } = admitted;
  const step: Step<KubeObject> = {
    kube,
    signal,
    log,
    get resource(): KubeObject {
      return resource;
    },
    change: (description, work) => throughDoor(description, () => work(signal), { door: attempt.door }),
    // The objects come back in the order given, which is all that the tuple type says.
    apply: (objects, { prune = true } = {}) => owned.apply({ ...attempt, resource }, objects, prune) as never,
    async reread(): Promise<void> {
      ({ resource, suspensions } = await admit(attempt, resource.metadata.uid));
    },
    isSuspended: (type, object) => suspensionIn(type, object, suspensions, Date.now()) !== undefined,
    async record(status): Promise<void> {
      const subject = subjectOf(attempt, resource);
      // A failing resource stays Stalled while it is retried.
      const report = subject.previous?.state === 'Stuck' ? subject.previous : PROGRESSING;
      const written = await writeStatus(subject, report, status);
      if (written) resource = validated(attempt.type, written);
    },
    async conclude(outcome, status): Promise<Conclusion> {
      const subject = subjectOf(attempt, resource);
      const { generation } = seenOf(resource);
      const conclusion = conclusionOf(outcome, generation, subject.previous, call.passStartedAt);
      attempt.planning?.foresee(outcome.would ?? []);
      await publish(subject, conclusion, status);
      return conclusion;
    },
    async awaitApproval(gate, status): Promise<Conclusion | undefined> {
      const approved = await approvedGate(kube, attempt.type, resource);
      const id = gateId(resource, gate, approved);
      if (approved === id) return undefined;
      const reason = `${AWAITS_APPROVAL} to ${gate.action}`;
      const { progress, would } = gate;
      const details = [`Gate ${id}, at revision ${gate.revision}`];
      const outcome = {
        state: 'Waiting',
        cause: 'AwaitingApproval',
        reason,
        details,
        progress,
        would,
      } as const;
      return { ...(await step.conclude(outcome, status)), gate: id };
    },
    conceal: (value) => noteValues([value]),
    gone(): never {
      throw new EarlyReply({ type: 'gone' });
    },
    async event(type, reason, message, about = { type: attempt.type, ...resource }): Promise<void> {
      if (!about.type.virtual)
        await recordEvent(attempt, about, { type, reason, message: concealed(message) });
    },
    wake: (type, key) => attempt.wake(type, key),
  };
  return step;
}
