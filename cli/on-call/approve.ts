/** `pawl approve`. It writes the approval to Kubernetes itself, so that RBAC decides who may give one. */
import { readTimeline } from '../../clients/temporal/history.ts';
import { approvalPatch } from '../../domain/approval.ts';
import { AWAITS_APPROVAL } from '../../domain/report.ts';
import { oneLine } from '../../domain/text.ts';
import { checkCluster } from './cluster-check.ts';
import { print } from './output.ts';
import { title } from './resources.ts';
import type { Call } from './session.ts';
import { withGroup } from './suspend.ts';

export async function approve({ session, args, gate: meant }: Call<{ gate?: string }>): Promise<void> {
  const entry = await session.running(await session.resource(args));
  const { passes } = await session.temporal.call((client) => readTimeline(client, entry, 3));
  const { gate, reason = '' } = passes.findLast(({ reason }) => reason !== undefined) ?? {};
  if (!gate) throw new Error(`${title(entry)} awaits no approval. It is ${entry.state}: ${entry.reason}`);
  if (meant !== undefined && meant !== gate)
    throw new Error(`${title(entry)} is now at the gate ${gate}, so nothing was approved. ${entry.reason}`);

  // A gate's id holds its resource's uid, so an approval that reached another cluster would open nothing there.
  const [{ type }, by, kube] = await Promise.all([
    withGroup(session, entry),
    session.user(),
    session.kube(),
    checkCluster(session, [entry]),
  ]);
  await kube.patch(type, entry, { metadata: approvalPatch(gate, by) });
  // The watcher signals too, but may be down.
  await session.signal(entry, 'reconcile');
  print(`Approved ${title(entry)}${oneLine(reason).slice(AWAITS_APPROVAL.length)}`);
}
