/** Keeps `pawl run` going on a module that someone is editing. Node cannot unload a module, so each edit gets a new process. */
import { existsSync } from 'node:fs';
import { basename, dirname, join, resolve, sep } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { watch } from 'chokidar';
import { messageOf } from '../domain/errors.ts';
import { Daemon } from '../sandbox/daemon.ts';

/** A compiler or an editor writes several files in a burst. */
const QUIET_MS = 200;
const CODE = /\.([cm]?[jt]s|json)$/;

const say = (text: string): void => void process.stderr.write(`pawl: ${text}\n`);

/** The nearest folder with a package.json, or else the module's own. */
function projectOf(module: string): string {
  for (let folder = dirname(module); folder !== dirname(folder); folder = dirname(folder))
    if (existsSync(join(folder, 'package.json'))) return folder;
  return dirname(module);
}

export interface Reload {
  modules: string[];
  /** What starts Pawl. */
  command: string[];
  /** Runs before each start. */
  prepare: () => Promise<void>;
  signal: AbortSignal;
}

/** An edit beside a module restarts Pawl. An edit elsewhere in the module's project first runs `npm run build`. */
export async function runAndReload({ modules, command, prepare, signal }: Reload): Promise<void> {
  const places = modules.map((path) => ({
    output: dirname(resolve(path)),
    project: projectOf(resolve(path)),
  }));
  const [toBuild, state] = [new Set<string>(), { restart: true, edits: 0 }];
  const within = (path: string, folder: string): boolean => path.startsWith(folder + sep);

  const projects = places.map(({ project }) => project);
  const watcher = watch(projects, {
    ignoreInitial: true,
    ignored: (path) => /^(node_modules$|\.)/.test(basename(path)) && !projects.includes(path),
  });
  watcher.on('error', (error) => say(`cannot watch for edits: ${messageOf(error)}`));
  watcher.on('all', (_event, path) => {
    if (!CODE.test(path)) return;
    state.edits++;
    for (const { output, project } of places)
      if (within(path, output)) state.restart = true;
      else if (within(path, project)) toBuild.add(project);
  });

  async function build(project: string): Promise<void> {
    toBuild.delete(project);
    say('building');
    const npm = ['npm', '--prefix', project, 'run', '--silent', '--if-present', 'build'];
    if ((await new Daemon({ name: 'build', command: npm }).exited) !== 0) say('the build failed');
  }

  let running: Daemon | undefined;
  async function restart(): Promise<void> {
    state.restart = false;
    const old = running;
    running = undefined;
    if (old) say('reloading');
    await old?.stop('SIGTERM');
    await prepare();
    const started = (running = new Daemon({ name: 'pawl', command }));
    void started.exited.then(
      () => running === started && !signal.aborted && say('stopped until the next edit'),
    );
  }

  try {
    for (;;) {
      const { edits } = state;
      await sleep(QUIET_MS, undefined, { signal });
      const [project] = toBuild;
      if (edits !== state.edits) continue;
      if (project) await build(project);
      else if (state.restart)
        await restart().catch((error: unknown) => say(`stopped until the next edit: ${messageOf(error)}`));
    }
  } finally {
    await Promise.all([watcher.close(), running?.stop('SIGTERM')]);
  }
}
