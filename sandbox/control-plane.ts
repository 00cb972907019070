/** A real Kubernetes control plane on loopback. */
import { generateKeyPairSync, randomUUID } from 'node:crypto';
import { writeFile } from 'node:fs/promises';
import { Kube } from '../clients/kubernetes/client.ts';
import { readClusterUid } from '../clients/kubernetes/cluster.ts';
import { kubeconfigText, loadKubeconfig } from '../clients/kubernetes/config.ts';
import { Transport } from '../clients/kubernetes/transport.ts';
import type { Daemon } from './daemon.ts';
import { findProgram, GO_TUNING, type Program } from './programs.ts';
import { freePort, LOOPBACK, type Workspace } from './workspace.ts';

/** The node lifecycle controller is left out: it would evict everything from nodes that send no heartbeat. */
const CONTROLLERS = [
  'statefulset',
  'deployment',
  'replicaset',
  'disruption',
  'garbagecollector',
  'namespace',
  'serviceaccount',
  'resourcequota',
  'clusterrole-aggregation',
];

const CONTEXT = 'pawl-sandbox';

/** How to reach an API server as one user. */
export interface Access {
  server: string;
  caFile?: string;
  token?: string;
  tokenFile?: string;
  /** A user to impersonate, so that RBAC applies. */
  as?: string;
}

export interface ApiServer {
  admin: Access;
  kubeconfig: string;
  kube: Kube;
  daemons: Daemon[];
  /** Rejects unless the API server is ready. */
  ready(): Promise<void>;
}

export async function writeKubeconfig(path: string, { server, caFile, ...user }: Access): Promise<string> {
  await writeFile(path, kubeconfigText(CONTEXT, { server, 'certificate-authority': caFile }, user), {
    mode: 0o600,
  });
  return path;
}

/** A kubeconfig that refers to no other file, as a kubeconfig in a Secret must. */
export function inlineKubeconfig(server: string, authority: Buffer, user: object): string {
  return kubeconfigText(
    CONTEXT,
    { server, 'certificate-authority-data': authority.toString('base64') },
    user,
  );
}

async function run(
  workspace: Workspace,
  program: Program,
  flags: Record<string, string | number | boolean>,
): Promise<Daemon> {
  const args = Object.entries(flags).map(([name, value]) => `--${name}=${String(value)}`);
  return workspace.start(program, [await findProgram(program, workspace.signal), ...args], GO_TUNING);
}

/** Starts only etcd and kube-apiserver. */
export async function startApiServer(
  workspace: Workspace,
  flags: Record<string, string> = {},
  /** Further administrators' tokens, by name. */
  administrators: Record<string, string> = {},
): Promise<ApiServer> {
  const etcdUrl = `http://${LOOPBACK}:${await freePort()}`;
  const peerUrl = `http://${LOOPBACK}:${await freePort()}`;
  const etcd = await run(workspace, 'etcd', {
    'data-dir': workspace.path('etcd'),
    'listen-client-urls': etcdUrl,
    'advertise-client-urls': etcdUrl,
    'listen-peer-urls': peerUrl,
    'initial-advertise-peer-urls': peerUrl,
    'initial-cluster': `default=${peerUrl}`,
    // As on real clusters, so that a watch gets bookmarks even when nothing changes.
    'experimental-watch-progress-notify-interval': '30s',
  });
  await etcd.until(async () => (await fetch(`${etcdUrl}/health`)).ok, workspace.signal);

  const token = randomUUID();
  const [tokenFile, keyFile] = [workspace.path('tokens.csv'), workspace.path('service-accounts.key')];
  const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  const users = Object.entries({ admin: token, ...administrators });
  await writeFile(
    tokenFile,
    users.map(([name, each]) => `${each},${name},${name},system:masters\n`).join(''),
  );
  await writeFile(keyFile, privateKey.export({ type: 'sec1', format: 'pem' }));

  const port = await freePort();
  const server = `https://${LOOPBACK}:${port}`;
  const apiServer = await run(workspace, 'kube-apiserver', {
    'etcd-servers': etcdUrl,
    'bind-address': LOOPBACK,
    'advertise-address': LOOPBACK,
    'secure-port': port,
    'endpoint-reconciler-type': 'none',
    'service-cluster-ip-range': '10.96.0.0/16',
    'cert-dir': workspace.path('certs'),
    'token-auth-file': tokenFile,
    'authorization-mode': 'RBAC',
    'service-account-issuer': server,
    'service-account-key-file': keyFile,
    'service-account-signing-key-file': keyFile,
    // These plugins add a taint or a finalizer, and the controllers that would remove those do not run here.
    'disable-admission-plugins': 'TaintNodesByCondition,StorageObjectInUseProtection',
    ...flags,
  });

  const admin = { server, token, caFile: workspace.path('certs/apiserver.crt') };
  const kubeconfig = await writeKubeconfig(workspace.path('kubeconfig'), admin);
  const ready = async (transport: Transport): Promise<void> =>
    void (
      await transport.open({ method: 'GET', path: '/readyz', signal: AbortSignal.timeout(2_000) })
    ).resume();
  const { kube, transport } = await apiServer.until(async () => {
    // The API server writes its certificate as it starts, so the kubeconfig is read afresh each time.
    const transport = new Transport(await loadKubeconfig({ kubeconfig }));
    await ready(transport);
    const kube = new Kube(transport, workspace.signal);
    await readClusterUid(kube);
    return { kube, transport };
  }, workspace.signal);
  return { admin, kubeconfig, kube, daemons: [etcd, apiServer], ready: () => ready(transport) };
}

const COMPONENT_FLAGS = {
  'leader-elect': false,
  'secure-port': 0,
  'kube-api-qps': 500,
  'kube-api-burst': 1000,
};

export function startScheduler(workspace: Workspace, { kubeconfig }: ApiServer): Promise<Daemon> {
  return run(workspace, 'kube-scheduler', { kubeconfig, ...COMPONENT_FLAGS });
}

/** Starts kube-controller-manager and kube-scheduler. */
export async function startControllers(workspace: Workspace, api: ApiServer): Promise<Daemon[]> {
  const flags = { kubeconfig: api.kubeconfig, ...COMPONENT_FLAGS, controllers: CONTROLLERS.join(',') };
  return [await run(workspace, 'kube-controller-manager', flags), await startScheduler(workspace, api)];
}
