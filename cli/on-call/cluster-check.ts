/** Several clusters can share a Temporal namespace. These checks keep a command to the kubeconfig's cluster. */
import { chosenBy } from '../../clients/kubernetes/config.ts';
import { hasCode } from '../../clients/kubernetes/transport.ts';
import { seenUids } from '../../clients/temporal/history.ts';
import { maySignalUnchecked } from '../../domain/cluster-check.ts';
import { messageOf, UsageError } from '../../domain/errors.ts';
import type { Signal } from '../../domain/lifecycle.ts';
import { remark, shellLine } from './output.ts';
import type { Entry, Session } from './session.ts';

/** How many resources are compared to identify a cluster whose kube-system namespace cannot be read. */
const MAX_COMPARED = 3;

/** A command that reads Temporal and Kubernetes must find the same cluster in both. */
export function assertSameCluster(clusterUid: string, workflows: { clusterUid: string }[]): void {
  if (workflows.every((each) => each.clusterUid === clusterUid)) return;
  throw new UsageError(
    'Temporal’s workflows belong to another cluster than the kubeconfig’s: check --context and --cluster-name',
  );
}

/** A matching uid proves that the cluster is the same. A mismatch proves nothing: the resource may have been recreated. */
async function uidIsInHistory(session: Session, entry: Entry): Promise<boolean> {
  const [live, uids] = await Promise.all([
    session.briefly((kube) => kube.getMetadata(entry.type, entry)),
    session.temporal.call((client) => seenUids(client, entry)),
  ]);
  return !!live && uids.includes(live.metadata.uid);
}

async function identify(session: Session, workflows: Entry[]): Promise<string> {
  try {
    return await session.clusterUid();
  } catch (error) {
    if (!hasCode(error, 403)) throw error;
    // People who may edit a resource often may not read kube-system.
    for (const entry of workflows.filter(({ type }) => type.apiVersion).slice(0, MAX_COMPARED))
      if (await uidIsInHistory(session, entry).catch(() => false)) return entry.clusterUid;
    throw new Error('you may not get the namespace kube-system', { cause: error });
  }
}

/** Throws if a workflow belongs to another cluster. If that cannot be determined, returns the reason. */
export async function checkCluster(session: Session, workflows: Entry[]): Promise<string | undefined> {
  const [uid] = await Promise.allSettled([identify(session, workflows)]);
  if (uid.status === 'rejected') return `the kubeconfig’s cluster is not known (${messageOf(uid.reason)})`;
  assertSameCluster(uid.value, workflows);
  return undefined;
}

/** A command that sends the signal without the check, for someone who is sure of the workflow. */
export function temporalCommand(signal: Signal, { workflowId }: Entry): string {
  return shellLine(['temporal', 'workflow', 'signal', '--name', signal, '-w', workflowId]);
}

/** The check for a command that only sends a signal, and writes nothing to Kubernetes. */
export async function assertMaySignal(session: Session, signal: Signal, workflows: Entry[]): Promise<void> {
  const chosen = chosenBy(session.settings);
  // A kubeconfig that was named and cannot be read is a usage error, as for any command.
  if (chosen === 'setting') await session.kube();
  const doubt = chosen !== 'nothing' && (await checkCluster(session, workflows));
  if (!doubt) return;
  if (maySignalUnchecked(signal, chosen)) {
    remark(`Warning: going by --cluster-name alone, since ${doubt}`);
    return;
  }
  const [first] = workflows;
  const way =
    first && workflows.length === 1
      ? `If the workflow is the one that you mean, run: ${temporalCommand(signal, first)}`
      : 'To go by --cluster-name alone, leave out --kubeconfig and --context';
  throw new Error(`sent no ${signal}, which could reach another cluster: ${doubt}. ${way}`);
}
