// Two Clusters name the same retained volumes.
import { randomBytes } from 'node:crypto';
import { Clusters } from '../../controllers/cluster/domain/resource.ts';
import { Claims, Volumes } from '../../domain/kubernetes.ts';
import { react } from '../../sandbox/react.ts';
import { flag, Shop } from '../support/cluster.ts';
import { deleteIfPresent } from '../support/objects.ts';
import { kube, workspace } from '../support/stack.ts';
import { lifeOf, procedureTests } from './cluster/procedure.ts';

const TAKEN_BY = 'cloud.pawl.dev/taken-by';
const CLAIMS = {
  v1: ['pd-db-pd-0', 'tikv-db-tikv-0', 'tikv-db-tikv-1', 'tikv-db-tikv-2'],
  v2: ['data-pd-pd-000abc', 'data-tikv-tikv-000abc', 'data-tikv-tikv-001abc', 'data-tikv-tikv-002abc'],
};

/** Notes each version of each volume. */
function watch() {
  const seen = [];
  void react(kube, Volumes, { signal: workspace.signal }, ({ metadata, spec }, deleted) =>
    seen.push({ home: spec.claimRef.namespace, taker: metadata.annotations?.[TAKEN_BY], deleted }),
  );
  return seen;
}

/** What a deletion with Retain leaves, under a new id. */
async function leaveVolumes(old, claims: string[]) {
  old.id = randomBytes(4).toString('hex');
  await old.putSecret(`shop-root-${old.id}`, { password: 'the-old-password' });
  const tags = {
    labels: { 'cloud.pawl.dev/id': old.id },
    annotations: { 'cloud.pawl.dev/owner': `${old.namespace}/shop` },
  };
  for (const [index, name] of claims.entries())
    await kube.create(Volumes, {
      metadata: { name: `${old.id}-${index}`, ...tags },
      spec: {
        accessModes: ['ReadWriteOnce'],
        capacity: { storage: '100Gi' },
        csi: { driver: 'sandbox.pawl.dev', volumeHandle: name },
        claimRef: { namespace: old.home, name, uid: 'an-earlier-claim' },
        persistentVolumeReclaimPolicy: 'Retain',
      },
    });
}

async function stage(site, copy: string, flags) {
  const old = await Shop.prepare(site, 'kubernetes', undefined, { suffix: copy });
  const [heir, rival, ids] = [old.sibling('heir'), old.sibling('rival'), []];
  async function create(shop, spec = {}) {
    shop.reuse = { name: 'shop', id: old.id };
    ids.push((await shop.create({ ...spec, reuse: shop.reuse }, flags)).id);
  }
  const history = () => site.referee.filter(({ home }) => home === old.home);
  const deleteBoth = async () => (await deleteIfPresent(Clusters, rival), deleteIfPresent(Clusters, heir));

  return {
    ...lifeOf(heir, ids),
    workflows: [heir, rival].map(({ name }) => `cluster/${old.namespace}/${name}`),
    acts: [
      {
        name: 'create',
        async do() {
          await leaveVolumes(old, CLAIMS[flags[flag('operator-v2')] ? 'v2' : 'v1']);
          ids.push(old.id);
          await create(heir);
        },
        done: async () => expect(await heir.hasHome()).toBe(true),
      },
      {
        name: 'create a rival',
        do: () => create(rival, { dataRetention: 'Delete' }),
        async done() {
          expect((await heir.shows('Synced=True/ReconcileSuccess')).reuse).toBe('Complete');
          await rival.shows('Synced=False/VolumesTaken');
        },
      },
    ],
    removal: {
      name: 'delete',
      do: deleteBoth,
      done: async () => expect([await heir.get(), await rival.get()]).toEqual([undefined, undefined]),
    },
    never: {
      'two Clusters take the same volumes': () =>
        new Set(history().flatMap(({ taker }) => taker ?? [])).size > 1,
      'a retained volume is deleted': () => history().some(({ deleted }) => deleted),
      'an empty volume is made in place of a retained one': async () => (await old.volumes()).length > 4,
    },
    async state() {
      const volumes = (await old.volumes()).map(({ metadata: { labels, annotations } }) => ({
        retained: Boolean(labels?.['cloud.pawl.dev/id']),
        taken: Boolean(annotations[TAKEN_BY]),
      }));
      const claims = (await kube.list(Claims, { namespace: old.home })).map(({ spec }) =>
        spec.volumeName.slice(9),
      );
      return { volumes, claims, passwords: [...new Set(Object.values(await heir.passwords()))] };
    },
    edits: { paused: [true, false] },
    close: deleteBoth,
  };
}

procedureTests({
  stage,
  watch,
  keyWrites: () => [{ act: 'delete', write: /^PATCH persistentvolumes\// }],
});
