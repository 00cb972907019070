/**
 * `pawl dry-run`. It runs in this process and not in Temporal, so it is this release's code that is tried, and the
 * live workflows never hear of it.
 */
import { writeFile } from 'node:fs/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  colors,
  count,
  eachOf,
  hasCode,
  messageOf,
  printAs,
  table,
  UsageError,
  withDeadline,
  type Invocation,
  type Kube,
} from 'pawl';
import { Gauge, Registry } from 'prom-client';
import { tryDry } from './activities/dry-run.ts';
import type { Means } from './activities/survey.ts';
import { findTarget } from './activities/target.ts';
import { DataPlanes } from './clients/data-planes.ts';
import type { Rehearsal } from './domain/dry-run.ts';
import { Clusters, phaseOf, PROJECT, TENANT, type Cluster } from './domain/resource.ts';
import type { CheckSettings } from './domain/settings.ts';

const TRIES = 3;
const PAUSE_MS = 1_000;
const TRY_TIMEOUT_MS = 120_000;
const RESULTS = { passed: colors.green, failed: colors.red, skipped: colors.yellow };

type Checked = Rehearsal & { cluster: Cluster };

async function check(
  cluster: Cluster,
  shared: Pick<Means, 'control' | 'planes' | 'settings'>,
): Promise<Checked> {
  for (let tries = 1; ; tries++) {
    const rehearsal = await withDeadline(undefined, TRY_TIMEOUT_MS, (signal) => {
      const control = shared.control.withSignal(signal);
      return tryDry(cluster, { ...shared, control, signal, nonce: '', announce: () => Promise.resolve() });
    }).catch((error: unknown): Rehearsal => ({ result: 'failed', writes: [], problems: [messageOf(error)] }));
    if (rehearsal.result !== 'failed' || tries === TRIES) return { ...rehearsal, cluster };
    await sleep(PAUSE_MS);
  }
}

async function metricsOf(checked: Checked[], control: Kube): Promise<string> {
  const registry = new Registry();
  const gauge = new Gauge({
    name: 'pawl_cluster_dry_run_result',
    help: '1 for the result of each TiDB Cluster in a dry run.',
    labelNames: [
      'provider',
      'region',
      'name',
      'namespace',
      'tenant_id',
      'project_id',
      'version',
      'status',
      'paused',
      'result',
    ],
    registers: [registry],
  });
  for (const { cluster, result } of checked) {
    const { name, namespace = '', labels = {} } = cluster.metadata;
    // A Network that cannot be read has already shown in the result.
    const target =
      cluster.spec.kubernetes ?? (await findTarget(cluster, control).catch(() => undefined))?.target;
    const region = target && target.provider !== 'kubernetes' ? target.region : '';
    const owners = { tenant_id: labels[TENANT] ?? '', project_id: labels[PROJECT] ?? '' };
    const state = {
      version: cluster.spec.version,
      status: phaseOf(cluster),
      paused: String(cluster.spec.paused),
    };
    gauge.set({ provider: target?.provider ?? '', region, name, namespace, ...owners, ...state, result }, 1);
  }
  return registry.metrics();
}

function linesOf(rows: (Rehearsal & { namespace: string; name: string })[]): string[] {
  const cells = rows.flatMap(({ namespace, name, result, writes, problems }) => {
    const [first = '', ...rest] = [...writes.map((what) => `would ${what}`), ...problems];
    return [[namespace, name, RESULTS[result](result), first], ...rest.map((line) => ['', '', '', line])];
  });
  const totals = Object.keys(RESULTS).map(
    (each) => `${rows.filter(({ result }) => result === each).length} ${each}`,
  );
  const summary = `${count(rows.length, 'Cluster')}: ${totals.join(', ')}`;
  return rows.length > 0
    ? [...table([['NAMESPACE', 'NAME', 'RESULT', 'DETAIL'], ...cells]), '', summary]
    : [summary];
}

export async function runDryRun(
  invocation: Invocation<CheckSettings & { namespace?: string; selector?: string; concurrency: number }>,
): Promise<void> {
  const { settings, flags, output } = invocation;
  const { namespace, selector, concurrency } = settings;
  const control = (await invocation.kube()).readOnly();
  const clusters = await control
    .list(Clusters, { namespace, labelSelector: selector })
    .catch((error: unknown) => {
      if (hasCode(error, 400))
        throw new UsageError(`--selector must be a label selector such as team=db: ${error.message}`);
      if (hasCode(error, 404))
        throw new Error(`${control.server} does not serve Clusters: is this the control plane?`);
      throw error;
    });
  // A Cluster that is Synced has settled already.
  const shared = { control, planes: new DataPlanes(true), settings: { ...settings, tidbSettleTime: 0 } };
  const checked = await eachOf(clusters, (cluster) => check(cluster, shared), concurrency);

  const rows = checked.map(({ cluster: { metadata }, ...rehearsal }) => ({
    namespace: metadata.namespace ?? '',
    name: metadata.name,
    ...rehearsal,
  }));
  printAs(output, rows, () => linesOf(rows));
  if (rows.some(({ result }) => result === 'failed')) process.exitCode = 1;
  if (typeof flags.metricsFile === 'string')
    await writeFile(flags.metricsFile, await metricsOf(checked, control));
}
