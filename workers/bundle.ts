import { existsSync } from 'node:fs';
import { createRequire } from 'node:module';
import { fileURLToPath } from 'node:url';
import { bundleWorkflowCode, DefaultLogger, type WorkflowBundleOption } from '@temporalio/worker';
import { messageOf, UsageError } from '../domain/errors.ts';
import type { Controller } from '../starters/controller.ts';

/** Where `npm run build` leaves a controller's bundled workflow code. */
export function bundlePath({ workflows }: Controller): string {
  return fileURLToPath(workflows).replace(/(\.[cm]?[jt]s)?$/, '.bundle.js');
}

export async function buildBundle(workflows: URL): Promise<string> {
  const workflowsPath = fileURLToPath(workflows);
  // Under a linked or an isolated install, Temporal's SDK cannot be found from the user's folder.
  const ours = createRequire(import.meta.url).resolve.paths('@temporalio/workflow') ?? [];
  const { code } = await bundleWorkflowCode({
    workflowsPath,
    logger: new DefaultLogger('WARN'),
    // The loop keeps no state outside its instances, so workflows share one copy of it and of the SDK.
    preloadModules: [fileURLToPath(new URL('../workflows/lifecycle.js', import.meta.url))],
    webpackConfigHook: ({ resolve, ...config }) => ({
      ...config,
      resolve: { ...resolve, modules: [...(resolve?.modules ?? []), ...ours] },
    }),
  });
  return code;
}

/** A user's controller has no prebuilt bundle, so its workflow code is bundled as the worker starts. */
export async function bundleOf(controller: Controller): Promise<WorkflowBundleOption> {
  const codePath = bundlePath(controller);
  if (existsSync(codePath)) return { codePath };
  const code = await buildBundle(controller.workflows).catch((error: unknown) => {
    throw new UsageError(
      `cannot bundle ${fileURLToPath(controller.workflows)}, which may import only pawl/workflow, pure code and types: ${messageOf(error)}`,
    );
  });
  return { code };
}
