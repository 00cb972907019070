// Pawl as its users run it: as processes.
import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { packageRoot } from '../../clients/package-root.ts';
import { eventually } from './eventually.ts';
import { env, temporal, unique, workspace } from './stack.ts';

export const PAWL = join(packageRoot, 'bin/pawl.js');

/** Runs a program to its end. */
export function exec(program: string, args: string[], extraEnv = {}) {
  return new Promise<{ code: number; stdout: string; stderr: string }>((resolve) => {
    const options = { env: { ...process.env, ...env, ...extraEnv }, timeout: 150_000, maxBuffer: 2 ** 26 };
    execFile(program, args, options, (error, stdout, stderr) =>
      resolve({ code: error ? Number(error.code ?? -1) : 0, stdout, stderr }),
    );
  });
}

export const pawl = (args: string[], extraEnv = {}) => exec(process.execPath, [PAWL, ...args], extraEnv);

export class PawlProcess {
  daemon;

  constructor(args: string[], extraEnv = {}, entry = PAWL) {
    const command = [process.execPath, entry, ...args, '--listen=127.0.0.1:0', '--log-level=debug'];
    this.daemon = workspace.start(args[0], command, { ...env, ...extraEnv });
  }

  get logs() {
    return this.daemon.output
      .split('\n')
      .slice(0, -1)
      .filter((line) => line.startsWith('{'))
      .map((line) => JSON.parse(line));
  }

  async url() {
    return (await this.daemon.until(async () => this.logs.find(({ msg }) => msg === 'listening'))).url;
  }

  async get(path: string) {
    const response = await fetch((await this.url()) + path);
    return { status: response.status, text: await response.text() };
  }

  async ready() {
    await this.daemon.until(async () => (await this.get('/readyz')).status === 200);
    return this;
  }

  async notReady(cause: RegExp) {
    await eventually(async () =>
      expect(await this.get('/readyz')).toEqual({ status: 503, text: expect.stringMatching(cause) }),
    );
  }

  kill() {
    return this.daemon.stop('SIGKILL');
  }
}

/** A cluster name and a selector of its own, so that its processes touch no other test's resources. */
export class Installation {
  name = unique('c');
  controller = 'zone-aware-update';
  temporal = temporal;
  processes: PawlProcess[] = [];

  constructor(
    public flags: string[] = [],
    public env = {},
  ) {}

  get labels() {
    return { installation: this.name };
  }

  argsWith(flags: string[]) {
    const own = [
      `--controllers=${this.controller}`,
      `--cluster-name=${this.name}`,
      `--selector=installation=${this.name}`,
    ];
    const all = [...own, ...this.flags, ...flags];
    // Here `--selector=` means none at all. Pawl itself refuses an empty one.
    return all.includes('--selector=') ? all.filter((each) => !each.startsWith('--selector=')) : all;
  }

  launch(role: string, flags: string[] = [], extraEnv = {}, entry = PAWL) {
    const launched = new PawlProcess([role, ...this.argsWith(flags)], { ...this.env, ...extraEnv }, entry);
    this.processes.push(launched);
    return launched;
  }

  start(role: string, flags: string[] = [], extraEnv = {}, entry = PAWL) {
    return this.launch(role, flags, extraEnv, entry).ready();
  }

  get cliEnv() {
    return { PAWL_CLUSTER_NAME: this.name, PAWL_CONTROLLERS: this.controller };
  }

  /** Runs an on-call command, given as one line, against this installation. */
  cli(line: string, extraEnv = {}) {
    return pawl(line.split(' '), { ...this.cliEnv, ...extraEnv });
  }

  stop() {
    return Promise.all(this.processes.map((each) => each.kill()));
  }
}

/** A test with an installation of its own, whose processes end with it. */
export function withInstallation(body: (installation: Installation) => Promise<void>) {
  return async () => {
    const installation = new Installation();
    try {
      await body(installation);
    } catch (error) {
      for (const { daemon } of installation.processes) console.error(daemon.output.slice(-3000));
      throw error;
    } finally {
      await installation.stop();
    }
  };
}
