// The shared sandbox as one test file sees it, or where none is shared, one of the file's own. Importing this also
// cleans up after the file.
import { randomBytes } from 'node:crypto';
import { Kube } from '../../clients/kubernetes/client.ts';
import { loadKubeconfig } from '../../clients/kubernetes/config.ts';
import { Transport } from '../../clients/kubernetes/transport.ts';
import { Temporal } from '../../clients/temporal/connection.ts';
import { Namespaces } from '../../domain/kubernetes.ts';
import { Outages } from '../../sandbox/outages.ts';
import { NO_CLOUD, startSandbox, temporalEnv } from '../../sandbox/sandbox.ts';
import { Workspace } from '../../sandbox/workspace.ts';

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

/** Only on a sandbox of the file's own. */
export const outages = new Outages(workspace, own);
