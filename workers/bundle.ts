import { existsSync, realpathSync } from 'node:fs';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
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

export async function buildBundle({
  workflows,
  reconcilers,
}: Pick<Controller, 'workflows' | 'reconcilers'>): Promise<string> {
  const path = fileURLToPath(workflows);
  const kinds = reconcilers.flatMap(({ resource, hasWorkflow }) => (hasWorkflow ? resource.kind : []));
  if (kinds.length === reconcilers.length) return bundle(path, path, kinds);

  // The other kinds run Pawl's own workflow, so an entry joins the two modules.
  const folder = await mkdtemp(join(tmpdir(), 'pawl-bundle-'));
  const [own, standard] = [path, fileURLToPath(RECONCILE_WORKFLOW)].map((each) => JSON.stringify(each));
  try {
    const entry = join(folder, 'workflows.js');
    await writeFile(entry, `export * from ${own ?? ''}; export { default } from ${standard ?? ''};`);
    return await bundle(entry, path, kinds);
  } finally {
    await rm(folder, { recursive: true });
  }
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
