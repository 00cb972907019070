/** Everything that a crash test runs on. */
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { loadControllers } from '../../cli/launch.ts';
import type { Kube } from '../../clients/kubernetes/client.ts';
import { packageRoot } from '../../clients/package-root.ts';
import type { ResourceType } from '../../domain/kubernetes.ts';
import { Outages } from '../../sandbox/outages.ts';
import { startSandbox } from '../../sandbox/sandbox.ts';
import { sandboxed, USER } from '../../sandbox/sandboxed.ts';
import type { Workspace } from '../../sandbox/workspace.ts';
import { declaredRules } from '../../starters/permissions.ts';
import { changeProxy } from './changes.ts';
import { httpProxy, type Exchange, type Proxy } from './proxies.ts';

/** Servers and proxies that are set up already. The built-in controllers' tests make their own, with simulated clouds. */
export interface Rig {
  workspace: Workspace;
  kube: Kube;
  temporalAddress: string;
  outages: Outages;
  /** The script that is the `pawl` command. */
  release: string;
  /** Builds the script of a later release. Without it, there are no upgrade faults. */
  nextRelease?: () => Promise<string>;
  clusterName: string;
  flags: string[];
  env: NodeJS.ProcessEnv;
  /** The kinds whose objects are compared by name. */
  owns: ResourceType[];
  /** In front of the API server. */
  api: Proxy;
  /** In front of whatever else Pawl writes to. Without `nameWrite`, it is taken for another API server. */
  others: { proxy: Proxy; nameWrite?: (exchange: Exchange) => string | undefined }[];
  /** Called once Pawl is running, before the first copy. */
  started?: () => Promise<unknown>;
}

/** A sandbox for the controllers of `module`, which get only the permissions that they declare. */
export async function rigFor(
  module: URL,
  workspace: Workspace,
  settings: Record<string, string> = {},
): Promise<Rig> {
  const controllers = await loadControllers(fileURLToPath(module));
  const sandbox = await startSandbox(workspace, controllers);
  const { env } = await sandboxed(workspace, sandbox, settings, () => declaredRules(controllers, settings));
  const changes = await changeProxy(workspace.signal);
  return {
    workspace,
    kube: sandbox.kube,
    temporalAddress: sandbox.temporal.address,
    outages: new Outages(workspace, sandbox),
    release: join(packageRoot, 'dist/packed/crash-test.js'),
    clusterName: 'crash-test',
    flags: [],
    env: { ...env, CRASH_TEST_MODULE: fileURLToPath(module), CRASH_TEST_PROXY: changes.proxy.server },
    owns: controllers.flatMap(({ reconcilers }) => reconcilers.flatMap(({ owns }) => owns)),
    api: await httpProxy(sandbox.admin, workspace.signal, { userFor: () => USER }),
    others: [changes],
  };
}
