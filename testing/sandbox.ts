/** A controller as a process, on a real control plane and a real Temporal. */
import { fileURLToPath } from 'node:url';
import { loadControllers } from '../cli/launch.ts';
import type { Kube } from '../clients/kubernetes/client.ts';
import * as local from '../sandbox/sandbox.ts';
import { sandboxed } from '../sandbox/sandboxed.ts';
import { Workspace } from '../sandbox/workspace.ts';
import { declaredRules } from '../starters/permissions.ts';

/** A control plane and a Temporal on this machine, with your controller running. */
export interface Sandbox {
  /** An administrator's client. */
  kube: Kube;
  /** Points kubectl, temporal and pawl at the sandbox. */
  env: NodeJS.ProcessEnv;
  /** Runs a `pawl` command and returns its output. It rejects unless the command exits 0. */
  pawl(...args: string[]): Promise<string>;
  /** Kills the controller's process with SIGKILL, and starts another. */
  crash(): Promise<void>;
  /** What the controller's present process has logged. */
  logs(): string;
  close(): Promise<void>;
}

async function sandboxIn(
  workspace: Workspace,
  module: URL,
  settings: Record<string, string>,
): Promise<Sandbox> {
  const controllers = await loadControllers(fileURLToPath(module));
  const sandbox = await local.startSandbox(workspace, controllers);
  sandbox.env.PAWL_LOAD = fileURLToPath(module);
  const pawl = await sandboxed(workspace, sandbox, settings, (without) =>
    declaredRules(controllers, settings, without),
  );
  let daemon = await pawl.start('run');
  return {
    kube: sandbox.kube,
    env: pawl.env,
    pawl: (...args) => pawl.output(args),
    async crash(): Promise<void> {
      await daemon.stop('SIGKILL');
      daemon = await pawl.start('run');
    },
    logs: () => daemon.output,
    close: () => workspace.close(),
  };
}

/** Runs the controllers of `module` as a user with just the permissions that they declare under `settings`. */
export function startSandbox(module: URL, settings: Record<string, string> = {}): Promise<Sandbox> {
  const workspace = new Workspace();
  return workspace.closingOnFailure(sandboxIn(workspace, module, settings));
}
