/** `pawl/testing`: a controller on a real control plane and a real Temporal, on this machine. */
import { fileURLToPath } from 'node:url';
import { loadControllers } from '../cli/launch.ts';
import { sandboxed } from '../sandbox/sandboxed.ts';
import type { Kube } from '../clients/kubernetes/client.ts';
import { eventually } from '../sandbox/eventually.ts';
import * as local from '../sandbox/sandbox.ts';
import { Workspace } from '../sandbox/workspace.ts';
import { declaredRules } from '../starters/permissions.ts';

export { eventually };

// For a controller's own stand-ins and demo.
export { inlineKubeconfig, type Access, type ApiServer } from '../sandbox/control-plane.ts';
export { SIMULATE, ZONES } from '../sandbox/kubelet.ts';
export { startMoto } from '../sandbox/moto.ts';
export { react } from '../sandbox/react.ts';
export type { Stage } from '../sandbox/stage.ts';
export { LOOPBACK, Workspace } from '../sandbox/workspace.ts';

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

/** Runs the controllers of `module` as a user with just the permissions that they declare under `settings`. */
export async function startSandbox(module: URL, settings: Record<string, string> = {}): Promise<Sandbox> {
  const controllers = await loadControllers(fileURLToPath(module));
  const workspace = new Workspace();
  try {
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
  } catch (error) {
    await workspace.close();
    throw error;
  }
}
