import { existsSync, realpathSync } from 'node:fs';
import { createRequire } from 'node:module';
import { fileURLToPath } from 'node:url';
import {
  bundleWorkflowCode,
  DefaultLogger,
  type BundleOptions,
  type WorkflowBundleOption,
} from '@temporalio/worker';
import { messageOf, UsageError } from '../domain/errors.ts';
import type { Controller } from '../starters/controller.ts';

/** Where `npm run build` leaves a controller's bundled workflow code. */
export function bundlePath({ workflows }: Controller): string {
  return fileURLToPath(workflows).replace(/(\.[cm]?[jt]s)?$/, '.bundle.js');
}

type Plugin = NonNullable<Parameters<NonNullable<BundleOptions['webpackConfigHook']>>[0]['plugins']>[number];

/** Has webpack say what a module exports. It cannot tell for CommonJS, and then says nothing. */
function exportsOf(path: string, found: (names: string[]) => void): Plugin {
  return (compiler) => {
    compiler.hooks.afterCompile.tap('pawl', ({ modules, moduleGraph }) => {
      const real = existsSync(path) && realpathSync(path);
      const module = [...modules].find((each) => each.nameForCondition() === real);
      const names = module && moduleGraph.getProvidedExports(module);
      if (Array.isArray(names)) found(names);
    });
  };
}

/** Each of `kinds` must be exported, or its workflows would start and then fail for ever. */
export async function buildBundle(workflows: URL, kinds: string[] = []): Promise<string> {
  const workflowsPath = fileURLToPath(workflows);
  let exported: string[] | undefined;
  // Under a linked or an isolated install, Temporal's SDK cannot be found from the user's folder.
  const ours = createRequire(import.meta.url).resolve.paths('@temporalio/workflow') ?? [];
  const { code } = await bundleWorkflowCode({
    workflowsPath,
    logger: new DefaultLogger('WARN'),
    workflowInterceptorModules: [fileURLToPath(new URL('../workflows/interceptors.js', import.meta.url))],
    // The loop keeps no state outside its instances, so workflows share one copy of it and of the SDK.
    preloadModules: [fileURLToPath(new URL('../workflows/lifecycle.js', import.meta.url))],
    webpackConfigHook: ({ resolve, plugins = [], ...config }) => ({
      ...config,
      plugins: [...plugins, exportsOf(workflowsPath, (names) => (exported = names))],
      resolve: { ...resolve, modules: [...(resolve?.modules ?? []), ...ours] },
    }),
  });
  const missing = kinds.find((kind) => exported && !exported.includes(kind));
  if (missing) {
    throw new UsageError(
      `${workflowsPath} must export a workflow named as its kind: export const ${missing} = lifecycle(…)`,
    );
  }
  return code;
}

/** A user's controller has no prebuilt bundle, so its workflow code is bundled as the worker starts. */
export async function bundleOf(controller: Controller): Promise<WorkflowBundleOption> {
  const codePath = bundlePath(controller);
  if (existsSync(codePath)) return { codePath };
  const kinds = controller.reconcilers.map(({ resource }) => resource.kind);
  const code = await buildBundle(controller.workflows, kinds).catch((error: unknown) => {
    if (error instanceof UsageError) throw error;
    throw new UsageError(
      `cannot bundle ${fileURLToPath(controller.workflows)}, which may import only pawl/workflow, pure code and types: ${messageOf(error)}`,
    );
  });
  return { code };
}
