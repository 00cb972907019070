/** Connections to data planes, shared by the Clusters of one process. Their credentials stay in this file. */
import { LRUCache } from 'lru-cache';
import { connect, loadSecretKubeconfig, messageOf, shortHash, type Kube, type Kubeconfig } from 'pawl';
import { Refusal } from '../domain/refusal.ts';
import { Aws, type Role } from './aws.ts';
import { bearerConfig } from './bearer.ts';
import { describeEks } from './eks.ts';
import { describeGke } from './gke.ts';

/** A step may use a connection this long after taking it from the cache. */
const LONGEST_STEP_MS = 120_000;
/** Each lifetime plus the longest step must fit in a token's life: 15 minutes on EKS, at least 5 on GKE. */
const LIFETIME_MS = { eks: 600_000, gke: 170_000, kubeconfig: 600_000 };

export type Address =
  | { via: 'eks'; name: string; role: Role }
  | { via: 'gke'; projectId: string; path: string }
  | { via: 'kubeconfig'; secret: string; text: string };

export interface Connection {
  /** Absent if the cloud says that there is no such Kubernetes cluster. */
  kube?: Kube;
  aws?: Aws;
  vpcId?: string;
}

export class DataPlanes {
  readonly #cache = new LRUCache<string, Connection>({
    max: 500,
    ttl: Math.max(...Object.values(LIFETIME_MS)),
    ttlAutopurge: true,
    dispose: (entry) => this.#retire(entry),
  });

  constructor(readonly readOnly = false) {}

  /**
   * Returns a connection on which `probe` has just succeeded. If the cached connection fails, it is built again. That
   * renews a refused token, and asks the cloud whether the Kubernetes cluster still exists.
   */
  async connect(
    address: Address,
    signal: AbortSignal,
    probe: (kube: Kube) => Promise<unknown>,
  ): Promise<Connection> {
    const probed = async ({ kube, aws, vpcId }: Connection): Promise<Connection> => {
      const connection = { kube: kube?.withSignal(signal), aws: aws?.withSignal(signal), vpcId };
      if (connection.kube) await probe(connection.kube);
      return connection;
    };
    const cached = this.#cache.get(keyOf(address));
    const reused = cached && (await probed(cached).catch(() => undefined));
    if (reused) return reused;

    signal.throwIfAborted();
    this.release(address);
    const entry = await this.#build(address, signal);
    if (entry.kube) this.#cache.set(keyOf(address), entry, { ttl: LIFETIME_MS[address.via] });
    else this.#retire(entry);
    return probed(entry);
  }

  /** Drops the cached connection. Other Clusters on the same data plane connect again. */
  release(address: Address): void {
    this.#cache.delete(keyOf(address));
  }

  async #build(address: Address, signal: AbortSignal): Promise<Connection> {
    if (address.via === 'kubeconfig') {
      const refuse = (why: unknown): never => {
        throw new Refusal(
          'InvalidTarget',
          `The kubeconfig in ${address.secret} is refused: ${messageOf(why)}`,
        );
      };
      const config = await loadSecretKubeconfig(address.text).catch(refuse);
      // PD's answers come through this connection and decide whether stores are removed, so it must be verified.
      if (config.getCurrentCluster()?.skipTLSVerify)
        refuse('it uses insecure-skip-tls-verify; give certificate-authority-data instead');
      return this.#open(config);
    }
    if (address.via === 'gke') {
      const found = await describeGke(address.projectId, address.path, signal);
      return found ? this.#open(await bearerConfig(found)) : {};
    }
    const aws = await Aws.assume(address.role, signal);
    const found = await describeEks(aws, address.name);
    if (!found) return { aws };
    const config = await bearerConfig({ ...found, token: await aws.eksToken(address.name) });
    return { ...this.#open(config), aws, vpcId: found.vpcId };
  }

  #open(config: Kubeconfig): Connection {
    const kube = connect(config);
    return { kube: this.readOnly ? kube.readOnly() : kube };
  }

  #retire({ kube, aws }: Connection): void {
    setTimeout(() => {
      kube?.close();
      void aws?.close();
    }, LONGEST_STEP_MS).unref();
  }
}

/** A kubeconfig's text is part of its key, so an edited Secret is never served from the cache. */
function keyOf(address: Address): string {
  return JSON.stringify(address.via === 'kubeconfig' ? [address.secret, shortHash(address.text)] : address);
}
