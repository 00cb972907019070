/** `pawl approve`. It writes the approval to Kubernetes itself, so that RBAC decides who may give one. */
import { writeApproval } from '../../clients/kubernetes/approvals.ts';
import { readTimeline } from '../../clients/temporal/history.ts';
import { approvalCause } from '../../domain/approval.ts';
import { AWAITS_APPROVAL } from '../../domain/report.ts';
import { oneLine } from '../../domain/text.ts';
import { assertSameCluster, checkCluster } from './cluster-check.ts';
import { print } from './output.ts';
import { title } from './resources.ts';
import type { Call } from './session.ts';
import { waitFor, type WaitFlags } from './signal.ts';
import { withGroup } from './suspend.ts';

export async function approve(call: Call<WaitFlags & { gate?: string }>): Promise<void> {
  const { session, args, gate: meant } = call;
  const entry = await session.running(await session.resource(args));
  const { passes } = await session.temporal.call((client) => readTimeline(client, entry, 3));
  const { gate, reason = '' } = passes.findLast(({ reason }) => reason !== undefined) ?? {};
  if (!gate) throw new Error(`${title(entry)} awaits no approval. It is ${entry.state}: ${entry.reason}`);
  if (meant !== undefined && meant !== gate)
    throw new Error(`${title(entry)} is now at the gate ${gate}, so nothing was approved. ${entry.reason}`);

  const [{ type }, by, kube] = await Promise.all([
    entry.type.virtual ? entry : withGroup(session, entry),
    session.user(),
    session.kube(),
    // Only a virtual resource's gate has no uid in its id, and so could be opened in the wrong cluster.
    entry.type.virtual
      ? session.clusterUid().then((uid) => assertSameCluster(uid, [entry]))
      : checkCluster(session, [entry]),
  ]);
  await writeApproval(kube, type, entry, { gate, by });
  // The watcher signals too, but may be down.
  await session.signal(entry, 'reconcile', approvalCause(by));
  print(`Approved ${title(entry)}${oneLine(reason).slice(AWAITS_APPROVAL.length)}`);
  if (call.wait ?? call.untilSettled) await waitFor(session, entry, call);
}
