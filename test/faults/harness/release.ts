// Altered copies of the built package: an imagined next release, and ones that lack a guard.
import { cp, symlink, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { packageRoot } from '../../../clients/package-root.ts';
import { exec } from '../../support/pawl.ts';
import { unique, workspace } from '../../support/stack.ts';
import { patchedFiles, type Patch } from './patches.ts';

/** Returns the path of its `pawl` command. */
export async function buildRelease(controller: string, patches: Patch[]) {
  const root = workspace.path(unique('release'));
  for (const each of ['dist', 'package.json', 'scripts/bundle.js'])
    await cp(join(packageRoot, each), join(root, each), { recursive: true });
  await symlink(join(packageRoot, 'node_modules'), join(root, 'node_modules'));
  for (const [file, text] of patchedFiles(patches)) await writeFile(join(root, 'dist', file), text);
  const { code, stderr } = await exec(process.execPath, [join(root, 'scripts/bundle.js'), controller]);
  if (code !== 0) throw new Error(stderr);
  await writeFile(
    join(root, 'pawl.js'),
    "import { run } from './dist/cli/launch.js'; import { controllers } from './dist/controllers/index.js'; await run(...controllers);",
  );
  return join(root, 'pawl.js');
}
