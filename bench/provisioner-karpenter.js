// Times the evaluations of the real Karpenter, with its kwok provider, one at a time.
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { parse } from 'yaml';
import { resourceType } from '../dist/domain/kubernetes.js';
import { writeKubeconfig } from '../dist/sandbox/control-plane.js';
import { grant } from '../dist/sandbox/rbac.js';
import { installCrds, NO_CLOUD } from '../dist/sandbox/sandbox.js';
import { freePort } from '../dist/sandbox/workspace.js';
import { claim, INSTANCE_TYPE, NODE_CLASS } from './provisioner-cluster.js';
import { cpuSeconds, rested } from './provisioner-cpu.js';
import { Store } from './provisioner-store.js';

/** Karpenter's wait before it validates a command. No setting changes it. */
const VALIDATION_S = 15;
/** How often Karpenter checks whether it may begin an evaluation. */
const RETRY_S = 1;
const SCRAPE_EVERY_S = 4;
const SAMPLE_MS = 50;

const DURATION = 'karpenter_voluntary_disruption_decision_evaluation_duration_seconds';
const TIMEOUTS = 'karpenter_voluntary_disruption_consolidation_timeouts_total';
const SIMULATIONS = 'karpenter_scheduler_scheduling_duration_seconds_count{controller="disruption"}';
const LAST_METHOD = `${DURATION}_count{consolidation_type="single"`;

const real = (name) => resolve(process.env.PAWL_REAL_BIN, name);
const now = () => performance.now() / 1000;

export const hasKarpenter = Boolean(process.env.PAWL_REAL_BIN) && existsSync(real('karpenter-kwok'));

export async function installKarpenter(kube) {
  const files = ['karpenter-crds', 'karpenter-kwok-crds']
    .map(real)
    .flatMap((folder) => readdirSync(folder).map((file) => join(folder, file)));
  await installCrds(
    kube,
    files.map((file) => parse(readFileSync(file, 'utf8'))),
  );
  const classes = resourceType(`${NODE_CLASS.group}/v1alpha1`, NODE_CLASS.kind, 'kwoknodeclasses', 'Cluster');
  await kube.create(classes, { metadata: { name: NODE_CLASS.name } });
  // Karpenter may not taint a Node, so it carries out no command, and the cluster stays as it is.
  await grant(kube, 'karpenter', [
    { apiGroups: ['*'], resources: ['*'], verbs: ['get', 'list', 'watch'] },
    { apiGroups: ['karpenter.sh'], resources: ['*'], verbs: ['patch', 'update'] },
    { apiGroups: [''], resources: ['events'], verbs: ['create', 'patch'] },
  ]);
}

/** Karpenter begins no evaluation while a NodeClaim has no provider id. */
const GATE = { nodeclaims: [claim(99_999, ['Launched'])] };
// Karpenter deletes a NodeClaim that is 15 minutes old and has no Node.
GATE.nodeclaims[0].metadata.creationTimestamp = new Date();

/** The CPU of the wait before validation, taken to be the least that any span of that length used. */
function cpuOfWait(samples) {
  const spans = samples.map(({ at, cpu }) => samples.find((end) => end.at >= at + VALIDATION_S)?.cpu - cpu);
  return Math.min(...spans.filter((cpu) => cpu >= 0));
}

export async function startKarpenter(workspace, api) {
  const store = new Store(api);
  await store.load(GATE);
  const port = await freePort();
  const flags = [
    '--disable-leader-election=true',
    // Its metrics for each pod and node would use CPU that is no part of an evaluation.
    '--disable-cluster-state-observability=true',
    `--metrics-port=${port}`,
    `--health-probe-port=${await freePort()}`,
    `--instance-types-file-path=${await workspace.write('types.json', JSON.stringify([INSTANCE_TYPE]))}`,
  ];
  const KUBECONFIG = await writeKubeconfig(workspace.path('karpenter'), { ...api.admin, as: 'karpenter' });
  const daemon = workspace.start('karpenter', [real('karpenter-kwok'), ...flags], {
    ...NO_CLOUD,
    KUBECONFIG,
  });
  const logLine = (pattern, from) => JSON.parse(pattern.exec(daemon.output.slice(from))?.[0] ?? 'null');

  /** Returns a function that sums the series which start with a prefix. */
  async function scrape() {
    const lines = (await (await fetch(`http://127.0.0.1:${port}/metrics`)).text()).split('\n');
    return (prefix) =>
      lines
        .filter((line) => line.startsWith(prefix))
        .reduce((sum, line) => sum + Number(line.split(' ').at(-1)), 0);
  }

  /** Lets one evaluation run, until it finds a command, tries every method, or has run for `patience` seconds. */
  async function evaluate(patience, before, logStart) {
    const samples = [{ at: now(), cpu: cpuSeconds(daemon.pid) }];
    await store.load({});
    const [{ at: start }] = samples;
    for (let scrapeAt = start + SCRAPE_EVERY_S; ;) {
      await sleep(SAMPLE_MS, undefined, { signal: workspace.signal });
      if (!daemon.running) await daemon.crashed();
      samples.push({ at: now(), cpu: cpuSeconds(daemon.pid) });
      const command = logLine(/^.*"disrupting node\(s\)".*\n/m, logStart);
      if (command) return { samples, command };
      if (now() > start + 3 * RETRY_S) await store.load(GATE);
      if (now() > start + RETRY_S + patience) return { samples, stopped: true };
      if (now() < scrapeAt) continue;
      if ((await scrape())(LAST_METHOD) > before(LAST_METHOD)) return { samples };
      scrapeAt += SCRAPE_EVERY_S;
    }
  }

  return {
    name: 'Karpenter',
    async measure(patience) {
      await daemon.until(async () => {
        const total = await scrape();
        return (
          total('controller_runtime_reconcile_total{controller="state.pod"') > 0 && !total('workqueue_depth')
        );
      }, workspace.signal);
      await rested([daemon, ...api.daemons]);
      const [before, logStart] = [await scrape(), daemon.output.length];
      if (before('karpenter_cluster_state_synced'))
        throw new Error('Karpenter was not held between evaluations');
      const { samples, command, stopped } = await evaluate(patience, before, logStart);
      // Karpenter's metric also covers its attempt to carry out the command, which ends with this error.
      const refusal =
        command &&
        (await daemon.until(async () => logLine(/^.*marking disrupted.*\n/m, logStart), workspace.signal));
      const after = await scrape();
      const rise = (prefix) => after(prefix) - before(prefix);
      const uncounted = command
        ? VALIDATION_S + (Date.parse(refusal.time) - Date.parse(command.time)) / 1000
        : 0;
      return {
        seconds: stopped ? patience : rise(`${DURATION}_sum`) - uncounted,
        cpu: samples.at(-1).cpu - samples[0].cpu - (command ? cpuOfWait(samples) : 0),
        removed: command?.['disrupted-node-count'] ?? 0,
        stopped,
        simulations: rise(SIMULATIONS),
        timeouts: rise(TIMEOUTS),
      };
    },
    stop: () => daemon.stop(),
  };
}
