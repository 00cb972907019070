import { randomInt } from 'node:crypto';
import { setMaxListeners } from 'node:events';
import { mkdtempSync } from 'node:fs';
import { rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import getPort, { portNumbers } from 'get-port';
import { Daemon } from './daemon.ts';

export const LOOPBACK = '127.0.0.1';

/**
 * A port for a program that will listen later. The port is below the range that the system assigns automatically, so
 * no other socket is assigned it before the program listens, or while the program restarts.
 */
export function freePort(): Promise<number> {
  return getPort({ host: LOOPBACK, port: portNumbers(randomInt(11_000, 29_000), 29_999) });
}

/** A temporary folder and the programs that run in it. `close` kills the programs and removes the folder. */
export class Workspace {
  readonly directory = mkdtempSync(join(tmpdir(), 'pawl-'));
  readonly #closing = new AbortController();
  readonly #daemons: Daemon[] = [];

  constructor(interrupt?: AbortSignal) {
    setMaxListeners(0, this.signal);
    if (interrupt?.aborted) this.#closing.abort();
    interrupt?.addEventListener('abort', () => this.#closing.abort());
  }

  /** Aborts when the workspace closes or its owner is interrupted. */
  get signal(): AbortSignal {
    return this.#closing.signal;
  }

  path(name: string): string {
    return join(this.directory, name);
  }

  /** Returns the file's path. */
  async write(name: string, content: string): Promise<string> {
    await writeFile(this.path(name), content, { mode: 0o600 });
    return this.path(name);
  }

  start(name: string, command: string[], env?: NodeJS.ProcessEnv): Daemon {
    this.signal.throwIfAborted();
    const logFile = this.path(`${name}-${this.#daemons.length}.log`);
    const daemon = new Daemon({ name, command, logFile, env });
    this.#daemons.push(daemon);
    return daemon;
  }

  /** For a set-up whose caller has nothing to close unless it succeeds. */
  async closingOnFailure<T>(setUp: Promise<T>): Promise<T> {
    try {
      return await setUp;
    } catch (error) {
      await this.close();
      throw error;
    }
  }

  /** Programs get no graceful stop, since their data is deleted anyway. */
  async close(): Promise<void> {
    this.#closing.abort();
    await Promise.all(this.#daemons.map((daemon) => daemon.stop()));
    await rm(this.directory, { recursive: true, force: true });
  }
}

/** Runs `work` in a workspace, and always closes the workspace. An interruption is not an error. */
export async function inWorkspace(
  interrupt: AbortSignal,
  work: (workspace: Workspace) => Promise<void>,
): Promise<void> {
  const workspace = new Workspace(interrupt);
  try {
    await work(workspace);
  } catch (error) {
    if (!interrupt.aborted) throw error;
  } finally {
    await workspace.close();
  }
}
