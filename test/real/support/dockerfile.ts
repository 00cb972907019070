// Builds Pawl's image as a folder, by the steps of its Dockerfile, with no container engine. The RUN steps install
// packages, so they use this machine's network.
import { execFile } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { promisify } from 'node:util';
import envPaths from 'env-paths';
import { packageRoot } from '../../../clients/package-root.ts';
import type { Image } from './container.ts';
import { real } from './programs.ts';

const run = async (program: string, ...args: string[]) =>
  (await promisify(execFile)(program, args, { cwd: packageRoot, maxBuffer: 2 ** 26 })).stdout.trim();

function runIn({ root, workdir, env }: Image, aptConfig: string, script: string) {
  const { NODE_EXTRA_CA_CERTS: authorities } = process.env;
  const variables = {
    PATH: '/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin',
    HOME: '/root',
    ...env,
  };
  const lent = (variable: string, file: string) => [
    '--ro-bind',
    file,
    `/run/${variable}`,
    '--setenv',
    variable,
    `/run/${variable}`,
  ];
  return run(
    ...[
      'bwrap',
      '--die-with-parent',
      '--unshare-user',
      '--uid',
      '0',
      '--gid',
      '0',
      '--unshare-pid',
      '--clearenv',
    ],
    ...['--bind', root, '/', '--proc', '/proc', '--dev', '/dev', '--tmpfs', '/run'],
    ...['--ro-bind', '/etc/resolv.conf', '/etc/resolv.conf', ...lent('APT_CONFIG', aptConfig)],
    ...(authorities ? lent('NODE_EXTRA_CA_CERTS', authorities) : []),
    ...Object.entries(variables).flatMap(([name, value]) => ['--setenv', name, value]),
    ...['--chdir', workdir, 'sh', '-c', script],
  );
}

/** As in Docker, a folder's contents are copied and not the folder itself. */
async function copy(source: string, target: string, intoFolder: boolean) {
  const isFolder = statSync(source).isDirectory();
  mkdirSync(isFolder || intoFolder ? target : dirname(target), { recursive: true });
  await run('cp', '-a', isFolder ? `${source}/.` : source, target);
}

/** Builds the Dockerfile in `context`, in `folder`. It does not read .dockerignore. */
export async function build(context: string, folder: string): Promise<Image> {
  mkdirSync(folder, { recursive: true });
  const aptConfig = join(folder, 'apt.conf');
  // The build has only one user, so apt cannot switch to its own.
  writeFileSync(aptConfig, 'APT::Sandbox::User "root";');
  const stages = new Map<string, Image>();
  let image: Image;

  const steps = {
    async FROM(base: string, _as: string, name = 'final') {
      stages.set(name, (image = { root: join(folder, name), workdir: '/', env: {} }));
      await copy(real(base.replace(':', '-')), image.root, true);
    },
    WORKDIR: (path: string) => mkdirSync(join(image.root, (image.workdir = path)), { recursive: true }),
    async COPY(...words: string[]) {
      const from = words[0].startsWith('--from=') ? stages.get(words.shift().slice(7)).root : context;
      const target = words.pop();
      for (const source of words)
        await copy(
          join(from, source),
          join(image.root, resolve(image.workdir, target)),
          target.endsWith('/'),
        );
    },
    RUN: (...words: string[]) => runIn(image, aptConfig, words.join(' ')),
    ENV: (...pairs: string[]) =>
      Object.assign(image.env, Object.fromEntries(pairs.map((pair) => pair.split(/=(.*)/)))),
    USER: (user: string) => (image.user = user),
    EXPOSE: () => undefined,
    ENTRYPOINT: (...words: string[]) => (image.entrypoint = JSON.parse(words.join(' '))),
    CMD: (...words: string[]) => (image.cmd = JSON.parse(words.join(' '))),
  };
  for (const line of readFileSync(join(context, 'Dockerfile'), 'utf8').match(/^[^#\n].*/gm)) {
    const [instruction, ...words] = line.split(' ');
    if (!steps[instruction]) throw new Error(`this builder does not know ${instruction}`);
    await steps[instruction](...words);
  }
  for (const { root } of stages.values()) if (root !== image.root) rmSync(root, { recursive: true });
  return image;
}

/**
 * The image of a commit, and a folder with the files that it was built from. With no commit, of the tracked files as they
 * are now. The last build under each `name` is kept in Pawl's cache folder.
 */
export async function buildImage(name: string, commit?: string): Promise<Image & { context: string }> {
  // `stash create` fails if a file was touched and not changed, unless `status` has noticed that.
  await run('git', 'status', '--short');
  commit ??= (await run('git', 'stash', 'create')) || 'HEAD';
  const ignored = (await run('git', 'show', `${commit}:.dockerignore`)).split('\n');
  const entries = (await run('git', 'ls-tree', commit))
    .split('\n')
    .filter((entry) => !ignored.includes(entry.split('\t')[1]));
  const folder = join(envPaths('pawl', { suffix: '' }).cache, `image-${name}`);
  const built = join(folder, `${createHash('sha256').update(entries.join()).digest('hex')}.json`);

  if (!existsSync(built)) {
    const [context, archive] = [join(folder, 'context'), join(folder, 'context.tar')];
    rmSync(folder, { recursive: true, force: true });
    mkdirSync(context, { recursive: true });
    await run(
      'git',
      'archive',
      `--output=${archive}`,
      commit,
      ...entries.map((entry) => entry.split('\t')[1]),
    );
    await run('tar', '-xf', archive, '-C', context);
    writeFileSync(built, JSON.stringify({ ...(await build(context, folder)), context }));
  }
  return JSON.parse(readFileSync(built, 'utf8'));
}
