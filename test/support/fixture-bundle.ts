import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { packageRoot } from '../../clients/package-root.ts';
import { exec } from './pawl.ts';
import { sandbox } from './stack.ts';

/** The path of the bundle of test/fixtures/all-workflows.js. It is built once for each sandbox, from `dist`. */
export async function fixtureBundle() {
  const path = join(dirname(sandbox.kubeconfig), 'fixtures.bundle.js');
  if (existsSync(path)) return path;
  const script = join(packageRoot, 'test/support/bundle-fixtures.js');
  const { code, stderr } = await exec(process.execPath, [script, path]);
  if (code !== 0) throw new Error(stderr);
  return path;
}
