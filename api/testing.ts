/** `pawl/testing`: a controller on a real control plane and a real Temporal, on this machine. */
import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { loadControllers } from '../cli/launch.ts';
import { PAWL, sandboxed } from '../cli/sandboxed.ts';
import type { Kube } from '../clients/kubernetes/client.ts';
import { eventually } from '../sandbox/eventually.ts';
import * as local from '../sandbox/sandbox.ts';
import { Workspace } from '../sandbox/workspace.ts';

export { eventually };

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

/** Runs the controllers of `module` as a user with just the permissions that they declare under `settings`. */
export async function startSandbox(module: URL, settings: Record<string, string> = {}): Promise<Sandbox> {
  const controllers = await loadControllers(fileURLToPath(module));
  const workspace = new Workspace();
  try {
    const sandbox = await local.startSandbox(workspace, controllers);
    sandbox.env.PAWL_LOAD = fileURLToPath(module);
    const pawl = await sandboxed(workspace, sandbox, controllers, settings);
    const { env } = pawl;
    let daemon = await pawl.start('run');
    return {
      kube: sandbox.kube,
      env,
      pawl: async (...args) => (await promisify(execFile)(process.execPath, [PAWL, ...args], { env })).stdout,
      async crash(): Promise<void> {
        await daemon.stop('SIGKILL');
        daemon = await pawl.start('run');
      },
      logs: () => daemon.output,
      close: () => workspace.close(),
    };
  } catch (error) {
    await workspace.close();
    throw error;
  }
}
