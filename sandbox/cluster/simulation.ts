/** What the simulated parts of a data plane share. */
import { persist } from '../../clients/async.ts';
import type { Kube } from '../../clients/kubernetes/client.ts';
import { unlessAbsent } from '../../clients/kubernetes/transport.ts';
import { Clusters, OWNER } from '../../domain/cluster/resource.ts';
import { keyText, type KubeObject, type ResourceType } from '../../domain/kubernetes.ts';
import { react } from '../react.ts';

/** Annotations on a Cluster that script what its simulated parts do. */
export const SCRIPT = {
  /** Milliseconds that the operator takes over each change. */
  operatorMs: 'sandbox.pawl.dev/operator-ms',
  /** `unreachable`, `leaderless`, `member-down`, `store-down` or `store-offline`. */
  pd: 'sandbox.pawl.dev/pd',
};

export class Simulation {
  readonly #scripts = new Map<string, Record<string, string> | undefined>();

  /** It acts only for Clusters whose `namespace/name` starts with `prefix`, so that several can share a server. */
  constructor(
    readonly kube: Kube,
    readonly signal: AbortSignal,
    private readonly prefix: string,
  ) {
    void react(kube, Clusters, { signal }, ({ metadata }, deleted) => {
      if (deleted) this.#scripts.delete(keyText(metadata));
      else this.#scripts.set(keyText(metadata), metadata.annotations);
    });
  }

  script(owner: string, name: keyof typeof SCRIPT): string | undefined {
    return this.#scripts.get(owner)?.[SCRIPT[name]];
  }

  /**
   * Calls `act` after each change to an object that `annotation` ties to one of our Clusters: one call at a time
   * for an object, always with its latest version, and again if the call fails.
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
    // A real controller would not drop an object for losing that annotation.
    const owners = new Map<string, string>();
    void react(this.kube, type, { signal: this.signal }, (object, deleted) => {
      const key = keyText(object.metadata);
      const owner = owners.get(key) ?? object.metadata.annotations?.[annotation];
      if (!owner?.startsWith(this.prefix)) return;
      if (deleted) owners.delete(key);
      else owners.set(key, owner);
      const idle = !latest.has(key);
      latest.set(key, () => act(object, owner, deleted));
      if (idle) drain(key).catch(() => undefined);
    });
  }
}
