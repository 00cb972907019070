/** What this controller's steps work with, and the ways of reading and writing that they share. */
import { eachOf, readClusterUid, type Kube, type Logger, type Outcome } from 'pawl';
import { Conflict, type Datastore } from '../clients/datastore.ts';
import type { Allocation, Block } from '../domain/block.ts';
import type { Clocks } from '../domain/clocks.ts';
import { readConfiguration } from '../domain/configuration.ts';
import type { Endpoint } from '../domain/endpoints.ts';
import type { Handle } from '../domain/handle.ts';
import { OURS, ownershipOf, readOwner, type Ownership } from '../domain/ownership.ts';
import type { Affinity, Dependant, Pool } from '../domain/records.ts';
import { DEFAULT, isFlagged, type Kind, type Stored } from '../domain/resource.ts';
import { readCooldownMs, readInformation, rulesOf, type Rules } from '../domain/rules.ts';
import type { CalicoSettings } from '../domain/settings.ts';
import type { BlockLookup } from '../domain/state.ts';

const CONFLICT_ROUNDS = 8;

/**
 * Calico's data cannot be searched by node, so a worker follows it and keeps this index. It says where to
 * look and may lag: whatever justifies a write is read live.
 */
export interface Directory extends BlockLookup {
  block(name: string): Block | undefined;
  blocks(): Block[];
  blocksToMind(): Block[];
  affinitiesOf(node: string): Affinity[];
  endpointsOf(node: string): Endpoint[];
  strayEndpoints(): Endpoint[];
  dependantsOf(kind: 'workload' | 'peer', node: string): Dependant[];
  handles(): Handle[];
  pools(): Pool[];
}

export interface World {
  settings: CalicoSettings;
  store: Datastore;
  kube: Kube;
  directory: Directory;
  log: Pick<Logger, 'info' | 'warn'>;
  /** Set by a step of several parts, which need not each read them again. */
  rules?: Rules;
  now(): number;
  reclaimed(allocation: Allocation): void;
}

/** What a look found. The workflow keeps the clocks for the next. */
export type Inspection<Work> = { clocks: Clocks } & ({ work: Work } | { outcome: Outcome });

/** Runs `round`, which must read all that it relies on, again for as long as someone else writes first. */
export async function untilWritten<T>(round: () => Promise<T>): Promise<T> {
  for (let rounds = 1; ; rounds++) {
    try {
      return await round();
    } catch (error) {
      if (!(error instanceof Conflict) || rounds === CONFLICT_ROUNDS) throw error;
    }
  }
}

export async function readOwnership({ store, kube }: World): Promise<Ownership> {
  if (store.type === 'kubernetes') return OURS;
  const record = await store.get('owner', DEFAULT);
  return ownershipOf(record && readOwner(record), record && (await readClusterUid(kube)));
}

/** Live, so each step learns for itself whether it may write. */
export async function readRules(world: World): Promise<Rules> {
  const { store, settings, rules } = world;
  if (rules) return rules;
  const kinds = ['configuration', 'information', 'ipamConfiguration'] as const;
  const [configuration, information, ipam] = await eachOf(kinds, (kind) => store.get(kind, DEFAULT));
  return rulesOf(
    readConfiguration(configuration, settings),
    information && readInformation(information),
    ipam && readCooldownMs(ipam),
    await readOwnership(world),
  );
}

/** Those that exist, by name. One that is half deleted does not, and its deletion is finished if that is allowed. */
export async function readAll(
  { store }: World,
  rules: Rules,
  kind: Kind,
  names: string[],
): Promise<Map<string, Stored>> {
  const found = await eachOf(new Set(names), async (name): Promise<[string, Stored][]> => {
    const object = await store.get(kind, name);
    if (!object || rules.etcd || !isFlagged(object)) return object ? [[name, object]] : [];
    if (!rules.readOnly && !rules.paused) await store.delete(kind, object);
    return [];
  });
  return new Map(found.flat());
}

export async function readOne(
  world: World,
  rules: Rules,
  kind: Kind,
  name: string,
): Promise<Stored | undefined> {
  return (await readAll(world, rules, kind, [name])).get(name);
}
