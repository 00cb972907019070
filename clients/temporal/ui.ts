/** Links to Temporal UI. */
import { taskQueue } from '../../domain/identity.ts';
import type { Run } from './history.ts';
import { IS_RUNNING } from './workflows.ts';
import { isCloud, type TemporalConfig } from './config.ts';

/** The address of the list of workflows in Temporal UI. Without `ui`, it assumes Temporal Cloud or the dev server's default port. */
function workflowsPage(config: TemporalConfig, ui?: string): string {
  const { hostname, port } = new URL(`grpc://${config.connection.address}`);
  const guess = isCloud(config)
    ? 'https://cloud.temporal.io'
    : `http://${hostname}:${Number(port || 7233) + 1000}`;
  return `${(ui ?? guess).replace(/\/$/, '')}/namespaces/${encodeURIComponent(config.namespace)}/workflows`;
}

export function runLink(config: TemporalConfig, ui: string | undefined, { workflowId, runId }: Run): string {
  return [workflowsPage(config, ui), ...[workflowId, runId].map(encodeURIComponent), 'timeline'].join('/');
}

/** The Stuck resources of one cluster, or of all. A recovered resource may have closed runs that still say Stuck. */
export function stuckLink(config: TemporalConfig, ui: string | undefined, clusterName?: string): string {
  const here = clusterName === undefined ? [] : [`TaskQueue STARTS_WITH "${taskQueue(clusterName, '')}"`];
  const query = ['PawlState = "Stuck"', IS_RUNNING, ...here].join(' AND ');
  return `${workflowsPage(config, ui)}?query=${encodeURIComponent(query)}`;
}
