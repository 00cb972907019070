// Prebuilds each controller's workflow bundle, so that a worker starts without running webpack.
import { writeFile } from 'node:fs/promises';
import { controllers } from '../dist/starters/controllers.js';
import { buildBundle, bundlePath } from '../dist/workers/bundle.js';

const [only] = process.argv.slice(2);
for (const controller of controllers.filter(({ name }) => name === (only ?? name))) {
  await writeFile(bundlePath(controller), await buildBundle(controller.workflows));
}
