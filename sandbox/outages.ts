/** Restarts, empties and restores a sandbox's servers, on the ports that they had. */
import { randomUUID } from 'node:crypto';
import { copyFileSync, rmSync } from 'node:fs';
import { flagOf, saveEtcdSnapshot } from './backups.ts';
import type { Daemon } from './daemon.ts';
import { eventually } from './eventually.ts';
import type { Sandbox } from './sandbox.ts';
import { startTemporal } from './temporal.ts';
import type { Workspace } from './workspace.ts';

interface EtcdRestore {
  /** Leaves the API server and the other components running, which Kubernetes advises against. */
  onlyEtcd?: boolean;
  /** Is given etcd's URL once etcd is back, and runs before the API server starts. */
  meanwhile?: (url: string) => Promise<unknown>;
}

function copyDatabase(from: string, to: string): void {
  for (const suffix of ['', '-wal']) copyFileSync(from + suffix, to + suffix);
}

export class Outages {
  constructor(
    private readonly workspace: Workspace,
    private readonly sandbox: Sandbox,
  ) {}

  async restartApiServer(): Promise<void> {
    await this.#daemon('kube-apiserver').stop();
    this.#startAgain('kube-apiserver');
    await this.#apiServerIsReady();
  }

  async emptyTemporal(): Promise<void> {
    await this.sandbox.temporal.daemon.stop();
    await this.#startTemporal();
  }

  /** Returns a function that puts Temporal back to this moment. */
  backUpTemporal(): () => Promise<void> {
    const { daemon, dbFile } = this.sandbox.temporal;
    const backup = this.workspace.path(`temporal-backup-${randomUUID()}`);
    // The files of a frozen server are those that a power cut would leave, and SQLite recovers from that.
    daemon.send('SIGSTOP');
    try {
      copyDatabase(dbFile, backup);
    } finally {
      daemon.send('SIGCONT');
    }
    return async () => {
      await this.sandbox.temporal.daemon.stop();
      rmSync(`${dbFile}-shm`, { force: true });
      copyDatabase(backup, dbFile);
      await this.#startTemporal(dbFile);
    };
  }

  /**
   * Resolves to a function that puts Kubernetes back to this moment, as an administrator would: stop the control plane,
   * restore etcd's snapshot, and start it all again.
   */
  async backUpEtcd(): Promise<(how?: EtcdRestore) => Promise<void>> {
    const url = flagOf(this.#daemon('etcd'), 'listen-client-urls');
    const restoreFiles = await saveEtcdSnapshot(this.workspace, this.#daemon('etcd'));

    return async ({ onlyEtcd = false, meanwhile } = {}) => {
      const components = onlyEtcd ? [] : ['kube-controller-manager', 'kube-scheduler'];
      const apiServer = onlyEtcd ? [] : ['kube-apiserver'];
      for (const name of [...components, ...apiServer, 'etcd']) await this.#daemon(name).stop();
      await restoreFiles();
      await this.#startAgain('etcd').until(
        async () => (await fetch(`${url}/health`)).ok,
        this.workspace.signal,
      );
      await meanwhile?.(url);
      for (const name of apiServer) this.#startAgain(name);
      await this.#apiServerIsReady();
      for (const name of components) this.#startAgain(name);
    };
  }

  #apiServerIsReady(): Promise<void> {
    return eventually(() => this.sandbox.ready());
  }

  #daemon(name: string): Daemon {
    const daemon = this.sandbox.daemons.findLast(({ options }) => options.name === name);
    if (!daemon) throw new Error(`the sandbox runs no ${name}`);
    return daemon;
  }

  #startAgain(name: string): Daemon {
    const { command, env } = this.#daemon(name).options;
    const daemon = this.workspace.start(name, command, env);
    this.sandbox.daemons.push(daemon);
    return daemon;
  }

  async #startTemporal(dbFile?: string): Promise<void> {
    const port = Number(this.sandbox.temporal.address.split(':')[1]);
    this.sandbox.temporal = await startTemporal(this.workspace, { port, dbFile });
  }
}
