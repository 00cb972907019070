import { randomUUID } from 'node:crypto';
import { jsonText, parseJson, timeText, type Follower, type Following } from 'pawl';
import { OWNER_KEY } from '../domain/ownership.ts';
import { CRDS, DEFAULT, type Draft, type Kind, type Stored } from '../domain/resource.ts';
import type { Entry, Etcd } from './etcd.ts';
import { Conflict, converting, type Datastore } from './datastore.ts';

interface Layout {
  prefix: string;
  /** Set if each value is a whole object of this kind. Otherwise each value is only a spec. */
  whole?: string;
}

const resource = ({ kind, plural }: { kind: string; plural: string }): Layout => ({
  prefix: `/calico/resources/v3/projectcalico.org/${plural}/`,
  whole: kind,
});

/** An object's name is the rest of its key. A prefix with no final slash is the whole key of the object `default`. */
const LAYOUTS: Record<Kind, Layout> = {
  block: { prefix: '/calico/ipam/v2/assignment/' },
  handle: { prefix: '/calico/ipam/v2/handle/' },
  affinity: { prefix: '/calico/ipam/v2/host/' },
  ipamConfiguration: { prefix: '/calico/ipam/v2/config' },
  owner: { prefix: OWNER_KEY },
  pool: resource(CRDS.pool),
  endpoint: resource(CRDS.endpoint),
  information: resource(CRDS.information),
  configuration: resource(CRDS.configuration),
  node: resource({ kind: 'Node', plural: 'nodes' }),
  workload: resource({ kind: 'WorkloadEndpoint', plural: 'workloadendpoints' }),
  peer: resource({ kind: 'BGPPeer', plural: 'bgppeers' }),
  felixConfiguration: resource({ kind: 'FelixConfiguration', plural: 'felixconfigurations' }),
  bgpConfiguration: resource({ kind: 'BGPConfiguration', plural: 'bgpconfigurations' }),
};

function keyOf(kind: Kind, name: string): string {
  const { prefix } = LAYOUTS[kind];
  return prefix + (!prefix.endsWith('/') && name === DEFAULT ? '' : name);
}

/** An affinity's node and CIDR. The CRD has them in its spec, but etcd has them only in the key. */
function fieldsInKey(kind: Kind, name: string): object {
  const [, node, base, bits] =
    (kind === 'affinity' && /^([^/]+)\/ipv[46]\/block\/(.+)-(\d+)$/.exec(name)) || [];
  return node ? { node, cidr: `${base ?? ''}/${bits ?? ''}` } : {};
}

function decode(kind: Kind, { key, value, revision }: Entry): Stored {
  const { prefix, whole } = LAYOUTS[kind];
  const name = key.slice(prefix.length) || DEFAULT;
  // The oldest affinities have no value at all.
  const parsed = value === '' && kind === 'affinity' ? {} : parseJson(value, true);
  const sound = typeof parsed === 'object' && parsed !== null && !Array.isArray(parsed);
  const object = (sound && whole ? parsed : {}) as Partial<Stored>;
  // The name includes any namespace. A deletion's event has only the key, so a cache must key the object by that alone.
  const identity = { name, namespace: undefined, resourceVersion: revision };
  return {
    ...object,
    metadata: { uid: '', creationTimestamp: '', ...object.metadata, ...identity },
    ...(!whole &&
      (sound || kind === 'affinity') && { spec: { ...(sound && parsed), ...fieldsInKey(kind, name) } }),
    problem: sound ? undefined : 'it is not a JSON object',
  };
}

function encode(kind: Kind, object: Stored): string {
  const { name, uid, creationTimestamp } = object.metadata;
  if (LAYOUTS[kind].whole) {
    const kept = { uid: uid || undefined, creationTimestamp: creationTimestamp || undefined };
    const shortName = name.split('/').at(-1);
    const metadata = { ...object.metadata, ...kept, name: shortName, resourceVersion: undefined };
    return jsonText({ ...object, metadata }, true);
  }
  const inKey = fieldsInKey(kind, name);
  const spec = Object.fromEntries(
    Object.entries(object.spec as object).filter(([field]) => !(field in inKey)),
  );
  return jsonText(kind === 'block' ? { ...spec, affinity: (spec.affinity as unknown) ?? null } : spec, true);
}

/** Calico's keys in etcd. */
export class EtcdDatastore implements Datastore {
  readonly type = 'etcdv3';

  constructor(private readonly etcd: Etcd) {}

  withSignal(signal: AbortSignal): Datastore {
    return new EtcdDatastore(this.etcd.withSignal(signal));
  }

  async get(kind: Kind, name: string): Promise<Stored | undefined> {
    const entry = await this.etcd.get(keyOf(kind, name));
    return entry && decode(kind, entry);
  }

  create(kind: Kind, draft: Draft): Promise<Stored> {
    const birth = { uid: randomUUID(), creationTimestamp: timeText(Date.now()), resourceVersion: '' };
    const header = { kind: LAYOUTS[kind].whole, apiVersion: 'projectcalico.org/v3' };
    return this.#put(kind, { ...header, ...draft, metadata: { ...draft.metadata, ...birth } });
  }

  update(kind: Kind, object: Stored): Promise<Stored> {
    return this.#put(kind, object, object.metadata.resourceVersion);
  }

  updateStatus(kind: Kind, object: Stored): Promise<Stored> {
    return this.update(kind, object);
  }

  async delete(kind: Kind, object: Stored): Promise<void> {
    const { name, resourceVersion } = object.metadata;
    if (!(await this.etcd.delete(keyOf(kind, name), resourceVersion))) throw new Conflict(kind, object);
  }

  follow(kind: Kind, follower: Follower<Stored>, following: Following): Promise<void> {
    const converted = converting(follower, (entry: Entry) => decode(kind, entry));
    return this.etcd.follow(LAYOUTS[kind].prefix, converted, following);
  }

  async compact(revision: string | undefined): Promise<string> {
    if (revision !== undefined) await this.etcd.compact(revision);
    return this.etcd.revision(LAYOUTS.information.prefix);
  }

  async #put(kind: Kind, object: Stored, at?: string): Promise<Stored> {
    const [key, value] = [keyOf(kind, object.metadata.name), encode(kind, object)];
    const revision = await this.etcd.put(key, value, at);
    if (revision === undefined) throw new Conflict(kind, object);
    return decode(kind, { key, value, revision });
  }
}
