/** The one place that writes a resource's status, and the Event for how a pass ended. */
import type { KubeObject, ResourceType } from '../domain/kubernetes.ts';
import type { Report, Reported } from '../domain/lifecycle.ts';
import { commonStatus, sameReport, type CommonStatus } from '../domain/report.ts';
import { statusPatch } from '../domain/status-patch.ts';
import { recordEvent } from './events.ts';
import type { Tools } from './step.ts';

export interface Subject extends Pick<Tools, 'kube' | 'signal' | 'log'> {
  type: ResourceType;
  /** Nothing is written: the resource is someone else's, or has no object. */
  readOnly: boolean;
  resource: KubeObject & { status?: CommonStatus };
  /** What was last published about this resource, if the workflow remembers. */
  previous?: Reported;
}

/** Writes `fields` and the conditions for `report`, if that changes anything. Returns the resource if it did. */
export async function writeStatus(
  { kube, type, readOnly, resource }: Subject,
  report: Report,
  fields: object = {},
): Promise<KubeObject | undefined> {
  const live = resource.status ?? {};
  const { generation = 0 } = resource.metadata;
  const common = commonStatus(report, generation, { ...live, ...fields }, new Date(), type.settledCondition);
  const patch = readOnly ? undefined : statusPatch(live, { ...fields, ...common });
  return patch && kube.patchStatus(type, resource, patch);
}

export async function publish(subject: Subject, report: Report, fields?: object): Promise<void> {
  const { type, resource, readOnly, previous } = subject;
  const changed = (await writeStatus(subject, report, fields)) !== undefined;

  // A new workflow that finds its resource settled has nothing to announce.
  const news = previous ? !sameReport(report, previous) : changed || report.state !== 'Settled';
  if (!news || readOnly) return;
  const about = { type, metadata: resource.metadata };
  await recordEvent(subject, about, {
    type: report.state === 'Stuck' ? 'Warning' : 'Normal',
    reason: (report.state === 'Stuck' && type.stuckEvent) || report.cause,
    message: report.reason,
    after: previous?.at,
  });
}
