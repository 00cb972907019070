/** The workflow's part in `pawl suspend` and `pawl resume`: finding it, and telling it what was stored. */
import { unstoredIntent } from '../../clients/temporal/history.ts';
import { messageOf } from '../../domain/errors.ts';
import type { Intent } from '../../domain/suspension.ts';
import { checkCluster, temporalCommand } from './cluster-check.ts';
import { remark } from './output.ts';
import { title, type Resource } from './resources.ts';
import type { Entry, Session } from './session.ts';

/** A suspension is urgent, so it waits only this long for Temporal. A resume waits longer, to check the cluster. */
const SUSPEND_LOOKUP_MS = 2_000;

export type Found =
  /** The workflow is running, and belongs to the kubeconfig's cluster. */
  | { type: 'ours'; entry: Entry }
  /** The workflow is running, and may belong to another cluster. */
  | { type: 'unchecked'; entry: Entry; why: string }
  /** The workflow was terminated or has failed, so its resource probably exists. */
  | { type: 'stopped' }
  /** `others` says whether the controller has workflows of other resources. */
  | { type: 'none'; others: boolean }
  | { type: 'unreachable'; why: string };

/** Throws if Temporal shows that `--cluster-name` and the kubeconfig name different clusters. */
export async function findWorkflow(session: Session, intent: Intent, resource: Resource): Promise<Found> {
  const timeoutMs = intent === 'suspend' ? SUSPEND_LOOKUP_MS : undefined;
  const [lookup] = await Promise.allSettled([session.find(resource, timeoutMs)]);
  if (lookup.status === 'rejected') return { type: 'unreachable', why: messageOf(lookup.reason) };
  const { entry, description } = lookup.value ?? {};
  if (entry && description?.status.name === 'RUNNING') {
    const why = await checkCluster(session, [entry]);
    return why ? { type: 'unchecked', entry, why } : { type: 'ours', entry };
  }
  // An ended run may belong to an earlier cluster of the same name, so check the cluster of a running workflow.
  const sample = await session.sample(resource.controller).catch(() => []);
  if (sample.length > 0) await checkCluster(session, sample);
  return entry && entry.state !== 'Gone' ? { type: 'stopped' } : { type: 'none', others: sample.length > 0 };
}

/** The last `suspend` or `resume` that the workflow has received and not yet stored in Kubernetes. */
export async function heldIntent(session: Session, { workflowId }: Entry): Promise<Intent | undefined> {
  // With no run id this reads the newest run, also after continue-as-new.
  return (await session.temporal.call((client) => unstoredIntent(client, { workflowId, runId: '' })))?.intent;
}

/**
 * Sends `retry`, so the workflow reads the stored change at once, even with the watcher down. It sends `suspend` or
 * `resume` only to override the opposite signal, since a signal that waits in a queue could undo a later change.
 * Throws if a resume leaves the workflow holding a suspension.
 */
export async function tell(session: Session, intent: Intent, found: Found, stored: string): Promise<void> {
  const untold = (why: string): void => remark(`${stored}, but its workflow was not told: ${why}`);
  if (found.type === 'unreachable') {
    const held =
      intent === 'resume' ? '. If it is still Suspended once Temporal answers, run this again' : '';
    untold(found.why + held);
    return;
  }
  if (found.type === 'none') {
    untold('it has none; check --cluster-name, and that a watcher is running');
    return;
  }
  if (found.type === 'stopped') return;

  let held: Intent | undefined;
  let why = found.type === 'unchecked' ? found.why : undefined;
  try {
    held = await heldIntent(session, found.entry);
    if (!why) {
      await session.signal(found.entry, held && held !== intent ? intent : 'retry');
      return;
    }
  } catch (error) {
    why ??= messageOf(error);
  }
  if (intent === 'suspend' || held !== 'suspend') {
    untold(why);
    return;
  }
  throw new Error(
    `${title(found.entry)} is not resumed: its workflow holds a suspension that is not stored, and ${why}. ` +
      `If the workflow is the one that you mean, run: ${temporalCommand(intent, found.entry)}`,
  );
}
