import { setTimeout as sleep } from 'node:timers/promises';
import type { Kube } from '../clients/kubernetes/client.ts';
import { hasCode } from '../clients/kubernetes/transport.ts';
import type { Crd } from '../domain/crd.ts';
import { Crds, isTrue, type Key, type Pod } from '../domain/kubernetes.ts';
import { otherVariables, type Settings } from '../domain/settings.ts';
import { SUSPENSION_CRD } from '../domain/suspension-kind.ts';
import { startApiServer, startControllers, type ApiServer } from './control-plane.ts';
import { createNode, runKubelet, ZONES } from './kubelet.ts';
import { findProgram } from './programs.ts';
import { startTemporal, type TemporalOptions, type TemporalServer } from './temporal.ts';
import { registerWebhooks, type WebhookScope, type WithWebhooks } from './webhooks.ts';
import type { Workspace } from './workspace.ts';

/** Keeps cloud SDKs away from the user's accounts and from metadata services. Nothing listens on port 9. */
export const NO_CLOUD = {
  AWS_ACCESS_KEY_ID: 'sandbox',
  AWS_SECRET_ACCESS_KEY: 'sandbox',
  AWS_SESSION_TOKEN: undefined,
  AWS_PROFILE: undefined,
  AWS_CONFIG_FILE: '/dev/null',
  AWS_SHARED_CREDENTIALS_FILE: '/dev/null',
  AWS_REGION: 'us-east-1',
  AWS_ENDPOINT_URL: 'http://127.0.0.1:9',
  AWS_EC2_METADATA_DISABLED: 'true',
  GOOGLE_APPLICATION_CREDENTIALS: '/nonexistent/google.json',
  METADATA_SERVER_DETECTION: 'none',
};

/** Unsets the variables that start with any of `prefixes`. */
export function withoutVariables(...prefixes: string[]): NodeJS.ProcessEnv {
  const inherited = Object.keys(process.env).filter((name) => prefixes.some((each) => name.startsWith(each)));
  return Object.fromEntries(inherited.map((name) => [name, undefined]));
}

/** Points Temporal's SDK and CLI at a sandbox server, whatever the user's variables and profiles say. */
export function temporalEnv(address: string): NodeJS.ProcessEnv {
  return {
    ...withoutVariables('TEMPORAL_'),
    TEMPORAL_CONFIG_FILE: '/nonexistent/temporal.toml',
    TEMPORAL_ADDRESS: address,
    TEMPORAL_NAMESPACE: 'default',
  };
}

export interface Sandbox extends ApiServer {
  temporal: TemporalServer;
  /** The environment in which a Pawl process uses this sandbox and nothing else. */
  env: NodeJS.ProcessEnv;
  /** Has the API server call the controllers' webhooks. Returns the variables with which a process serves them. */
  registerWebhooks(scope: WebhookScope): Promise<NodeJS.ProcessEnv | undefined>;
}

/** Starts a controller's simulated parts, and resolves once they are running. They stop when `signal` aborts. */
export type Simulate = (api: ApiServer, signal: AbortSignal) => Promise<void>;

/** The fields of a controller that a sandbox reads. */
interface SandboxedController extends WithWebhooks {
  crds: Crd[];
  borrowedCrds?: Crd[];
  settings: Settings;
  simulate?: Simulate;
}

export function sandboxCrds(controllers: SandboxedController[]): Crd[] {
  const declared = controllers.flatMap(({ crds, borrowedCrds = [] }) => [...crds, ...borrowedCrds]);
  return [SUSPENSION_CRD, ...declared];
}

/** Creates the CRDs that are absent, and waits until all are served. */
export async function installCrds(kube: Kube, crds: { metadata: Key }[]): Promise<void> {
  for (const crd of crds) {
    await kube.create(Crds, crd).catch((error: unknown) => {
      if (!hasCode(error, 409)) throw error;
    });
    while (!isTrue((await kube.get(Crds, crd.metadata))?.status?.conditions, 'Established')) await sleep(50);
  }
}

interface SandboxOptions {
  apiServer?: Record<string, string>;
  administrators?: Record<string, string>;
  temporal?: TemporalOptions;
  /** Controllers whose simulated parts the caller starts itself. */
  unsimulated?: string[];
  /** Pods that the simulated kubelet leaves to a kubelet of the caller's. */
  ignoresPod?: (pod: Pod) => boolean;
}

/** Kubernetes with two nodes in each of three zones. It lasts until `workspace` closes. */
export async function startKubernetes(
  workspace: Workspace,
  controllers: SandboxedController[],
  options: SandboxOptions = {},
): Promise<ApiServer> {
  const api = await startApiServer(workspace, options.apiServer, options.administrators);
  // Install CRDs before the garbage collector starts: it takes 30 s to notice a kind that is added later.
  await installCrds(api.kube, sandboxCrds(controllers));
  await Promise.all(ZONES.flatMap((zone) => [1, 2].map((n) => createNode(api.kube, `${zone}-${n}`, zone))));
  const components = await startControllers(workspace, api);
  void runKubelet(api.kube, workspace.signal, options.ignoresPod);
  for (const { name, simulate } of controllers)
    if (!options.unsimulated?.includes(name)) await simulate?.(api, workspace.signal);
  return { ...api, daemons: [...api.daemons, ...components] };
}

/** That Kubernetes, and Temporal. */
export async function startSandbox(
  workspace: Workspace,
  controllers: SandboxedController[],
  options: SandboxOptions = {},
): Promise<Sandbox> {
  // Install one program at a time, since the installs share a package cache.
  for (const program of ['etcd', 'kube-apiserver', 'temporal'] as const)
    await findProgram(program, workspace.signal);

  const [api, temporal] = await Promise.all([
    startKubernetes(workspace, controllers, options),
    startTemporal(workspace, options.temporal),
  ]);
  // Unset variables that point a controller at a real system. It would clean up there whatever the sandbox lacks.
  const others = withoutVariables(...controllers.flatMap(({ settings }) => otherVariables(settings)));
  const env = { ...others, ...NO_CLOUD, ...temporalEnv(temporal.address), KUBECONFIG: api.kubeconfig };
  return {
    ...api,
    temporal,
    env,
    daemons: [...api.daemons, temporal.daemon],
    registerWebhooks: (scope) => registerWebhooks(api.kube, controllers, scope),
  };
}
