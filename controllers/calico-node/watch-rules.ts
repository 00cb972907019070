/** How the watcher follows Calico's data wherever it is kept, and the rules that both kinds of workflow depend on. */
import { Namespaces, Nodes, type Cache, type Interest, type Key, type Watches } from 'pawl';
import { openEtcd } from './clients/connect.ts';
import type { Datastore } from './clients/datastore.ts';
import { resourceOf } from './clients/kubernetes-datastore.ts';
import { LOCATING_KINDS } from './clients/locate.ts';
import { followKind, followPlace } from './clients/place-feeds.ts';
import { readConfiguration } from './domain/configuration.ts';
import { fromKubernetes } from './domain/kubernetes-form.ts';
import { OURS, ownershipOf, readOwner } from './domain/ownership.ts';
import type { Place } from './domain/place.ts';
import { DEFAULT, NATIVE, type Kind, type Stored } from './domain/resource.ts';
import { readCooldownMs, readInformation, rulesOf, type Rules } from './domain/rules.ts';
import { datastoreType, type CalicoSettings } from './domain/settings.ts';

type Watch = <V extends Key>(kind: Kind, interest: Interest<Stored, V>) => Cache<V>;

export function calicoWatch(watches: Watches, settings: CalicoSettings): Watch {
  if (datastoreType(settings) === 'etcdv3') {
    // Opened only when a feed runs, because Pawl also calls this with no etcd settings, to work out permissions.
    let store: Datastore | undefined;
    const open = (): Datastore => (store ??= openEtcd(settings));
    return (kind, interest) =>
      watches.follow(`calico ${kind} in etcd`, async (...args) => open().follow(kind, ...args), interest);
  }
  return (kind, { keep, affects }) => {
    if (kind === 'node')
      return watches.watch(Nodes, {
        keep: (object) => keep(fromKubernetes(kind, object, settings.calicoUsePodCidr)),
        affects,
      });
    return watches.follow(resourceOf(kind).kind, (...args) => followKind(settings, kind, ...args), {
      // Without the ClusterInformation CRD, Calico is not installed and no other watch opens.
      optional: kind !== 'information',
      kinds: [resourceOf(kind), resourceOf(kind, NATIVE)],
      keep,
      affects,
    });
  };
}

interface Watched {
  rules: () => Rules;
  /** The API group that holds the data, or `etcdv3`. */
  where: () => string;
}

/** Call this before any other watch, so that the others open only once Calico is installed. */
export function watchRules(
  watches: Watches,
  watch: Watch,
  given: CalicoSettings,
  affects: () => Key[],
): Watched {
  const settings = { ...given, selector: watches.scope.selector };
  const key = { name: DEFAULT };
  const single = <V>(kind: Kind, read: (object: Stored) => V): (() => V | undefined) => {
    const keep = (object: Stored): (Key & { value: V }) | undefined =>
      object.metadata.name === DEFAULT ? { ...key, value: read(object) } : undefined;
    const cache = watch(kind, { keep, affects });
    return () => cache.get(key)?.value;
  };
  const information = single('information', readInformation);
  const configuration = single('configuration', ({ metadata, spec, status, problem }) => ({
    metadata,
    spec,
    status,
    problem,
  }));
  const cooldownMs = single('ipamConfiguration', readCooldownMs);
  const etcd = datastoreType(settings) === 'etcdv3';
  const owner = etcd ? single('owner', readOwner) : undefined;
  const system = etcd
    ? watches.watch(Namespaces, {
        name: 'kube-system',
        keep: ({ metadata: { name, uid } }) => ({ name, uid }),
        affects,
      })
    : undefined;
  const places = etcd
    ? undefined
    : watches.follow<{ metadata: Key; place: Place }, Key & Place>(
        'Calico’s API group',
        (...args) => followPlace(settings, ...args),
        {
          kinds: LOCATING_KINDS,
          keep: ({ place }) => ({ ...key, ...place }),
          affects,
        },
      );

  // The rules are cached, because every event needs them and making them compiles selectors and patterns.
  let last: { inputs: readonly unknown[]; rules: Rules } | undefined;
  function rules(): Rules {
    const inputs = [
      configuration(),
      information(),
      cooldownMs(),
      owner?.(),
      system?.values()[0]?.uid,
      places?.get(key),
    ] as const;
    if (last?.inputs.every((input, at) => input === inputs[at])) return last.rules;
    const [stored, ready, cooldown, recorded, clusterUid, place] = inputs;
    const read = readConfiguration(stored, settings, place?.formerStatus);
    const ownership = etcd ? ownershipOf(recorded, clusterUid) : OURS;
    last = { inputs, rules: rulesOf(read, ready, cooldown, ownership, place?.hold) };
    return last.rules;
  }
  return { rules, where: () => places?.get(key)?.group ?? 'etcdv3' };
}
