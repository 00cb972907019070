/** PD's HTTP API, through the data plane's API server or through a gateway. TLS is verified either way. */
import { readFile } from 'node:fs/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import pRetry, { type RetryContext } from 'p-retry';
import {
  allOf,
  connect,
  hasCode,
  keyText,
  Services,
  throughDoor,
  withDeadline,
  z,
  type Key,
  type Kube,
} from 'pawl';
import { loadBalancerAddress } from '../domain/kinds.ts';
import { mayBeAlive, type PdReport, type Store } from '../domain/pd.ts';
import { hostAndPort } from '../domain/service.ts';
import type { Table } from '../domain/toml.ts';
import { bearerConfig } from './bearer.ts';

/** PD itself waits 3 s for a member that is down before it reports on their health. */
const TRY_TIMEOUT_MS = 5_000;
/** No retry begins later than this after the first try. */
const RETRY_MS = 8_000;
/** TiKV sends PD a heartbeat every 10 s. */
const HEARTBEAT_WAIT_MS = 12_000;
const HANDOVER_MS = 1_000;
/** A store takes about a kilobyte. */
const MAX_REPLY_MIB = 8;

// A member's id is not read: it is a 64-bit hash that loses digits in JSON.parse. A store's id is a small counter.
const named = z.object({ name: z.string().default('') });
const store = z.object({
  id: z.number().optional(),
  address: z.string(),
  state_name: z.string(),
  version: z.string().optional(),
  labels: z.array(z.object({ key: z.string(), value: z.string().optional() })).nullish(),
});
const storeStatus = z.object({
  capacity: z.string().optional(),
  region_count: z.number().optional(),
  last_heartbeat_ts: z.string().optional(),
});
const REPLIES = {
  health: z.array(named.extend({ health: z.boolean() })),
  members: z.object({
    members: z.array(named.extend({ binary_version: z.string().optional() })),
    leader: named.nullish(),
  }),
  stores: z.object({ stores: z.array(z.object({ store, status: storeStatus.nullish() })).nullish() }),
  replication: z.looseObject({ 'max-replicas': z.number(), 'location-labels': z.string().optional() }),
  config: z.looseObject({}),
};

/**
 * Says why if PD has no leader or no pod. The API server's message differs when it only cannot reach a pod. A member
 * that knows no leader, or cannot reach it, says so in plain text, of which only the status is kept.
 */
export function whyPdIsDown(error: unknown): string | undefined {
  if (!hasCode(error, 500, 503) || error.message.includes('error trying to reach service')) return undefined;
  const isPlainText = /: (500 Internal Server Error|503 Service Unavailable)$/.test(error.message);
  return isPlainText ? 'its members reach no leader' : error.message;
}

export class PdApi {
  constructor(
    private readonly server: Kube,
    private readonly prefix: string,
    private readonly signal: AbortSignal,
  ) {}

  async report(): Promise<PdReport> {
    const requests = [
      this.#health(),
      this.#get('members', REPLIES.members),
      this.#get('config/replicate', REPLIES.replication),
      this.#stores(),
    ] as const;
    await allOf<unknown>([...requests]);
    const [health, { members, leader }, replication, stores] = await Promise.all(requests);
    const healthy = new Set(health.filter((each) => each.health).map(({ name }) => name));
    return {
      members: members.map(({ name, binary_version: version }) => ({
        name,
        version,
        healthy: healthy.has(name),
      })),
      leader: leader?.name,
      stores,
      maxReplicas: replication['max-replicas'],
      replication,
    };
  }

  config(): Promise<Table> {
    return this.#get('config', REPLIES.config);
  }

  defaults(): Promise<Table> {
    return this.#get('config/default', REPLIES.config);
  }

  /** Sets one value, since PD applies the values of one request in no fixed order. PD refuses a value with 400. */
  async set(name: string, value: unknown): Promise<void> {
    await throughDoor(`set PD’s ${name}`, () =>
      this.#ask('config', (server, url) => server.postPath(url, { [name]: value }, MAX_REPLY_MIB)),
    );
  }

  /** Has PD move a store's copies elsewhere and then remove it. PD refuses with 400 if too few stores would be left. */
  async offline(id: string): Promise<void> {
    const path = `store/${encodeURIComponent(id)}/state?state=Offline`;
    await throughDoor(`set PD’s store ${id} Offline`, () =>
      this.#ask(path, (server, url) => server.postPath(url, {}, MAX_REPLY_MIB)),
    ).catch((error: unknown) => {
      // 410: it is removed already.
      if (!hasCode(error, 410)) throw error;
    });
  }

  /** Members fail each other's checks for a moment while they hand the leadership over, so a lost quorum is asked about again. */
  async #health(): Promise<z.infer<typeof REPLIES.health>> {
    const deadline = Date.now() + HANDOVER_MS;
    for (let asked = 1; ; asked++) {
      const members = await this.#get('health', REPLIES.health);
      const sick = members.filter(({ health }) => !health).length;
      if (sick * 2 < members.length || sick === 0 || (asked > 1 && Date.now() > deadline)) return members;
      await sleep(250, undefined, { signal: this.signal });
    }
  }

  /** A new leader calls live stores Disconnected until their next heartbeat, so this waits for that heartbeat. */
  async #stores(): Promise<Store[] | undefined> {
    const deadline = Date.now() + HEARTBEAT_WAIT_MS;
    for (let pauseMs = 50; ; pauseMs = Math.min(2 * pauseMs, 1_000)) {
      const stores = await this.#listStores();
      const now = Date.now();
      if (now > deadline || !stores?.some((each) => mayBeAlive(each, now))) return stores;
      await sleep(pauseMs, undefined, { signal: this.signal });
    }
  }

  async #listStores(): Promise<Store[] | undefined> {
    const listed = await this.#get('stores', REPLIES.stores).catch((error: unknown) => {
      // PD's answer until the first TiKV has joined.
      if (!hasCode(error, 500) || !error.message.includes('not bootstrapped')) throw error;
    });
    return listed?.stores
      ?.filter(({ store }) => store.state_name !== 'Tombstone')
      .map(({ store, status }) => ({
        id: store.id?.toString(),
        address: store.address,
        state: store.state_name,
        version: store.version,
        labels: Object.fromEntries((store.labels ?? []).map(({ key, value }) => [key, value])),
        regions: status?.region_count,
        heardAt: status?.last_heartbeat_ts ? Date.parse(status.last_heartbeat_ts) : undefined,
        // Only a heartbeat tells a leader the capacity.
        unheard: status?.capacity === '0B',
      }));
  }

  async #get<T>(path: string, schema: z.ZodType<T>): Promise<T> {
    const { data, error } = schema.safeParse(
      await this.#ask(path, (server, url) => server.getPath(url, MAX_REPLY_MIB)),
    );
    if (error) throw new Error(`the answer to ${path} is not PD’s`);
    return data;
  }

  /** Retries, because each request goes to one member and a sick member must not make all of PD look down. */
  #ask(path: string, send: (server: Kube, url: string) => Promise<unknown>): Promise<unknown> {
    const { server, prefix, signal } = this;
    const attempt = (): Promise<unknown> =>
      withDeadline(signal, TRY_TIMEOUT_MS, (soon) =>
        send(server.withSignal(soon), `${prefix}/pd/api/v1/${path}`),
      );
    async function shouldRetry({ error, attemptNumber }: RetryContext): Promise<boolean> {
      if (
        hasCode(error, 400, 401, 403, 404, 410) ||
        /not bootstrapped|no endpoints available/.test(error.message)
      )
        return false;
      // Members answer 500 for a moment while they hand the leadership over, as they do in every upgrade.
      if (hasCode(error, 500)) await sleep(100 * attemptNumber, undefined, { signal });
      return true;
    }
    return pRetry(attempt, {
      retries: 5,
      minTimeout: 10,
      factor: 1,
      maxRetryTime: RETRY_MS,
      shouldRetry,
      signal,
    });
  }
}

export function pdByProxy(kube: Kube, service: Required<Key>, signal: AbortSignal): PdApi {
  const prefix = `/api/v1/namespaces/${service.namespace}/services/${service.name}:2379/proxy`;
  return new PdApi(kube, prefix, signal);
}

interface Gateway {
  service: Key;
  caFile: string;
  tokenFile: string;
}

export async function withPdByGateway<T>(
  kube: Kube,
  namespace: string,
  gateway: Gateway,
  signal: AbortSignal,
  work: (pd: PdApi) => Promise<T>,
): Promise<T> {
  const service = await kube.get(Services, gateway.service);
  const host = loadBalancerAddress(service);
  if (!host) throw new Error(`Service ${keyText(gateway.service)} has no load balancer address`);
  const port = service?.spec.ports?.find(({ name }) => name === 'https')?.port ?? 443;
  // Read each time, since both may be rotated.
  const [authority, token] = await Promise.all([
    readFile(gateway.caFile, 'base64'),
    readFile(gateway.tokenFile, 'utf8'),
  ]);
  // With an empty file, Node would trust every public authority, for a host that the data plane chose.
  if (!authority) throw new Error(`${gateway.caFile} is empty`);
  const client = connect(
    await bearerConfig({ server: `https://${hostAndPort(host, port)}`, authority, token }),
  );
  return work(new PdApi(client, `/${namespace}`, signal)).finally(() => client.close());
}
