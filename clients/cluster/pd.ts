/** PD's HTTP API, through the data plane's API server or through a gateway. TLS is verified either way. */
import { readFile } from 'node:fs/promises';
import * as z from 'zod';
import { loadBalancerAddress, Services } from '../../domain/cluster/kinds.ts';
import type { PdReport } from '../../domain/cluster/pd.ts';
import { hostAndPort } from '../../domain/cluster/service.ts';
import { keyText, type Key } from '../../domain/kubernetes.ts';
import { allOf, withDeadline } from '../async.ts';
import { Kube } from '../kubernetes/client.ts';
import { hasCode, Transport } from '../kubernetes/transport.ts';
import { bearerConfig } from './bearer.ts';

const PD_TIMEOUT_MS = 10_000;
/** A store takes about a kilobyte. */
const MAX_REPLY_MIB = 8;

// A member's id is a 64-bit hash and loses digits in JSON.parse. A store's comes from a counter.
const named = z.object({ name: z.string().default('') });
const REPLIES = {
  health: z.array(named.extend({ health: z.boolean() })),
  members: z.object({ members: z.array(named), leader: named.nullish() }),
  stores: z.object({
    stores: z
      .array(
        z.object({
          store: z.object({ id: z.number().optional(), address: z.string(), state_name: z.string() }),
        }),
      )
      .nullish(),
  }),
  replication: z.object({ 'max-replicas': z.number() }),
};

async function ask(server: Kube, prefix: string): Promise<PdReport> {
  async function get<T>(path: string, schema: z.ZodType<T>): Promise<T> {
    const { data, error } = schema.safeParse(
      await server.getPath(`${prefix}/pd/api/v1/${path}`, MAX_REPLY_MIB),
    );
    if (error) throw new Error(`the answer to ${path} is not PD’s`);
    return data;
  }
  const requests = [
    get('health', REPLIES.health),
    get('members', REPLIES.members),
    get('config/replicate', REPLIES.replication),
    get('stores', REPLIES.stores).catch((error: unknown) => {
      // PD's answer until the first TiKV has joined.
      if (!hasCode(error, 500)) throw error;
    }),
  ] as const;
  await allOf<unknown>([...requests]);
  const [health, { members, leader }, replication, listed] = await Promise.all(requests);
  const healthy = new Set(health.filter((each) => each.health).map(({ name }) => name));
  const stores = listed?.stores?.map(({ store }) => ({
    id: store.id?.toString(),
    address: store.address,
    state: store.state_name,
  }));
  return {
    members: members.map(({ name }) => ({ name, healthy: healthy.has(name) })),
    leader: leader?.name,
    stores: stores?.filter(({ state }) => state !== 'Tombstone'),
    maxReplicas: replication['max-replicas'],
  };
}

export function askPd(kube: Kube, service: Required<Key>, signal: AbortSignal): Promise<PdReport> {
  const prefix = `/api/v1/namespaces/${service.namespace}/services/${service.name}:2379/proxy`;
  return withDeadline(signal, PD_TIMEOUT_MS, (soon) => ask(kube.withSignal(soon), prefix));
}

interface Gateway {
  service: Key;
  caFile: string;
  tokenFile: string;
}

export async function askPdByGateway(
  kube: Kube,
  namespace: string,
  gateway: Gateway,
  signal: AbortSignal,
): Promise<PdReport> {
  const service = await kube.get(Services, gateway.service);
  const host = loadBalancerAddress(service);
  if (!host) throw new Error(`Service ${keyText(gateway.service)} has no load balancer address`);
  const port = service?.spec.ports?.find(({ name }) => name === 'https')?.port ?? 443;
  // Read each time, since both may be rotated.
  const [authority, token] = await Promise.all([
    readFile(gateway.caFile, 'base64'),
    readFile(gateway.tokenFile, 'utf8'),
  ]);
  // An empty authority would have Node trust every public one, and the data plane names the host.
  if (!authority) throw new Error(`${gateway.caFile} is empty`);
  const transport = new Transport(
    await bearerConfig({ server: `https://${hostAndPort(host, port)}`, authority, token }),
  );
  return withDeadline(signal, PD_TIMEOUT_MS, (soon) =>
    ask(new Kube(transport, soon), `/${namespace}`),
  ).finally(() => transport.close());
}
