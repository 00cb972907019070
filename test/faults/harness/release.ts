// Altered copies of the built package: an imagined next release, and ones that lack a guard.
import { cp, readFile, symlink, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { packageRoot } from '../../../sandbox/programs.ts';
import { exec } from '../../support/pawl.ts';
import { unique, workspace } from '../../support/stack.ts';

type Patch = [file: string, from: string, to: string];

/** Half of the steps change their names, all change the shape of their results, and so does carried state. */
export const NEXT_RELEASE: Patch[] = [
  [
    'workflows/running-pass.js',
    '[this.#schedule(name,',
    "[this.#schedule(name.length % 2 ? name + 'Next' : name,",
  ],
  ['activities/runtime.js', '[\n        name,', "[\n        name.length % 2 ? name + 'Next' : name,"],
  [
    'activities/runtime.js',
    'seen: seenOf(step.resource), value }',
    'seen: seenOf(step.resource), value: { next: value } }',
  ],
  ['workflows/running-pass.js', 'return reply.value;', 'return reply.value?.next;'],
  ['workflows/running-pass.js', '{ value, uid:', '{ value: { next: value }, uid:'],
  ['workflows/running-pass.js', 'this.state.memory?.value;', 'this.state.memory?.value.next;'],
  ['workflows/lifecycle.js', 'carried?.version === 1', 'carried?.version === 2'],
  ['workflows/lifecycle.js', '{ version: 1,', '{ version: 2,'],
];

/** Returns the path of its `pawl` command. */
export async function buildRelease(controller: string, patches: Patch[]) {
  const root = workspace.path(unique('release'));
  for (const each of ['dist', 'package.json', 'scripts/bundle.js'])
    await cp(join(packageRoot, each), join(root, each), { recursive: true });
  await symlink(join(packageRoot, 'node_modules'), join(root, 'node_modules'));
  for (const [file, from, to] of patches) {
    const path = join(root, 'dist', file);
    const text = await readFile(path, 'utf8');
    if (!text.includes(from)) throw new Error(`dist/${file} no longer holds: ${from}`);
    await writeFile(
      path,
      text.replace(from, () => to),
    );
  }
  const { code, stderr } = await exec(process.execPath, [join(root, 'scripts/bundle.js'), controller]);
  if (code !== 0) throw new Error(stderr);
  await writeFile(join(root, 'pawl.js'), "await (await import('./dist/cli/launch.js')).run();");
  return join(root, 'pawl.js');
}
