/** `pawl dry-run`. It runs in this process, not in Temporal, so it tries this release's code and no other. */
import { writeFile } from 'node:fs/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { Gauge, Registry } from 'prom-client';
import {
  colors,
  count,
  eachOf,
  fieldText,
  hasCode,
  messageOf,
  printAs,
  table,
  UsageError,
  withDeadline,
  type Invocation,
  type Kube,
} from 'pawl';
import { tryDry } from './activities/dry-run.ts';
import { findPlane } from './activities/plane-access.ts';
import type { Means } from './activities/survey.ts';
import { DataPlanes } from './clients/data-planes.ts';
import type { Rehearsal } from './domain/dry-run.ts';
import { PROJECT, TENANT } from './domain/names.ts';
import { Clusters, phaseOf, type Cluster } from './domain/resource.ts';
import type { CheckSettings } from './domain/settings.ts';

const TRIES = 3;
const PAUSE_MS = 1_000;
const TRY_TIMEOUT_MS = 120_000;
const RESULTS = { passed: colors.green, failed: colors.red, skipped: colors.yellow };
const IDENTITY_LABELS = ['provider', 'region', 'name', 'namespace', 'tenant_id', 'project_id'];

type Checked = Rehearsal & { cluster: Cluster };

async function check(cluster: Cluster, shared: Omit<Means, 'signal' | 'announce'>): Promise<Checked> {
  for (let tries = 1; ; tries++) {
    const rehearsal = await withDeadline(undefined, TRY_TIMEOUT_MS, (signal) => {
      const control = shared.control.withSignal(signal);
      return tryDry(cluster, { ...shared, control, signal, announce: () => Promise.resolve() });
    }).catch((error: unknown): Rehearsal => ({
      result: 'failed',
      writes: [],
      problems: [messageOf(error)],
      fields: {},
    }));
    if (rehearsal.result !== 'failed' || tries === TRIES) return { ...rehearsal, cluster };
    await sleep(PAUSE_MS);
  }
}

async function metricsOf(checked: Checked[], control: Kube): Promise<string> {
  const registry = new Registry();
  const gauge = new Gauge({
    name: 'pawl_cluster_dry_run_result',
    help: '1 for the result of each TiDB Cluster in a dry run.',
    labelNames: [...IDENTITY_LABELS, 'version', 'status', 'paused', 'result'],
    registers: [registry],
  });
  for (const { cluster, result } of checked) {
    const { name, namespace = '', labels = {} } = cluster.metadata;
    // The result already reports a Network that cannot be read.
    const planeSpec =
      cluster.spec.kubernetes ?? (await findPlane(cluster, control).catch(() => undefined))?.planeSpec;
    const region = planeSpec && planeSpec.provider !== 'kubernetes' ? planeSpec.region : '';
    const owners = { tenant_id: labels[TENANT] ?? '', project_id: labels[PROJECT] ?? '' };
    const { version, paused } = cluster.spec;
    const state = { version, status: phaseOf(cluster), paused: String(paused) };
    gauge.set(
      { provider: planeSpec?.provider ?? '', region, name, namespace, ...owners, ...state, result },
      1,
    );
  }
  return registry.metrics();
}

function linesOf(rows: (Rehearsal & { namespace: string; name: string })[]): string[] {
  const cells = rows.flatMap(({ namespace, name, result, writes, fields, problems }) => {
    const changes = writes.flatMap((what) => [
      `would ${what}`,
      ...(fields[what] ?? []).map((field) => `  ${fieldText(field)}`),
    ]);
    const [first = '', ...rest] = [...changes, ...problems];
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
  // Only Synced Clusters are checked, and they need no time to settle.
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
