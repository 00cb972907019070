/** Pawl's own processes in a sandbox, as a user with just the permissions that the controllers declare. */
import { join } from 'node:path';
import { writeKubeconfig } from '../sandbox/control-plane.ts';
import type { Daemon } from '../sandbox/daemon.ts';
import { packageRoot } from '../sandbox/programs.ts';
import { grant } from '../sandbox/rbac.ts';
import { withoutVariables, type Sandbox } from '../sandbox/sandbox.ts';
import { freePort, LOOPBACK, type Workspace } from '../sandbox/workspace.ts';
import type { Controller } from '../starters/controller.ts';
import { declaredRules } from '../starters/permissions.ts';

const USER = 'pawl';

export const PAWL = join(packageRoot, 'bin', 'pawl.js');

export interface Sandboxed {
  /** For commands, which run as the administrator. */
  env: NodeJS.ProcessEnv;
  /** Sets the user's permissions to the declared ones, less one such as "delete pods". */
  grant(without?: string): Promise<void>;
  /** Resolves once the process is ready. */
  start(role: 'run' | 'watcher' | 'worker'): Promise<Daemon>;
}

/** `settings` are as a person would type them. */
export async function sandboxed(
  workspace: Workspace,
  sandbox: Sandbox,
  controllers: Controller[],
  settings: Record<string, string>,
): Promise<Sandboxed> {
  const kubeconfig = await writeKubeconfig(workspace.path(USER), { ...sandbox.admin, as: USER });
  const pawl: Sandboxed = {
    env: {
      ...process.env,
      // The user's own settings must not point it at their cluster, or at their collector.
      ...withoutVariables('PAWL_', 'OTEL_'),
      ...sandbox.env,
      PAWL_CONFIG: await workspace.write('settings.json', JSON.stringify(settings)),
    },
    grant: (without) => grant(sandbox.kube, USER, declaredRules(controllers, settings, without)),
    async start(role) {
      const listen = `${LOOPBACK}:${await freePort()}`;
      const command = [process.execPath, PAWL, role, `--kubeconfig=${kubeconfig}`, `--listen=${listen}`];
      const daemon = workspace.start(role, command, pawl.env);
      await daemon.until(async () => (await fetch(`http://${listen}/readyz`)).ok, workspace.signal);
      return daemon;
    },
  };
  await pawl.grant();
  return pawl;
}
