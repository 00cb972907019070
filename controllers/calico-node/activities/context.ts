/** What this controller's steps are given, and the reads and retries that they share. */
import { eachOf, readClusterUid, type Key, type Kube, type KubeObject, type Logger, type Step } from 'pawl';
import { Conflict } from '../clients/datastore.ts';
import type { Allocation } from '../domain/block.ts';
import { readConfiguration } from '../domain/configuration.ts';
import { OURS, ownershipOf, readOwner, type Ownership } from '../domain/ownership.ts';
import { DEFAULT, isFlagged, type Kind, type Stored } from '../domain/resource.ts';
import { readCooldownMs, readInformation, rulesOf, type Rules } from '../domain/rules.ts';
import type { CalicoSettings } from '../domain/settings.ts';
import type { Site } from './site.ts';

const CONFLICT_ROUNDS = 8;

export interface Context extends Site {
  step: Step<KubeObject>;
  settings: CalicoSettings;
  kube: Kube;
  log: Logger;
  /** Set by a step that has several parts, so that each part need not read the rules again. */
  rules?: Rules;
  now(): number;
  /** Counts a released address in the worker's metrics. */
  reclaimed(allocation: Allocation): void;
}

/** Runs `round` again whenever another writer gets in first. `round` must read everything that it relies on. */
export async function untilWritten<T>(round: () => Promise<T>): Promise<T> {
  for (let rounds = 1; ; rounds++) {
    try {
      return await round();
    } catch (error) {
      if (!(error instanceof Conflict) || rounds === CONFLICT_ROUNDS) throw error;
    }
  }
}

async function readOwnership({ store, kube }: Context): Promise<Ownership> {
  if (store.type === 'kubernetes') return OURS;
  const record = await store.get('owner', DEFAULT);
  return ownershipOf(record && readOwner(record), record && (await readClusterUid(kube)));
}

/** Reads the rules live, so that each step finds out for itself whether it may write. */
export async function readRules(context: Context): Promise<Rules> {
  const { store, settings, rules, place } = context;
  if (rules) return rules;
  const kinds = ['configuration', 'information', 'ipamConfiguration'] as const;
  const [configuration, information, ipam] = await eachOf(kinds, (kind) => store.get(kind, DEFAULT));
  return rulesOf(
    readConfiguration(configuration, settings, place?.formerStatus),
    information && readInformation(information),
    ipam && readCooldownMs(ipam),
    await readOwnership(context),
    place?.hold,
  );
}

/** An object that is flagged as deleted counts as absent, and its deletion is finished here if writes are allowed. */
export async function readOne(
  { store }: Context,
  rules: Rules,
  kind: Kind,
  name: string,
): Promise<Stored | undefined> {
  const object = await store.get(kind, name);
  if (!object || rules.etcd || !isFlagged(object)) return object;
  if (!rules.readOnly && !rules.paused) await store.delete(kind, object);
  return undefined;
}

/** Returns the named objects that exist, by name. */
export async function readAll(
  context: Context,
  rules: Rules,
  kind: Kind,
  wanted: (string | Key)[],
): Promise<Map<string, Stored>> {
  const names = new Set(wanted.map((each) => (typeof each === 'string' ? each : each.name)));
  const found = await eachOf(names, async (name): Promise<[string, Stored][]> => {
    const object = await readOne(context, rules, kind, name);
    return object ? [[name, object]] : [];
  });
  return new Map(found.flat());
}
