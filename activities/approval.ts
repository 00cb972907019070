/** Stores the `approve` signal in Kubernetes. */
import { Context } from '@temporalio/activity';
import { writeApproval } from '../clients/kubernetes/approvals.ts';
import { readRun } from '../clients/temporal/history.ts';
import { lastApprover } from '../domain/approval.ts';
import { read, runOf, type Attempt } from './attempt.ts';

export async function storeApproval(attempt: Attempt, gate: string): Promise<void> {
  const { kube, type, log, signal, suspendSignals } = attempt;
  const resource = suspendSignals ? await read(attempt) : undefined;
  if (!resource) return;
  const { client, info } = Context.current();
  const { happenings } = await client.withAbortSignal(signal, () => readRun(client, runOf(info)));
  const by = lastApprover(happenings) || 'a signal';
  await writeApproval(kube, type, resource.metadata, { gate, by });
  log.info({ by }, 'approved');
}
