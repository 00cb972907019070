// Prebuilds the workflow bundles, so that a worker starts without running webpack. An argument names one controller.
import { writeFile } from 'node:fs/promises';
import { controllers } from '../dist/controllers/index.js';
import { RECONCILE_WORKFLOW } from '../dist/starters/controller.js';
import { buildBundle, bundlePath } from '../dist/workers/bundle.js';

const [only] = process.argv.slice(2);
const all = [...controllers, { workflows: RECONCILE_WORKFLOW, reconcilers: [] }];
for (const each of all.filter(({ name }) => name === (only ?? name)))
  await writeFile(bundlePath(each.workflows), await buildBundle(each));
