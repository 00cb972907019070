// The real Karpenter with its kwok provider, which creates Node objects and no machines, and Pawl beside it.
import { persist } from '../../../clients/async.ts';
import { unlessAbsent } from '../../../clients/kubernetes/transport.ts';
import { Nodes, resourceType, ZONE_LABEL } from '../../../domain/kubernetes.ts';
import { react } from '../../../sandbox/react.ts';
import { installCrds, NO_CLOUD } from '../../../sandbox/sandbox.ts';
import { chartProxy } from '../../support/chart.ts';
import { Installation } from '../../support/pawl.ts';
import { kube, sandbox, workspace } from '../../support/stack.ts';
import { Workflow } from '../../support/workflow.ts';
import { openNetwork } from '../support/network.ts';
import { real, realObjects } from '../support/programs.ts';

const METRICS_PORT = 8080;
export const NODE_CLASS = { group: 'karpenter.kwok.sh', kind: 'KWOKNodeClass', name: 'default' };
export const oneOf = (key, ...values) => ({ key, operator: 'In', values });

/** The name of an instance type. The provider reserves 100m of each node's CPU. */
export const instanceType = (cpu = '4', slots = '110') => `cpu${cpu}-pods${slots}`;
const offering = {
  Price: 1,
  Requirements: [oneOf('karpenter.sh/capacity-type', 'on-demand'), oneOf(ZONE_LABEL, 'only')],
};
const instanceTypes = ['2', '3500m', '4', '6'].flatMap((cpu) =>
  ['3', '110'].map((pods) => ({
    name: instanceType(cpu, pods),
    offerings: [offering],
    architecture: 'amd64',
    operatingSystems: ['linux'],
    resources: { cpu, memory: '6Gi', pods },
  })),
);

for (const { metadata } of await kube.list(Nodes)) await kube.delete(Nodes, metadata);
await installCrds(kube, [...realObjects('karpenter-crds'), ...realObjects('karpenter-kwok-crds')]);
await kube.create(resourceType('karpenter.kwok.sh/v1alpha1', NODE_CLASS.kind, 'kwoknodeclasses', 'Cluster'), {
  metadata: { name: NODE_CLASS.name },
});

let booting = Promise.resolve();
/** New nodes stay not Ready until the returned function is called. */
export function holdNewNodes() {
  let release;
  booting = new Promise((resolve) => (release = resolve));
  return release;
}

/** A resource that only this claim's node has. A pod that asks for it is pinned, and keeps its other constraints. */
export const pinOf = ({ labels }) => `example.com/${labels['kubernetes.io/hostname']}`;

// All that a kubelet does for a Node here: it reports its resources and Ready, once.
const booted = new Set();
void react(kube, Nodes, { signal: workspace.signal }, ({ metadata, status }) => {
  const { name, uid, labels } = metadata;
  if (!labels || booted.has(uid)) return;
  booted.add(uid);
  const allocatable = { ...status.allocatable, [pinOf(metadata)]: '100' };
  const ready = { capacity: allocatable, allocatable, conditions: [{ type: 'Ready', status: 'True' }] };
  const report = () => kube.patch(Nodes, { name }, { status: ready }, 'status').catch(unlessAbsent);
  booting.then(() => persist(report, workspace.signal)).catch(() => undefined);
});

const network = await openNetwork(workspace, [sandbox.admin.server]);
const flags = [
  '--disable-leader-election=true',
  `--metrics-port=${METRICS_PORT}`,
  '--batch-max-duration=1s',
  '--batch-idle-duration=200ms',
  '--feature-gates=CapacityBuffer=true',
  `--instance-types-file-path=${await workspace.write('instance-types.json', JSON.stringify(instanceTypes))}`,
];

export const karpenter = {
  daemon: undefined,
  start() {
    const env = { ...NO_CLOUD, KUBECONFIG: sandbox.kubeconfig };
    this.daemon = network.start('karpenter', [real('karpenter-kwok'), ...flags], env);
  },
  stop() {
    return this.daemon.stop();
  },
  /** Karpenter's own commands for a pool, as "Reason decision". */
  commands(pool: string) {
    const started = /"disrupting node\(s\)".*?"command":"(\w+)\/\S+ (\w+): nodepools=\[(.*?)\]/g;
    return [...this.daemon.output.matchAll(started)]
      .filter(([, , , pools]) => pools.split(',').includes(pool))
      .map(([, reason, decision]) => `${reason} ${decision}`);
  },
  /** The value of a series, given with its labels. */
  async metrics() {
    const text = await (
      await fetch(`http://127.0.0.1:${await network.publish(METRICS_PORT)}/metrics`)
    ).text();
    const lines = text.split('\n').map((line) => line.split(' '));
    return new Map(lines.map(([series, value]) => [series, Number(value)]));
  },
};
karpenter.start();

const pawl = new Installation(
  ['interval', 'validation', 'taint-wait'].map((flag) => `--consolidation-${flag}=300ms`),
);
pawl.controller = 'provisioner';
export const workflow = new Workflow(pawl.temporal, `${pawl.name}/consolidation`);

/** By mode, a proxy through which Pawl acts as the chart's service accounts. */
export const proxies = {
  report: await chartProxy('provisioner'),
  act: await chartProxy('provisioner', { consolidationMode: 'act' }),
};

let currentMode;
export async function stopPawl() {
  currentMode = undefined;
  await Promise.all(pawl.processes.map(({ daemon }) => daemon.stop('SIGTERM')));
}

export async function runPawl(mode: 'report' | 'act') {
  if (mode === currentMode) return;
  await stopPawl();
  currentMode = mode;
  await pawl.start('run', [`--consolidation-mode=${mode}`, '--selector='], {
    KUBECONFIG: proxies[mode].kubeconfig,
  });
}

export async function report(flags = '') {
  const { stdout, stderr } = await pawl.cli(`consolidation -o json${flags}`);
  if (!stdout) throw new Error(stderr);
  return JSON.parse(stdout);
}

/** A test that prints the end of both programs' logs if it fails. */
export const withLogs = (body) => async () => {
  try {
    await body();
  } catch (error) {
    const theirs = karpenter.daemon.output.split('\n').filter((line) => line && !line.includes('"Starting '));
    const ours = pawl.processes.flatMap(({ logs }) => logs.map(({ time, msg }) => `${time} ${msg}`));
    const news = ours.filter((line) => !/Nothing to remove|Waiting for Karpenter|Asked for/.test(line));
    const lines = [...theirs.slice(-15), ...news.slice(-25)].map((line) => line.slice(0, 400));
    process.stderr.write(`${lines.join('\n')}\n${error.stack.slice(0, 3000)}\n`);
    throw error;
  }
};
