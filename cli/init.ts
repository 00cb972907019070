/** `pawl init`, which writes a new controller's project from the template folder. */
import { execFile } from 'node:child_process';
import { cp, mkdir, readdir, readFile, writeFile } from 'node:fs/promises';
import { basename, join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { packageRoot } from '../clients/package-root.ts';
import { UsageError } from '../domain/errors.ts';
import { Workspace } from '../sandbox/workspace.ts';
import type { Controller } from '../starters/controller.ts';
import { shellLine } from './on-call/output.ts';

const TEMPLATE = join(packageRoot, 'template');
/** npm leaves such files out of a package, or obeys them, so the template holds them without their dot. */
const DOTTED = ['gitignore', 'dockerignore'];
/** The name is also a label's value, which may have 63 characters. */
const MAX_NAME = 60;

/** A name for the package and the controller, from a folder's name. */
export function projectName(folder: string, taken: string[]): string {
  const words =
    basename(folder)
      .normalize('NFKD')
      .toLowerCase()
      .replace(/\p{M}/gu, '')
      .match(/[a-z0-9]+/g) ?? [];
  const name =
    words
      .join('-')
      .slice(0, MAX_NAME)
      .replace(/^[\d-]+|-$/g, '') || 'site';
  return [...taken, 'pawl', 'watcher'].includes(name) ? `my-${name}` : name;
}

/** Packs this copy of Pawl. It is on no registry, and an image's build can reach no file outside the project. */
async function packPawl(workspace: Workspace): Promise<string> {
  const manifest = JSON.parse(await readFile(join(packageRoot, 'package.json'), 'utf8')) as {
    files: string[];
  };
  for (const entry of [...manifest.files.filter((each) => !each.startsWith('!')), 'README.md', 'LICENSE'])
    await cp(join(packageRoot, entry), workspace.path(entry), { recursive: true });
  // npm would run the `prepare` script, which needs Pawl's source.
  await writeFile(
    workspace.path('package.json'),
    JSON.stringify({ ...manifest, scripts: undefined }, null, 2),
  );
  const { stdout } = await promisify(execFile)('npm', ['pack', '--loglevel=error', '--no-json'], {
    cwd: workspace.directory,
  });
  return workspace.path(stdout.trim());
}

export async function init(given: string, controllers: Controller[]): Promise<void> {
  const folder = resolve(given);
  const name = projectName(
    folder,
    controllers.map((each) => each.name),
  );
  const files = new Map(
    (await readdir(TEMPLATE)).map((file) => [DOTTED.includes(file) ? `.${file}` : file, file]),
  );
  await mkdir(folder, { recursive: true });
  const present = (await readdir(folder)).find((file) => files.has(file) || file === 'vendor');
  if (present) throw new UsageError(`${given} has a ${present} already: choose a new or empty folder`);

  const workspace = new Workspace();
  try {
    await cp(await packPawl(workspace), join(folder, 'vendor/pawl.tgz'));
  } finally {
    await workspace.close();
  }
  for (const [target, source] of files) {
    const text = await readFile(join(TEMPLATE, source), 'utf8');
    await writeFile(join(folder, target), text.replace(/\bNAME\b/g, name), { flag: 'wx' });
  }
  const next = [shellLine(['cd', given]), 'npm install', 'npm test', 'npm run dev'];
  process.stdout.write(
    `Wrote the controller "${name}". Its README says more. Next:\n\n  ${next.join('\n  ')}\n`,
  );
}
