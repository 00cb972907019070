// One controller's watcher and worker, with a proxy on every side and a Temporal of their own.
import { writeFile } from 'node:fs/promises';
import { writeKubeconfig } from '../../../sandbox/control-plane.ts';
import { PAWL, type PawlProcess } from '../../support/pawl.ts';
import { tcpProxy } from '../../support/proxies.ts';
import { sandbox, workspace } from '../../support/stack.ts';
import { NEXT_RELEASE } from './patches.ts';
import { buildRelease } from './release.ts';
import type { Copy, Scenario, Setting } from './scenario.ts';
import { Traffic } from './traffic.ts';

type Role = 'watcher' | 'worker';

/** What an undisturbed run did and left. */
interface Reference {
  copy: Copy;
  acts: string[];
  writes: string[];
  /** The writes that followed from the first act. */
  creation: string[];
  settled: unknown;
  removed: unknown;
}

const TOKEN_FILE = workspace.path('token');

export class Site {
  /** The release that `start` runs unless it is told otherwise. */
  release = PAWL;
  reference: Reference;
  traffic: Traffic;
  #running: { role: Role; release: string; process: PawlProcess }[] = [];
  #next?: Promise<string>;
  #frozen?: PawlProcess;

  constructor(
    public scenario: Scenario,
    public setting: Setting,
    public temporalLink,
  ) {
    this.traffic = new Traffic(setting);
  }

  static async open(scenario: Scenario) {
    const site = new Site(scenario, await scenario.prepare(), await tcpProxy(sandbox.address));
    const { installation, api } = site.setting;
    await writeFile(TOKEN_FILE, site.traffic.token);
    const access = { server: api.server, tokenFile: TOKEN_FILE };
    Object.assign(installation.env, {
      KUBECONFIG: await writeKubeconfig(workspace.path('rotating'), access),
      TEMPORAL_ADDRESS: site.temporalLink.address,
    });
    installation.flags.push('--sweep-interval=2s', '--watch-timeout=5s', '--shutdown-grace=1s');
    await site.restore();
    await site.setting.started?.();
    return site;
  }

  process(role: Role) {
    return this.#running.find((each) => each.role === role).process;
  }

  nextRelease() {
    return (this.#next ??= buildRelease(this.setting.installation.controller, NEXT_RELEASE));
  }

  start(role: Role, release = this.release, env = {}) {
    const process = this.setting.installation.launch(role, [], env, release);
    this.#running.push({ role, release, process });
    return process.ready();
  }

  async stop(role: Role, signal: NodeJS.Signals, release = this.release, spared?: PawlProcess) {
    const stopping = this.#running.filter(
      (each) => each.role === role && each.release === release && each.process !== spared,
    );
    this.#running = this.#running.filter((each) => !stopping.includes(each));
    await Promise.all(stopping.map(({ process }) => process.daemon.stop(signal)));
  }

  /** Replaces the worker by one that has its token in its kubeconfig, and so cannot follow a later rotation. */
  async inlineToken() {
    const access = { server: this.setting.api.server, token: this.traffic.token };
    const KUBECONFIG = await writeKubeconfig(workspace.path('inline'), access);
    await Promise.all([this.stop('worker', 'SIGTERM'), this.start('worker', this.release, { KUBECONFIG })]);
  }

  /** Freezes the worker, and starts a second. */
  async freezeWorker() {
    this.#frozen = this.process('worker');
    process.kill(this.#frozen.daemon.pid, 'SIGSTOP');
    // Temporal would hand a task to each poll that the frozen worker left open, and wait for each to time out.
    this.temporalLink.down();
    this.temporalLink.up();
    await this.start('worker');
  }

  /** Thaws the frozen worker, if there is one, and stops the second. */
  async thawWorker() {
    const frozen = this.#frozen;
    if (!frozen) return;
    this.#frozen = undefined;
    process.kill(frozen.daemon.pid, 'SIGCONT');
    await this.stop('worker', 'SIGTERM', this.release, frozen);
  }

  async rotateToken(token: string) {
    await writeFile(TOKEN_FILE, `${token}\n`);
    this.traffic.token = token;
  }

  /** Leaves one watcher and one worker of `release`, and nothing broken. No process may have ended by itself. */
  async restore() {
    this.traffic.gate = undefined;
    this.temporalLink.up();
    await this.thawWorker();
    const dead = this.#running.find(({ process }) => !process.daemon.running);
    this.#running = this.#running.filter(({ process }) => process.daemon.running);
    for (const { role, release } of this.#running)
      if (release !== this.release) await this.stop(role, 'SIGTERM', release);
    const missing = (['watcher', 'worker'] as const).filter(
      (role) => !this.#running.some((each) => each.role === role),
    );
    await Promise.all(missing.map((role) => this.start(role)));
    await dead?.process.daemon.crashed();
  }
}
