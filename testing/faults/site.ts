/** One controller's watcher and worker, with a proxy on every side. */
import { writeFile } from 'node:fs/promises';
import { randomUUID } from 'node:crypto';
import { Temporal } from '../../clients/temporal/connection.ts';
import { writeKubeconfig, type Access } from '../../sandbox/control-plane.ts';
import type { Daemon } from '../../sandbox/daemon.ts';
import { freePort, LOOPBACK } from '../../sandbox/workspace.ts';
import type { WholeCopy } from './copy.ts';
import { tcpProxy, type Link } from './proxies.ts';
import type { Rig } from './rig.ts';
import type { KeyWrite, Scenario } from './scenario.ts';
import { Traffic } from './traffic.ts';

const ROLES = ['watcher', 'worker'] as const;
type Role = (typeof ROLES)[number];
const QUICK = ['--sweep-interval=2s', '--watch-timeout=5s', '--shutdown-grace=1s'];

/** What a run with no fault did and left. */
export interface Reference {
  copy: WholeCopy;
  acts: string[];
  writes: string[];
  /** The writes that followed from the first act. */
  creation: string[];
  /** The writes of a pass that has nothing to do. */
  resting: string[];
  keyWrites: KeyWrite[];
  settled: unknown;
  removed: unknown;
}

interface Process {
  role: Role;
  release: string;
  /** Of its health checks and metrics. */
  url: string;
  daemon: Daemon;
}

export class Site {
  readonly traffic: Traffic;
  readonly temporal: Temporal;
  readonly lanes: number;
  /** Set by the first run. */
  reference!: Reference;
  readonly #tokenFile: string;
  #running: Process[] = [];
  #frozen?: Process;

  private constructor(
    readonly rig: Rig,
    readonly scenario: Scenario,
    readonly temporalLink: Link,
  ) {
    this.traffic = new Traffic(rig);
    this.temporal = new Temporal({ namespace: 'default', connection: { address: rig.temporalAddress } });
    this.lanes = scenario.lanes ?? 8;
    this.#tokenFile = rig.workspace.path(`token-${randomUUID()}`);
  }

  static async open(rig: Rig, scenario: Scenario): Promise<Site> {
    const site = new Site(rig, scenario, await tcpProxy(rig.temporalAddress, rig.workspace.signal));
    await site.rotateToken(site.traffic.token);
    return site;
  }

  async close(): Promise<void> {
    await Promise.all(this.#running.splice(0).map(({ daemon }) => daemon.stop()));
    this.traffic.close();
    await this.temporal.close();
  }

  process(role: Role): Process {
    const found = this.#running.find((each) => each.role === role);
    if (!found) throw new Error(`no ${role} is running`);
    return found;
  }

  async start(
    role: Role,
    release = this.rig.release,
    user: Partial<Access> = { tokenFile: this.#tokenFile },
  ): Promise<Process> {
    const { workspace, api, clusterName, flags, env } = this.rig;
    const listen = `${LOOPBACK}:${await freePort()}`;
    const own = [`--cluster-name=${clusterName}`, `--listen=${listen}`];
    const daemon = workspace.start(role, [process.execPath, release, role, ...own, ...QUICK, ...flags], {
      ...env,
      KUBECONFIG: await writeKubeconfig(workspace.path(randomUUID()), { server: api.server, ...user }),
      TEMPORAL_ADDRESS: this.temporalLink.address,
    });
    const url = `http://${listen}`;
    const started = { role, release, url, daemon };
    this.#running.push(started);
    await daemon.until(async () => (await fetch(`${url}/readyz`)).ok, workspace.signal);
    return started;
  }

  async stop(
    role: Role,
    signal: NodeJS.Signals,
    release = this.rig.release,
    spared?: Process,
  ): Promise<void> {
    const stopping = this.#running.filter(
      (each) => each.role === role && each.release === release && each !== spared,
    );
    this.#running = this.#running.filter((each) => !stopping.includes(each));
    await Promise.all(stopping.map(({ daemon }) => daemon.stop(signal)));
  }

  /** Replaces the worker by one that has its token in its kubeconfig, and so cannot follow a later rotation. */
  async inlineToken(): Promise<void> {
    await Promise.all([
      this.stop('worker', 'SIGTERM'),
      this.start('worker', undefined, { token: this.traffic.token }),
    ]);
  }

  /** Starts a second worker and freezes it, so that it can take over later without the wait for a start. */
  async startSpareWorker(): Promise<void> {
    this.#freeze(await this.start('worker'));
  }

  /** Freezes one worker, and thaws the one that was frozen. */
  swapWorkers(): void {
    const thawing = this.#frozen;
    this.#freeze(this.process('worker'));
    thawing?.daemon.send('SIGCONT');
  }

  #freeze(worker: Process): void {
    worker.daemon.send('SIGSTOP');
    // Temporal would hand a task to each poll that the frozen worker left open, and wait for each to time out.
    this.temporalLink.down();
    this.temporalLink.up();
    this.#frozen = worker;
  }

  /** Thaws the frozen worker, if there is one, and stops the other. */
  async thawWorker(): Promise<void> {
    const frozen = this.#frozen;
    if (!frozen) return;
    this.#frozen = undefined;
    frozen.daemon.send('SIGCONT');
    await this.stop('worker', 'SIGTERM', undefined, frozen);
  }

  async rotateToken(token: string): Promise<void> {
    await writeFile(this.#tokenFile, `${token}\n`);
    this.traffic.token = token;
  }

  /** Leaves one watcher and one worker of the rig's release, and nothing broken. No process may have ended by itself. */
  async restore(): Promise<void> {
    this.traffic.gate = undefined;
    this.temporalLink.up();
    await this.thawWorker();
    const dead = this.#running.find(({ daemon }) => !daemon.running);
    this.#running = this.#running.filter(({ daemon }) => daemon.running);
    for (const { role, release } of this.#running)
      if (release !== this.rig.release) await this.stop(role, 'SIGTERM', release);
    const missing = ROLES.filter((role) => !this.#running.some((each) => each.role === role));
    await Promise.all(missing.map((role) => this.start(role)));
    await dead?.daemon.crashed();
  }
}
