import { colors, count, oneLine, paint, some, table } from 'pawl';
import type { NodeReport, Report } from './domain/report.ts';

export interface Shown extends Report {
  /** Why a command that was validated earlier no longer holds, in whole or in part. */
  withdrawn?: string;
  workflow?: { state: string; reason: string; step?: string; last?: string };
}

const BAR_WIDTH = 8;
/** How many placements, and how many problems, are listed without `-o wide`. */
const MAX_LISTED = 10;

function bar(share: number): string {
  const filled = Math.min(BAR_WIDTH, Math.ceil(share * BAR_WIDTH));
  return `${'█'.repeat(filled)}${colors.dim('░'.repeat(BAR_WIDTH - filled))} ${`${Math.round(share * 100)}%`.padStart(4)}`;
}

function nodeTable(nodes: NodeReport[]): string[] {
  if (nodes.length === 0) return ['No node belongs to a Karpenter pool.'];
  const order = ({ verdict }: NodeReport): number => Number(verdict === 'Remove');
  const rows = nodes
    .toSorted((a, b) => order(a) - order(b))
    .map(({ node, pool, cpu, memory, pods, verdict, reason }) => [
      node,
      pool,
      bar(cpu),
      bar(memory),
      String(pods),
      verdict === 'Remove' ? colors.green(verdict) : verdict,
      oneLine(reason),
    ]);
  return table([['NODE', 'POOL', 'CPU', 'MEMORY', 'PODS', 'VERDICT', 'WHY'], ...rows]);
}

function totals(nodes: NodeReport[]): string {
  const counts = new Map<string, number>();
  for (const { verdict } of nodes) counts.set(verdict, (counts.get(verdict) ?? 0) + 1);
  const parts = [...counts].sort(([, a], [, b]) => b - a).map(([verdict, amount]) => `${amount} ${verdict}`);
  return `${count(nodes.length, 'node')}: ${parts.join(', ')}`;
}

/** The summary and the nodes that go come last, so that they stay on the screen however long the table is. */
export function reportLines(
  { nodes, command, pools, problems, withdrawn, workflow }: Shown,
  wide: boolean,
): string[] {
  function listed(lines: string[]): string[] {
    const more = wide ? 0 : lines.length - MAX_LISTED;
    const shown = more > 0 ? [...lines.slice(0, MAX_LISTED), `and ${more} more; -o wide shows all`] : lines;
    return shown.map((line) => `  ${oneLine(line)}`);
  }
  const action = command?.reportOnly ? 'Would remove' : 'Removing';
  const replaceable = nodes.flatMap(({ node, replaceable }) => (replaceable ? node : []));
  const lines = [
    nodes.length > 0 && totals(nodes),
    replaceable.length > 0 && `Only a replacement by a smaller instance would help: ${some(replaceable)}`,
    ...pools.map(({ pool, summary }) => oneLine(`${pool}: ${summary}`)),
    ...(problems.length > 0 ? [colors.yellow('Cannot read:'), ...listed(problems)] : []),
    workflow && `Workflow: ${paint(workflow.state)}. ${workflow.reason}`,
    workflow?.step && workflow.state !== 'Progressing' && `Now: ${oneLine(workflow.step)}`,
    workflow?.last && `Last command: ${oneLine(workflow.last)}`,
    withdrawn && `No longer holds: ${oneLine(withdrawn)}`,
    colors.bold(command ? `${action} ${some(command.nodes)} (${command.reason})` : 'No validated command.'),
    ...listed(command?.placements.map(({ pod, from, to }) => `${pod}: ${from} → ${to}`) ?? []),
  ];
  return [...nodeTable(nodes), '', ...lines.filter((line) => typeof line === 'string')];
}
