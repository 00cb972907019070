/** What a demo scene works with. */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import logUpdate from 'log-update';
import { colors } from '../clients/colors.ts';
import type { CloudEvent, Notice } from '../domain/notifications.ts';
import type { Daemon } from './daemon.ts';
import type { Sandbox } from './sandbox.ts';
import type { Sandboxed } from './sandboxed.ts';

const SCENE_TIMEOUT_MS = 120_000;

/** A controller's part of `pawl demo`. */
export interface Demo {
  /** Settings as a person would type them. Shorten any wait that would be too long to watch. */
  settings?: Record<string, string>;
  play(stage: Stage): Promise<void>;
  /** Commands to try afterwards, each with what it shows. */
  next?: Record<string, string>;
}

/** What a demo scene plays on: the sandbox, Pawl's processes and the terminal. */
export class Stage {
  /** Whether pictures can be redrawn in place. */
  readonly live = process.stdout.isTTY;
  #picture = '';

  constructor(
    private readonly signal: AbortSignal,
    readonly sandbox: Sandbox,
    readonly pawl: Sandboxed,
    private readonly daemons: Record<'watcher' | 'worker', Daemon>,
    private readonly notifications: CloudEvent[],
  ) {}

  /** Waits for the watcher to send a notification of this type, and shows it. */
  async notification(type: Notice['type']): Promise<void> {
    const find = (): CloudEvent | undefined =>
      this.notifications.findLast((each) => each.type.endsWith(`.${type}`));
    await this.until('a notification', () => Promise.resolve(find() !== undefined));
    this.say(`${colors.yellow('Notification, as Slack would get it:')} ${find()?.data.text ?? ''}`);
  }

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

  /** Runs a `pawl` command without showing it, and returns its output. */
  output(line: string): Promise<string> {
    return this.pawl.output(line.split(' '));
  }

  /** Kills the worker with SIGKILL, and starts another. */
  async crashWorker(): Promise<void> {
    await this.daemons.worker.stop('SIGKILL');
    this.daemons.worker = await this.pawl.start('worker');
  }

  /** Prints a line that stays on the screen, above any live picture. */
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
