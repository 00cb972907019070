// The shared sandbox as one test file sees it, or where none is shared, one of the file's own. Importing this also
// cleans up after the file.
import { randomBytes } from 'node:crypto';
import { copyFileSync, rmSync } from 'node:fs';
import { Kube } from '../../clients/kubernetes/client.ts';
import { loadKubeconfig } from '../../clients/kubernetes/config.ts';
import { Transport } from '../../clients/kubernetes/transport.ts';
import { Temporal } from '../../clients/temporal/connection.ts';
import { Namespaces } from '../../domain/kubernetes.ts';
import { eventually } from '../../sandbox/eventually.ts';
import { NO_CLOUD, startSandbox, temporalEnv } from '../../sandbox/sandbox.ts';
import { startTemporal } from '../../sandbox/temporal.ts';
import { Workspace } from '../../sandbox/workspace.ts';
import { flagOf, saveEtcdSnapshot } from './backups.ts';

export const workspace = new Workspace();
/** On a sandbox of the file's own, the simulated kubelet leaves alone each pod that one of these claims. */
export const podClaims = [];
const own = process.env.TEST_SANDBOX ? undefined : await startOwnSandbox();
const shared = JSON.parse(process.env.TEST_SANDBOX ?? '{}');
/** The runtime's tests get a Temporal that has a production server's defaults. */
const untuned = expect.getState().testPath.includes('/test/runtime/') && shared.untuned;
export const sandbox = own ? { ...own, ...own.temporal } : { ...shared, ...untuned };
export const transport = new Transport(await loadKubeconfig(sandbox), 'test');
export const kube = new Kube(transport, workspace.signal);
export const temporal = connectTemporal(sandbox.address);

/** Whether the sandbox has upstream's CRDs, which prune conditions. */
export const upstreamCrds = Boolean(process.env.TEST_CRD_DIR);

export const env = {
  ...Object.fromEntries(
    Object.keys(process.env).flatMap((name) => (name.startsWith('PAWL_') ? [[name]] : [])),
  ),
  ...own?.env,
  ...NO_CLOUD,
  ...temporalEnv(sandbox.address),
  KUBECONFIG: sandbox.kubeconfig,
};

afterAll(async () => {
  await workspace.close();
  transport.close();
});

async function startOwnSandbox() {
  // Tests against the real counterparts get none of the simulated ones, and no CRD but Suspension.
  if (expect.getState().testPath.includes('/test/real/'))
    return startSandbox(workspace, [], { ignoresPod: (pod) => podClaims.some((claims) => claims(pod)) });
  // Loaded late, since most test files need one controller at most.
  const { controllers } = await import('../../controllers/index.ts');
  return startSandbox(workspace, controllers, { unsimulated: ['cluster'] });
}

export async function connectKube(kubeconfig: string) {
  const connected = new Transport(await loadKubeconfig({ kubeconfig }));
  workspace.signal.addEventListener('abort', () => connected.close());
  return new Kube(connected, workspace.signal);
}

export function connectTemporal(address: string) {
  const connected = new Temporal({ namespace: 'default', connection: { address } });
  workspace.signal.addEventListener('abort', () => void connected.close());
  return connected;
}

export const unique = (prefix: string) => `${prefix}-${randomBytes(4).toString('hex')}`;

export async function createNamespace(name = unique('t')) {
  await kube.create(Namespaces, { metadata: { name } });
  return name;
}

const daemonNamed = (name: string) => own.daemons.find(({ options }) => options.name === name);

/** Starts a stopped program of the control plane again, with the same flags. */
function startAgain(name: string) {
  const stopped = daemonNamed(name);
  const { command, env } = stopped.options;
  own.daemons[own.daemons.indexOf(stopped)] = workspace.start(name, command, env);
}

const apiServerIsReady = () =>
  eventually(async () =>
    (await transport.open({ method: 'GET', path: '/readyz', signal: workspace.signal })).resume(),
  );

/** Only on a sandbox of the file's own. */
export async function restartApiServer() {
  await daemonNamed('kube-apiserver').stop();
  startAgain('kube-apiserver');
  await apiServerIsReady();
}

/** Only on a sandbox of the file's own. */
export async function emptyTemporal() {
  await own.temporal.daemon.stop();
  own.temporal = await startTemporal(workspace, { port: Number(sandbox.address.split(':')[1]) });
}

/** Resolves to a function that puts Temporal back to this moment. Only on a sandbox of the file's own. */
export async function backUpTemporal() {
  const { daemon } = own.temporal;
  const [database, backup] = [flagOf(daemon, 'db-filename'), workspace.path(unique('temporal-backup'))];
  const copy = (from: string, to: string) => {
    for (const suffix of ['', '-wal']) copyFileSync(from + suffix, to + suffix);
  };
  // The files of a frozen server are those that a power cut would leave, and SQLite recovers from that.
  process.kill(daemon.pid, 'SIGSTOP');
  try {
    copy(database, backup);
  } finally {
    process.kill(daemon.pid, 'SIGCONT');
  }

  return async function restore() {
    await own.temporal.daemon.stop();
    rmSync(`${database}-shm`, { force: true });
    copy(backup, database);
    const { name, command, env } = daemon.options;
    own.temporal = { ...own.temporal, daemon: workspace.start(name, command, env) };
    const answers = () => temporal.call(({ workflow }) => workflow.count(), 2_000);
    await own.temporal.daemon.until(answers, workspace.signal);
  };
}

/**
 * Resolves to a function that puts Kubernetes back to this moment, as an administrator would: stop the control plane,
 * restore etcd's snapshot, and start it all again. Only on a sandbox of the file's own.
 */
export async function backUpEtcd() {
  const url = flagOf(daemonNamed('etcd'), 'listen-client-urls');
  const restoreFiles = await saveEtcdSnapshot(workspace, daemonNamed('etcd'));

  return async function restore({
    /** Leaves the API server and the other components running, which Kubernetes advises against. */
    onlyEtcd = false,
    /** Is given etcd's URL once etcd is back, and runs before the API server starts. */
    meanwhile = undefined,
  } = {}) {
    const components = onlyEtcd ? [] : ['kube-controller-manager', 'kube-scheduler'];
    const apiServer = onlyEtcd ? [] : ['kube-apiserver'];
    for (const name of [...components, ...apiServer, 'etcd']) await daemonNamed(name).stop();
    await restoreFiles();
    startAgain('etcd');
    await daemonNamed('etcd').until(async () => (await fetch(`${url}/health`)).ok, workspace.signal);
    await meanwhile?.(url);
    apiServer.forEach(startAgain);
    await apiServerIsReady();
    components.forEach(startAgain);
  };
}
