/** The watcher's view of Calico's data, whichever datastore holds it. */
import { Namespaces, type Cache, type Interest, type Key, type Watches } from 'pawl';
import { etcdOptions } from './clients/connect.ts';
import { EtcdDatastore } from './clients/etcd-datastore.ts';
import { resourceOf } from './clients/kubernetes-datastore.ts';
import { Etcd } from './clients/etcd.ts';
import { readBlock, type Block } from './domain/block.ts';
import { readConfiguration } from './domain/configuration.ts';
import { fromKubernetes } from './domain/kubernetes-form.ts';
import { OURS, ownershipOf, readOwner } from './domain/ownership.ts';
import { DEFAULT, type Kind, type Stored } from './domain/resource.ts';
import { readCooldownMs, readInformation, rulesOf, type Rules } from './domain/rules.ts';
import { datastoreType, type CalicoSettings } from './domain/settings.ts';

export type Watch = <V extends Key>(kind: Kind, interest: Interest<Stored, V>) => Cache<V>;

export function calicoWatch(watches: Watches, settings: CalicoSettings): Watch {
  if (datastoreType(settings) === 'etcdv3') {
    // Not until a feed runs: permissions are worked out from these watches, with no etcd settings at hand.
    let store: EtcdDatastore | undefined;
    const open = (): EtcdDatastore => (store ??= new EtcdDatastore(new Etcd(etcdOptions(settings))));
    return (kind, interest) =>
      watches.follow(`calico ${kind} in etcd`, async (...args) => open().follow(kind, ...args), interest);
  }
  return (kind, { keep, affects }) =>
    watches.watch(resourceOf(kind), {
      // Without this one CRD there is no Calico, and nothing else is watched.
      optional: kind !== 'information',
      keep: (object) => keep(fromKubernetes(kind, object, settings.calicoUsePodCidr)),
      affects,
    });
}

const blocks = new WeakMap<Stored, Block>();

/** Both kinds of workflow watch blocks, which are the bulk of the data, so each is parsed and kept once. */
export function keepBlock(object: Stored): Block {
  const block = blocks.get(object) ?? readBlock(object);
  blocks.set(object, block);
  return block;
}

/** Call this first, so that the other watches wait for Calico to be there. */
export function watchRules(
  watches: Watches,
  watch: Watch,
  settings: CalicoSettings,
  affects: () => Key[],
): () => Rules {
  const key = { name: DEFAULT };
  const single = <V>(kind: Kind, read: (object: Stored) => V): (() => V | undefined) => {
    const keep = (object: Stored): (Key & { value: V }) | undefined =>
      object.metadata.name === DEFAULT ? { ...key, value: read(object) } : undefined;
    const cache = watch(kind, { keep, affects });
    return () => cache.get(key)?.value;
  };
  const information = single('information', readInformation);
  const configuration = single('configuration', (object) => readConfiguration(object, settings));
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

  // Every event asks for the rules, and making them compiles selectors and patterns.
  let last: { inputs: unknown[]; rules: Rules } | undefined;
  return () => {
    const inputs = [
      configuration(),
      information(),
      cooldownMs(),
      owner?.(),
      system?.values()[0]?.uid,
    ] as const;
    if (last?.inputs.every((input, at) => input === inputs[at])) return last.rules;
    const [given = readConfiguration(undefined, settings), ready, cooldown, recorded, clusterUid] = inputs;
    const rules = rulesOf(given, ready, cooldown, etcd ? ownershipOf(recorded, clusterUid) : OURS);
    last = { inputs: [...inputs], rules };
    return rules;
  };
}
