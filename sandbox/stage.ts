/** What a demo scene works with. */
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import logUpdate from 'log-update';
import type { Daemon } from './daemon.ts';
import type { Sandbox } from './sandbox.ts';
import type { Workspace } from './workspace.ts';
import { colors } from '../clients/colors.ts';
import type { Sandboxed } from './sandboxed.ts';

const SCENE_TIMEOUT_MS = 120_000;

/** A controller's part of `pawl demo`. */
export interface Demo {
  /** As a person would type them. Shorten any wait that would be too long to watch. */
  settings?: Record<string, string>;
  play(stage: Stage): Promise<void>;
}

export class Stage {
  /** Whether pictures can be redrawn in place. */
  readonly live = process.stdout.isTTY;
  #picture = '';

  static async open(workspace: Workspace, sandbox: Sandbox, pawl: Sandboxed): Promise<Stage> {
    const [watcher, worker] = await Promise.all([pawl.start('watcher'), pawl.start('worker')]);
    return new Stage(workspace.signal, sandbox, pawl, { watcher, worker });
  }

  private constructor(
    private readonly signal: AbortSignal,
    readonly sandbox: Sandbox,
    readonly pawl: Sandboxed,
    private readonly daemons: Record<'watcher' | 'worker', Daemon>,
  ) {}

  /** Runs a `pawl` command as a person would, and shows what it prints. */
  async command(line: string): Promise<void> {
    this.say(`\n${colors.bold(`$ pawl ${line}`)}`);
    const child = spawn(process.execPath, [this.pawl.entry, ...line.split(' ')], {
      env: this.pawl.env,
      signal: this.signal,
      stdio: ['ignore', 'inherit', 'inherit'],
    });
    const [code] = (await once(child, 'exit')) as [number | null];
    if (code !== 0) throw new Error(`"pawl ${line}" failed`);
    this.say();
  }

  /** Runs a `pawl` command unseen, and returns its output. */
  async output(line: string): Promise<string> {
    const { entry, env } = this.pawl;
    return (
      await promisify(execFile)(process.execPath, [entry, ...line.split(' ')], { env, signal: this.signal })
    ).stdout;
  }

  /** Kills the worker with SIGKILL, and starts another. */
  async crashWorker(): Promise<void> {
    await this.daemons.worker.stop('SIGKILL');
    this.daemons.worker = await this.pawl.start('worker');
  }

  /** Prints a lasting line, above the live picture if there is one. */
  say(text = ''): void {
    if (this.#picture) logUpdate.clear();
    process.stdout.write(`${text}\n`);
    if (this.#picture) logUpdate(this.#picture);
  }

  /** Redraws the live picture. It shows only on a terminal. */
  draw(picture: string): void {
    if (!this.live) return;
    this.#picture = picture;
    logUpdate(picture);
  }

  /** Leaves the live picture on the screen as it is. */
  freeze(): void {
    if (this.#picture) logUpdate.done();
    this.#picture = '';
  }

  async until(what: string, reached: () => Promise<boolean>): Promise<void> {
    const deadline = Date.now() + SCENE_TIMEOUT_MS;
    while (!(await reached())) {
      await Object.values(this.daemons)
        .find(({ running }) => !running)
        ?.crashed();
      if (Date.now() > deadline) throw new Error(`the demo gave up waiting for ${what}`);
      await sleep(100, undefined, { signal: this.signal });
    }
  }
}
