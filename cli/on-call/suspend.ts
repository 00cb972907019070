/** `pawl suspend` and `pawl resume`. The annotation is what counts, so both work while Temporal is down. */
import { readClusterUid } from '../../clients/kubernetes/cluster.ts';
import { hasCode } from '../../clients/kubernetes/transport.ts';
import { unstoredIntent } from '../../clients/temporal/history.ts';
import { messageOf } from '../../domain/errors.ts';
import { suspensionPatch, type Intent } from '../../domain/suspension.ts';
import { print, remark } from './output.ts';
import { title, type Resource } from './resources.ts';
import { assertSameCluster, type Entry, type Session } from './session.ts';

/** A Temporal that hangs must not hold up a suspension for long. */
const LOOKUP_TIMEOUT_MS = 2_000;

export const WORKFLOW_ONLY =
  'It has no object to annotate, so a suspension lives in its workflow alone, and ends if that is terminated or lost.';

async function signalOnly(session: Session, intent: Intent, resource: Resource): Promise<void> {
  await session.signal((await session.describe(resource)).entry, intent);
  // A worker may have these signals switched off, so only `describe` can say that it took effect.
  print(`Sent ${intent} to ${title(resource)}`);
  if (intent === 'suspend') remark(WORKFLOW_ONLY);
}

export async function setSuspension(session: Session, intent: Intent, args: string[]): Promise<void> {
  const resource = await session.resource(args);
  if (resource.type.virtual) return signalOnly(session, intent, resource);
  const kube = await session.kube();
  const [workflow, clusterUid] = await Promise.allSettled([
    session.describe(resource, LOOKUP_TIMEOUT_MS),
    readClusterUid(kube),
  ]);
  const running = workflow.status === 'fulfilled' && workflow.value.description.status.name === 'RUNNING';
  // People who may annotate a resource may still not read kube-system, so an unknown uid is no objection.
  if (running && clusterUid.status === 'fulfilled')
    assertSameCluster(clusterUid.value, [workflow.value.entry]);

  await kube
    .patch(resource.type, resource, { metadata: suspensionPatch(intent, new Date()) })
    .catch((error: unknown) => {
      if (hasCode(error, 404)) throw new Error(`${title(resource)} does not exist: check the name and -n`);
      const other = running
        ? `; or try: temporal workflow signal --name ${intent} -w ${workflow.value.entry.workflowId}`
        : '';
      throw new Error(`cannot ${intent} ${title(resource)}: ${messageOf(error)}${other}`);
    });
  print(`${intent === 'suspend' ? 'Suspended' : 'Resumed'} ${title(resource)}`);

  try {
    if (workflow.status === 'rejected') throw workflow.reason;
    if (running) await tell(session, workflow.value.entry, intent);
  } catch (error) {
    remark(`Stored on the resource at ${kube.server}, but its workflow was not told. ${messageOf(error)}`);
  }
}

/**
 * `retry` makes the workflow read the annotation now, even with the watcher down. The intent itself is sent only
 * to overrule an earlier signal that still waits: left in a queue, it could later undo a newer annotation.
 */
async function tell(session: Session, entry: Entry, intent: Intent): Promise<void> {
  const pending = await session.temporal.call((client) => unstoredIntent(client, entry));
  await session.signal(entry, pending ? intent : 'retry');
}
