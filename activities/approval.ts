/** Stores the `approve` signal in Kubernetes. */
import { Context } from '@temporalio/activity';
import { readRun } from '../clients/temporal/history.ts';
import { approvalPatch, lastApprover } from '../domain/approval.ts';
import { read, type Attempt } from './attempt.ts';

export async function storeApproval(attempt: Attempt, gate: string): Promise<void> {
  const { kube, type, log, signal, suspendSignals } = attempt;
  const resource = suspendSignals ? await read(attempt) : undefined;
  if (!resource) return;
  const { client, info } = Context.current();
  const { workflowId = '', runId = '' } = info.workflowExecution ?? {};
  const { happenings } = await client.withAbortSignal(signal, () => readRun(client, { workflowId, runId }));
  const by = lastApprover(happenings) || 'a signal';
  const { uid } = resource.metadata;
  await kube.patch(type, resource.metadata, { metadata: { uid, ...approvalPatch(gate, by) } });
  log.info({ by }, 'approved');
}
