/** Pawl's own processes in a sandbox, as a user with just the permissions that the controllers declare. */
import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { writeKubeconfig } from './control-plane.ts';
import type { Daemon } from './daemon.ts';
import { packageRoot } from '../clients/package-root.ts';
import { grant } from './rbac.ts';
import { withoutVariables, type Sandbox } from './sandbox.ts';
import { CERTIFICATE_RULES } from './webhooks.ts';
import { freePort, LOOPBACK, type Workspace } from './workspace.ts';

export const USER = 'pawl';

export interface Sandboxed {
  /** The script that is the `pawl` command. */
  entry: string;
  /** The environment for commands, which run as the administrator. */
  env: NodeJS.ProcessEnv;
  /** Runs a `pawl` command and returns its output. Rejects unless the command exits 0. */
  output(args: string[]): Promise<string>;
  /** Gives the user the declared permissions. `without` takes one away, such as "delete pods". */
  grant(without?: string): Promise<void>;
  /** Resolves once the process is ready. */
  start(role: 'run' | 'watcher' | 'worker'): Promise<Daemon>;
}

/** `settings` are as a person would type them, and `rules` gives the rules of the user's ClusterRole. */
export async function sandboxed(
  workspace: Workspace,
  sandbox: Sandbox,
  settings: Record<string, string>,
  rules: (without?: string) => object[],
  entry = join(packageRoot, 'bin', 'pawl.js'),
): Promise<Sandboxed> {
  const kubeconfig = await writeKubeconfig(workspace.path(USER), { ...sandbox.admin, as: USER });
  let webhooks: NodeJS.ProcessEnv | undefined;
  const pawl: Sandboxed = {
    entry,
    env: {
      ...process.env,
      // The user's own settings must not point Pawl at their real cluster or trace collector.
      ...withoutVariables('PAWL_', 'OTEL_'),
      ...sandbox.env,
      PAWL_CONFIG: await workspace.write('settings.json', JSON.stringify(settings)),
    },
    async output(args) {
      const options = { env: pawl.env, signal: workspace.signal };
      return (await promisify(execFile)(process.execPath, [entry, ...args], options)).stdout;
    },
    grant: (without) => grant(sandbox.kube, USER, [...rules(without), ...CERTIFICATE_RULES]),
    async start(role) {
      const listen = `${LOOPBACK}:${await freePort()}`;
      const command = [process.execPath, entry, role, `--kubeconfig=${kubeconfig}`, `--listen=${listen}`];
      if (role === 'run') webhooks ??= await sandbox.registerWebhooks(settings);
      const daemon = workspace.start(role, command, { ...pawl.env, ...(role === 'run' && webhooks) });
      await daemon.until(async () => (await fetch(`http://${listen}/readyz`)).ok, workspace.signal);
      return daemon;
    },
  };
  await pawl.grant();
  return pawl;
}
