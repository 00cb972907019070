// Bundles the fixtures' workflows into the file that the argument names. See `fixtureBundle`.
import { rename, writeFile } from 'node:fs/promises';
import { fileURLToPath } from 'node:url';
import { bundleWorkflowCode, DefaultLogger } from '@temporalio/worker';

const pathOf = (relative) => fileURLToPath(new URL(relative, import.meta.url));
const { code } = await bundleWorkflowCode({
  workflowsPath: pathOf('../fixtures/all-workflows.js'),
  workflowInterceptorModules: ['../../dist/workflows/interceptors.js', '../fixtures/held-timers.js'].map(
    pathOf,
  ),
  preloadModules: [pathOf('../../dist/workflows/lifecycle.js')],
  logger: new DefaultLogger('WARN'),
});
// Another test file may be reading it.
const [target] = process.argv.slice(2);
await writeFile(`${target}.${process.pid}`, code);
await rename(`${target}.${process.pid}`, target);
