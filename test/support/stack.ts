// The shared sandbox as one test file sees it, or where none is shared, one of the file's own. Importing this also
// cleans up after the file.
import { randomBytes } from 'node:crypto';
import { Kube } from '../../clients/kubernetes/client.ts';
import { loadKubeconfig } from '../../clients/kubernetes/config.ts';
import { Transport } from '../../clients/kubernetes/transport.ts';
import { Temporal } from '../../clients/temporal/connection.ts';
import { Namespaces } from '../../domain/kubernetes.ts';
import { eventually } from '../../sandbox/eventually.ts';
import { NO_CLOUD, startSandbox, temporalEnv } from '../../sandbox/sandbox.ts';
import { startTemporal } from '../../sandbox/temporal.ts';
import { Workspace } from '../../sandbox/workspace.ts';
import { controllers } from '../../starters/controllers.ts';

export const workspace = new Workspace();
const own = process.env.TEST_SANDBOX
  ? undefined
  : await startSandbox(workspace, controllers, { unsimulated: ['cluster'] });
export const sandbox = own ? { ...own, ...own.temporal } : JSON.parse(process.env.TEST_SANDBOX);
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

/** Only on a sandbox of the file's own. */
export async function restartApiServer() {
  const index = own.daemons.findIndex(({ options }) => options.name === 'kube-apiserver');
  await own.daemons[index].stop();
  const { name, command, env } = own.daemons[index].options;
  own.daemons[index] = workspace.start(name, command, env);
  await eventually(async () =>
    (await transport.open({ method: 'GET', path: '/readyz', signal: workspace.signal })).resume(),
  );
}

/** Only on a sandbox of the file's own. */
export async function emptyTemporal() {
  await own.temporal.daemon.stop();
  own.temporal = await startTemporal(workspace, { port: Number(sandbox.address.split(':')[1]) });
}
