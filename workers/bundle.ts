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
import { RECONCILE_WORKFLOW, type Controller } from '../starters/controller.ts';

/** Where `npm run build` leaves a controller's bundled workflow code. */
export function bundlePath(workflows: URL): string {
  return fileURLToPath(workflows).replace(/(\.[cm]?[jt]s)?$/, '.bundle.js');
}

const OWN_WORKFLOWS = fileURLToPath(new URL('../workflows/own.js', import.meta.url));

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

/** Bundles `entry`. The module at `workflowsPath` must export each of `kinds`, or those workflows would fail for ever. */
async function bundle(entry: string, workflowsPath: string, kinds: string[]): Promise<string> {
  let exported: string[] | undefined;
  // Under a linked or an isolated install, Temporal's SDK cannot be found from the user's folder.
  const ours = createRequire(import.meta.url).resolve.paths('@temporalio/workflow') ?? [];
  const { code } = await bundleWorkflowCode({
    workflowsPath: entry,
    logger: new DefaultLogger('WARN'),
    workflowInterceptorModules: [fileURLToPath(new URL('../workflows/interceptors.js', import.meta.url))],
    // The loop keeps no state outside its instances, so workflows share one copy of it and of the SDK.
    preloadModules: [fileURLToPath(new URL('../workflows/lifecycle.js', import.meta.url))],
    webpackConfigHook: ({ resolve, plugins = [], ...config }) => ({
      ...config,
      plugins: [...plugins, exportsOf(workflowsPath, (names) => (exported = names))],
      resolve: {
        ...resolve,
        alias: {
          ...(resolve?.alias as object),
          ...(entry !== workflowsPath && { [OWN_WORKFLOWS]: workflowsPath }),
        },
        modules: [...(resolve?.modules ?? []), ...ours],
      },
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

export function buildBundle({
  workflows,
  reconcilers,
}: Pick<Controller, 'workflows' | 'reconcilers'>): Promise<string> {
  const path = fileURLToPath(workflows);
  const kinds = reconcilers.flatMap(({ resource, hasWorkflow }) => (hasWorkflow ? resource.kind : []));
  // Kinds with `reconcile` run Pawl's own workflow, whose module also exports the controller's.
  return bundle(kinds.length === reconcilers.length ? path : fileURLToPath(RECONCILE_WORKFLOW), path, kinds);
}

/** A user's own workflow has no prebuilt bundle, so it is bundled as the worker starts. */
export async function bundleOf(controller: Controller): Promise<WorkflowBundleOption> {
  const codePath = bundlePath(controller.workflows);
  if (existsSync(codePath)) return { codePath };
  const code = await buildBundle(controller).catch((error: unknown) => {
    if (error instanceof UsageError) throw error;
    throw new UsageError(
      `cannot bundle ${fileURLToPath(controller.workflows)}, which may import only pawl/workflow, pure code and types: ${messageOf(error)}`,
    );
  });
  return { code };
}
