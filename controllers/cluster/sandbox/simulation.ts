/** What the simulated parts of a data plane share. */
import { react } from 'pawl/testing';
import { keyText, persist, unlessAbsent, type Kube, type KubeObject, type ResourceType } from 'pawl';
import { OWNER } from '../domain/names.ts';
import { Clusters } from '../domain/resource.ts';

/** Annotations on a Cluster that script what its simulated parts do. */
export const SCRIPT = {
  /** Milliseconds that the operator takes over each change. */
  operatorMs: 'sandbox.pawl.dev/operator-ms',
  /** `unreachable`, `leaderless`, `member-down`, `store-down` or `store-offline`. */
  pd: 'sandbox.pawl.dev/pd',
  /** A version whose images do not exist. */
  missingVersion: 'sandbox.pawl.dev/missing-version',
  /** `fail` or `hang`, for backups and restores. */
  br: 'sandbox.pawl.dev/br',
  /** The id of a store that is Down. */
  deadStore: 'sandbox.pawl.dev/dead-store',
  /** How many TiDB replicas are ready, at most. */
  tidbReady: 'sandbox.pawl.dev/tidb-ready',
};

export class Simulation {
  /**
   * By uid, the generation and count of `wakes` that each status was written for. A new list clears it, as etcd may be restored.
   */
  readonly handled = new Map<string, string>();
  readonly #scripts = new Map<string, Record<string, string> | undefined>();
  readonly #wakes = new Map<string, number>();
  readonly #onScript: ((owner: string) => void)[] = [];

  /** It acts only for Clusters whose `namespace/name` starts with `prefix`, so that several can share a server. */
  constructor(
    readonly kube: Kube,
    readonly signal: AbortSignal,
    private readonly prefix: string,
  ) {
    void react(kube, Clusters, { signal }, ({ metadata }, deleted) => {
      const owner = keyText(metadata);
      const scripted = (): string =>
        Object.values(SCRIPT)
          .map((name) => this.#scripts.get(owner)?.[name])
          .join();
      const before = scripted();
      if (deleted) this.#scripts.delete(owner);
      else this.#scripts.set(owner, metadata.annotations);
      if (!deleted && scripted() !== before) this.wake(owner);
    });
  }

  /** Has the simulated parts look at a Cluster's objects again. */
  wake(owner: string): void {
    this.#wakes.set(owner, this.wakes(owner) + 1);
    for (const listener of this.#onScript) listener(owner);
  }

  wakes(owner: string): number {
    return this.#wakes.get(owner) ?? 0;
  }

  script(owner: string, name: keyof typeof SCRIPT): string | undefined {
    return this.#scripts.get(owner)?.[SCRIPT[name]];
  }

  /**
   * Calls `act` after each change to an object that `annotation` ties to one of our Clusters, or to that
   * Cluster's script: one call at a time for an object, always with its latest version, and again if the call fails.
   */
  control<T extends KubeObject>(
    type: ResourceType<T>,
    act: (object: T, owner: string, deleted: boolean) => Promise<unknown>,
    annotation = OWNER,
  ): void {
    const latest = new Map<string, () => Promise<unknown>>();
    const drain = async (key: string): Promise<void> => {
      for (let done; done !== latest.get(key);) {
        await persist(async () => (done = latest.get(key))?.().catch(unlessAbsent), this.signal);
      }
      latest.delete(key);
    };
    const queue = (key: string, object: T, owner: string, deleted: boolean): void => {
      const idle = !latest.has(key);
      latest.set(key, () => act(object, owner, deleted));
      if (idle) drain(key).catch(() => undefined);
    };
    const known = new Map<string, { object: T; owner: string }>();
    this.#onScript.push((scripted) => {
      for (const [key, { object, owner }] of known) if (owner === scripted) queue(key, object, owner, false);
    });
    const change = (object: T, deleted: boolean): void => {
      const key = keyText(object.metadata);
      // A real controller would not drop an object for losing that annotation.
      const owner = known.get(key)?.owner ?? object.metadata.annotations?.[annotation];
      if (!owner?.startsWith(this.prefix)) return;
      if (deleted) known.delete(key);
      else known.set(key, { object, owner });
      queue(key, object, owner, deleted);
    };
    void react(this.kube, type, { signal: this.signal }, change, () => this.handled.clear());
  }
}
