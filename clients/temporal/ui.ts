import { isCloud, type TemporalConfig } from './config.ts';

/** The address of the list of workflows in Temporal UI. Without `ui`, it assumes Temporal Cloud or the dev server's default port. */
export function workflowsPage(config: TemporalConfig, ui?: string): string {
  const { hostname, port } = new URL(`grpc://${config.connection.address}`);
  const guess = isCloud(config)
    ? 'https://cloud.temporal.io'
    : `http://${hostname}:${Number(port || 7233) + 1000}`;
  return `${(ui ?? guess).replace(/\/$/, '')}/namespaces/${encodeURIComponent(config.namespace)}/workflows`;
}
