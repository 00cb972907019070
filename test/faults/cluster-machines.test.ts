// A change of machine type, one that is turned back, and the replacement of a dead store.
import { NodePools } from '../../controllers/cluster/domain/kinds.ts';
import { DEAD, PD, REPLACE, Shop } from '../support/cluster.ts';
import { kube } from '../support/stack.ts';
import { lifeOf, procedureTests } from './cluster/procedure.ts';

async function stage(site, copy: string, flags) {
  const shop = await Shop.prepare(site, 'gke', undefined, { suffix: copy, zones: ['a'] });
  const ids = [];
  /** The ids of the stores that never die, by life. */
  const living = new Map();
  async function pools() {
    const found = await kube.list(NodePools, { labelSelector: `cloud.pawl.dev/id=${shop.id}` });
    return Object.fromEntries(
      found.map(({ metadata, spec }) => [
        metadata.name.endsWith('-b') ? 'b' : 'a',
        spec.forProvider.config.machineType,
      ]),
    );
  }
  const stores = async () => (await shop.askPd('stores')).stores.map(({ store }) => String(store.id));
  async function runsOn(slot: string, machineType: string) {
    await shop.shows('Synced=True/ReconcileSuccess');
    expect([await shop.slot(), await pools()]).toEqual([slot, { [slot]: machineType }]);
  }
  const retype = (machineType: string) => shop.edit({ tikv: { machineType } });
  /** A rule about a running database. It holds only if the Cluster was still there after the rule's reads. */
  const whileLive = (isBroken) => async () => {
    const broken = await isBroken().catch(() => false);
    const cluster = await shop.get();
    return broken && Boolean(cluster && !cluster.metadata.deletionTimestamp);
  };

  return {
    ...lifeOf(shop, ids),
    acts: [
      {
        name: 'create',
        do: async () => ids.push((await shop.create({ tikv: { machineType: 'small' } }, flags)).id),
        done: () => runsOn('a', 'small'),
      },
      {
        name: 'change the type while PD is unhealthy',
        do: () => shop.annotate({ [PD]: 'store-down' }).then(() => retype('medium')),
        done: () => shop.shows('Synced=False/Moving', /has not begun/),
      },
      {
        name: 'turn back',
        do: () => retype('small'),
        done: () => shop.shows('Degraded=True/TiKVDegraded'),
      },
      { name: 'heal PD', do: () => shop.annotate({ [PD]: null }), done: () => runsOn('a', 'small') },
      { name: 'change the type', do: () => retype('large'), done: () => runsOn('b', 'large') },
      {
        name: 'lose a store',
        async do() {
          const [first, dead, last] = await stores();
          living.set(shop.id, [first, last]);
          await shop.annotate({ [DEAD]: dead });
        },
        done: async () => expect((await shop.askPd('stores')).stores[1].store.state_name).toBe('Down'),
      },
      {
        name: 'replace a store',
        do: async () => shop.annotate({ [REPLACE]: (await shop.get()).metadata.annotations[DEAD] }),
        async done() {
          expect((await shop.shows('Synced=True/ReconcileSuccess')).replacement.phase).toBe('Done');
        },
      },
    ],
    never: {
      'the operator is told to use pools that do not exist': whileLive(async () => {
        const [slot, existing] = [await shop.slot(), await pools()];
        return slot !== undefined && !existing[slot] && slot === (await shop.slot());
      }),
      'pods move while PD is unhealthy': whileLive(
        async () => (await shop.slot()) === 'b' && (await pools()).b === 'medium',
      ),
      'PD has fewer stores than max-replicas': whileLive(
        async () => living.has(shop.id) && (await stores()).length < 3,
      ),
      'a live store is removed': whileLive(async () => {
        const listed = await stores();
        return living.get(shop.id).some((id) => !listed.includes(id));
      }),
    },
    async state() {
      const { status } = (await shop.get()) ?? {};
      return {
        pools: await pools(),
        asked: await shop.asked(),
        dead: status?.deadStores,
        reached: status?.db.replicas,
      };
    },
    edits: { paused: [true, false] },
  };
}

procedureTests({
  stage,
  keyWrites: (operator) => [
    {
      act: 'replace a store',
      write: operator === 'v1' ? /^DELETE persistentvolumeclaims\// : /^DELETE tikvs\//,
    },
  ],
});
