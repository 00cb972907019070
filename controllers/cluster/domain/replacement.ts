/**
 * Replacing a dead store. PD moves each copy to another store before it removes the dead one, and is asked to only once
 * `max-replicas` other stores are Up. Operator v1 ties a store to its pod's name, so it needs a spare store meanwhile.
 */
import { isDeleting, type KubeObject } from 'pawl';
import { replicaOf, STORE_ID, type DataClaim } from './claims.ts';
import { failure, READY, waitFor, type Verdict } from './graph.ts';
import { failedStores, storageOutage } from './health.ts';
import { REPLACE_STORE } from './names.ts';
import { storeName, type PdReport, type Store } from './pd.ts';
import type { Replacement } from './resource.ts';
import type { DatabasePod } from './versions.ts';

export interface Scene {
  /** The id of the store that a person asks to have replaced. */
  request?: string;
  record?: Replacement;
  pd: PdReport;
  /** As in the spec. */
  replicas: number;
  claims: DataClaim[];
  pods: DatabasePod[];
  /** Operator v2's object for a store's pod. Operator v1 has none. */
  instanceOf?: (pod: string) => KubeObject | undefined;
  /** The pods must spread evenly over the zones. */
  spreads: boolean;
  /** Why the database is not healthy and at the spec's size. */
  unrest?: string;
}

export type Move =
  | Verdict
  | { do: 'record'; record?: Replacement }
  | { do: 'offline'; store: string }
  | { do: 'delete instance'; instance: KubeObject }
  | { do: 'delete disk'; claim?: DataClaim; pod?: DatabasePod };

/** Unlike `failedStores`, it counts a store whose copies PD has already made again elsewhere. */
export function deadStores(stores: Store[]): Store[] {
  const dead = failedStores(stores.map((each) => ({ ...each, regions: undefined }))).map(
    ({ address }) => address,
  );
  return stores.filter(({ address }) => dead.includes(address));
}

const waiting = (message: string): Verdict => waitFor('ReplacingStore', message);
const upCount = ({ stores = [] }: PdReport): number => stores.filter(({ state }) => state === 'Up').length;
const claimOfPod = ({ claims }: Scene, pod: string): DataClaim | undefined =>
  claims.find(({ metadata }) => replicaOf(metadata.name)?.pod === pod);

function whyUnsafe(pd: PdReport): Verdict | undefined {
  const why =
    storageOutage(pd)?.message ??
    (upCount(pd) + 1 < pd.maxReplicas &&
      `one new store would not make ${pd.maxReplicas} Up: raise spec.tikv.replicas`);
  return why ? waitFor('ReplacementBlocked', `No store is replaced for now: ${why}`) : undefined;
}

function refuse(why: string, fix: string): Verdict {
  return failure('Invalid', `The annotation ${REPLACE_STORE} ${why}: ${fix}`, true);
}

/** Recorded, or a forgotten annotation would remove the store at its next restart. */
function refusing({ store, pod }: Pick<Replacement, 'store' | 'pod'>): Move {
  return { do: 'record', record: { store, pod, phase: 'Refused', spare: false } };
}

function begin(scene: Scene, id: string): Move {
  const { pd, instanceOf, claims } = scene;
  const store = pd.stores?.find((each) => each.id === id);
  // After a lost status, PD may have removed the store while its claim is still there.
  const leftover = instanceOf ? undefined : claims.find(({ metadata }) => metadata.labels?.[STORE_ID] === id);
  const pod = store ? storeName(store) : replicaOf(leftover?.metadata.name ?? '')?.pod;
  if (!pod) return refuse('names no store that PD has', 'remove it, or give an id from status.deadStores');
  if (store && !deadStores(pd.stores ?? []).includes(store)) return refusing({ store: id, pod });
  const volume = claimOfPod(scene, pod)?.spec.volumeName;
  const record = { store: id, pod, volume, zone: store?.labels?.zone, spare: !instanceOf };
  return whyUnsafe(pd) ?? { do: 'record', record: { ...record, phase: 'Replacing' } };
}

function remove(scene: Scene, record: Replacement, store: Store): Move {
  const { request, pd, replicas, instanceOf } = scene;
  const instance = instanceOf?.(record.pod);
  const begun = instance ? isDeleting(instance) : store.state === 'Offline';
  if (begun)
    return waiting(`PD has yet to copy the ${store.regions ?? 0} regions of ${record.pod} to other stores`);
  if (request !== record.store) return { do: 'record' };
  if (store.state === 'Up') return refusing(record);
  const unsafe = whyUnsafe(pd);
  if (unsafe) return unsafe;
  // The operator starts a new store at once. PD refuses to let the dead one go until enough others have joined.
  if (instance) return { do: 'delete instance', instance };
  const hasRoom = upCount(pd) >= pd.maxReplicas && (pd.stores?.length ?? 0) > replicas;
  return hasRoom ? { do: 'offline', store: record.store } : waiting('waiting for a spare store to join');
}

/** PD has removed the store, so its disk holds nothing that is needed, and no store can start on that disk again. */
function renew(scene: Scene, record: Replacement): Move {
  const { pd, pods, replicas, instanceOf } = scene;
  const claim = claimOfPod(scene, record.pod);
  const successor = pd.stores?.find((each) => storeName(each) === record.pod);
  const isSurplus = Number(/\d+$/.exec(record.pod)?.[0]) >= replicas;
  if (instanceOf || isSurplus || successor?.state === 'Up')
    return { do: 'record', record: { ...record, phase: 'Finishing', spare: false } };
  const pod = pods.find((each) => each.metadata.name === record.pod && !isDeleting(each));
  if (successor || !claim || claim.spec.volumeName !== record.volume)
    return waiting(`waiting for a new store in ${record.pod}`);
  if (!isDeleting(claim)) return { do: 'delete disk', claim, pod };
  // A claim stays for as long as a pod on a node uses it.
  return pod?.spec.nodeName
    ? { do: 'delete disk', pod }
    : waiting(`waiting for pod ${record.pod} and its claim to go`);
}

/** The dead pod counts in its zone while the new one is scheduled, so the new one may have gone to another zone. */
function misplaced({ stores = [] }: PdReport, zone: string | undefined): Store | undefined {
  const count = (name: string | undefined): number =>
    stores.filter(({ labels }) => labels?.zone === name).length;
  const crowded = stores.filter(({ labels }) => zone && labels?.zone && count(labels.zone) > count(zone) + 1);
  return crowded.sort((a, b) => Number(b.id) - Number(a.id))[0];
}

function finish({ pd, instanceOf, spreads, unrest }: Scene, record: Replacement): Move {
  const moving = pd.stores?.find(({ id }) => id === record.moving);
  const instance = record.moving && moving && instanceOf?.(storeName(moving));
  if (instance && isDeleting(instance)) return waiting(`moving a store back to zone ${record.zone ?? ''}`);
  if (unrest) return waiting(`the store is replaced, but ${unrest}`);
  if (instance) return { do: 'delete instance', instance };
  const stray = instanceOf && spreads && !record.moving ? misplaced(pd, record.zone) : undefined;
  return { do: 'record', record: stray ? { ...record, moving: stray.id } : { ...record, phase: 'Done' } };
}

/** A request can be withdrawn until PD or the operator has been told. After that, the record alone drives it. */
export function nextMove(scene: Scene): Move {
  const { request, record, pd } = scene;
  if (!record || record.phase === 'Done' || record.phase === 'Refused') {
    if (request === undefined) return record ? { do: 'record' } : READY;
    if (request !== record?.store) return begin(scene, request);
    const fix = 'remove it, and set it again only if the store dies';
    return record.phase === 'Done' ? READY : refuse(`names ${record.pod}, which was alive`, fix);
  }
  if (record.phase === 'Finishing') return finish(scene, record);
  const store = pd.stores?.find(({ id }) => id === record.store);
  return store ? remove(scene, record, store) : renew(scene, record);
}
