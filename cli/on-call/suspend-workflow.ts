/** The workflow's part in `pawl suspend` and `pawl resume`: finding it, and telling it what was stored. */
import { unstoredIntent } from '../../clients/temporal/history.ts';
import { messageOf } from '../../domain/errors.ts';
import type { Intent } from '../../domain/suspension.ts';
import { checkCluster, temporalCommand } from './cluster-check.ts';
import { remark } from './output.ts';
import { title, type Resource } from './resources.ts';
import type { Entry, Session } from './session.ts';

/** A Temporal that hangs must not hold up a suspension for long. A resume can wait for the check of its cluster. */
const SUSPEND_LOOKUP_MS = 2_000;

export type Found =
  /** It runs, and is of the kubeconfig's cluster. */
  | { type: 'ours'; entry: Entry }
  /** It runs, and may be another cluster's. */
  | { type: 'unchecked'; entry: Entry; why: string }
  /** It was terminated or has failed, so its resource is likely to exist. */
  | { type: 'stopped' }
  /** `others` says whether the controller has workflows of other resources. */
  | { type: 'none'; others: boolean }
  | { type: 'unreachable'; why: string };

/** Throws if Temporal shows that `--cluster-name` is another cluster's than the kubeconfig's. */
export async function findWorkflow(session: Session, intent: Intent, resource: Resource): Promise<Found> {
  const timeoutMs = intent === 'suspend' ? SUSPEND_LOOKUP_MS : undefined;
  const [lookup] = await Promise.allSettled([session.find(resource, timeoutMs)]);
  if (lookup.status === 'rejected') return { type: 'unreachable', why: messageOf(lookup.reason) };
  const { entry, description } = lookup.value ?? {};
  if (entry && description?.status.name === 'RUNNING') {
    const why = await checkCluster(session, [entry]);
    return why ? { type: 'unchecked', entry, why } : { type: 'ours', entry };
  }
  // A run that has ended may be of an earlier cluster with this name, so the check goes by one that runs.
  const sample = await session.sample(resource.controller).catch(() => []);
  if (sample.length > 0) await checkCluster(session, sample);
  return entry && entry.state !== 'Gone' ? { type: 'stopped' } : { type: 'none', others: sample.length > 0 };
}

/** The last request that the workflow has taken and not stored in Kubernetes. */
export async function heldIntent(session: Session, { workflowId }: Entry): Promise<Intent | undefined> {
  // With no run id this reads the newest run, so it follows a rollover.
  return (await session.temporal.call((client) => unstoredIntent(client, { workflowId, runId: '' })))?.intent;
}

/**
 * `retry` makes the workflow read what was stored now, even with the watcher down. The intent itself is sent only
 * to overrule an earlier signal that still waits: left in a queue, it could later undo a newer suspension.
 * It throws if the workflow is known to hold a suspension that a resume has not ended.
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
