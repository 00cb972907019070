/** The trace of a new Cluster's pass. It joins the trace of whoever created the Cluster. */
import { createHash } from 'node:crypto';
import { propagation, ROOT_CONTEXT, trace, TraceFlags } from '@opentelemetry/api';
import { inSpan, isDeleting, recordSpan } from 'pawl';
import { idOf, PROJECT, TENANT, TRACEPARENT } from '../domain/names.ts';
import { phaseOf, type Cluster } from '../domain/resource.ts';

export interface PassSpans {
  task<T>(name: string, work: () => Promise<T>): Promise<T>;
  /** Records the pass's span, which is the parent of each task's span. */
  end(problem?: string): void;
}

export const NO_SPANS: PassSpans = { task: (_, work) => work(), end: () => undefined };

/** The ids are derived from the pass, so that its steps agree on them whichever workers run them. */
export function passSpans(cluster: Cluster, startedAt: number): PassSpans {
  if (isDeleting(cluster) || !['Pending', 'Creating'].includes(phaseOf(cluster))) return NO_SPANS;
  const { uid, namespace, labels = {}, annotations = {} } = cluster.metadata;
  const parent = propagation.extract(ROOT_CONTEXT, { traceparent: annotations[TRACEPARENT] });
  const hash = createHash('sha256').update(`${uid}/${startedAt}`).digest('hex');
  const { traceId = hash.slice(0, 32), traceFlags = TraceFlags.SAMPLED } = trace.getSpanContext(parent) ?? {};
  const ids = { traceId, spanId: hash.slice(32, 48), traceFlags };
  const attributes = {
    tenant_id: labels[TENANT],
    project_id: labels[PROJECT],
    namespace,
    cluster_id: idOf(cluster),
  };
  return {
    task: (name, work) => inSpan(name, ids, {}, work),
    end: (problem) =>
      recordSpan('Cluster Reconcile', { ids, parent, attributes, problem, startedAt, endedAt: Date.now() }),
  };
}
