import { spawn, type ChildProcess } from 'node:child_process';
import { closeSync, openSync, readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { oneLine } from '../domain/text.ts';

const START_TIMEOUT_MS = 120_000;

/**
 * A subshell runs beside the program, and kills the program's process group when a pipe from this process closes.
 * The kernel closes the pipe however this process ends, SIGKILL included, so no program is left behind.
 */
const TETHER = 'exec 3<&0; (read _ <&3; kill -s KILL 0) & exec "$@" </dev/null 3<&-';

export interface DaemonOptions {
  name: string;
  command: string[];
  /** Without one, the program shares this process's output. */
  logFile?: string;
  env?: NodeJS.ProcessEnv;
}

/** A background program in a process group of its own, so that Ctrl-C does not reach the program. */
export class Daemon {
  /** Resolves with the exit code, or the signal that ended the program. */
  readonly exited: Promise<number | string>;
  readonly #child: ChildProcess;
  running = true;

  constructor(readonly options: DaemonOptions) {
    const output = options.logFile ? openSync(options.logFile, 'a') : 'inherit';
    this.#child = spawn('/bin/sh', ['-c', TETHER, options.name, ...options.command], {
      detached: true,
      stdio: ['pipe', output, output],
      env: { ...process.env, ...options.env },
    });
    if (output !== 'inherit') closeSync(output);
    this.exited = new Promise<number | string>((resolve) => {
      this.#child
        .on('exit', (code, signal) => resolve(code ?? signal ?? 1))
        .on('error', ({ message }) => resolve(message));
    }).finally(() => {
      this.running = false;
      this.#child.stdin?.destroy();
    });
  }

  get pid(): number | undefined {
    return this.#child.pid;
  }

  get output(): string {
    return this.options.logFile ? readFileSync(this.options.logFile, 'utf8') : '';
  }

  /** Rejects when the program ends, with the end of its log. */
  async crashed(): Promise<never> {
    const code = await this.exited;
    throw new Error(`${this.options.name} exited (${code}): ${this.#endOfLog()}`);
  }

  /** Polls `probe` until it gives a truthy value, for as long as the program lives. */
  async until<T>(probe: () => Promise<T | undefined | false>, signal?: AbortSignal): Promise<T> {
    const deadline = Date.now() + START_TIMEOUT_MS;
    while (this.running) {
      const result = await probe().catch(() => undefined);
      if (result) return result;
      if (Date.now() > deadline)
        throw new Error(`${this.options.name} did not get ready: ${this.#endOfLog()}`);
      await sleep(100, undefined, { signal });
    }
    return this.crashed();
  }

  send(signal: NodeJS.Signals): void {
    this.#child.kill(signal);
  }

  stop(signal: NodeJS.Signals = 'SIGKILL'): Promise<number | string> {
    this.send(signal);
    return this.exited;
  }

  #endOfLog(): string {
    return oneLine(this.output.trim().split('\n').slice(-2).join(' ').slice(-400));
  }
}
