// Backups, their expiry, and the last backups before an upgrade and a deletion.
import { tsoOf } from '../../controllers/cluster/domain/br.ts';
import { GROUPS, TidbClusters } from '../../controllers/cluster/domain/kinds.ts';
import { storedBackups } from '../../controllers/cluster/sandbox/backups.ts';
import { Volumes } from '../../domain/kubernetes.ts';
import { react } from '../../sandbox/react.ts';
import { BUCKET, Shop } from '../support/cluster.ts';
import { kube, workspace } from '../support/stack.ts';
import { lifeOf, procedureTests } from './cluster/procedure.ts';

const backup = { ...BUCKET, schedule: `0 0 ${new Date().getUTCDate() > 14 ? 7 : 21} * *` };
/** The names of the backups of one Cluster that have files in the bucket. */
const storedOf = (id: string) =>
  [...storedBackups].filter((each) => each.includes(`shop-${id}/`)).map((each) => each.replace(/.*Z-/, ''));

/** Notes, by Cluster id, each step that began before its last backup was in the bucket. */
function watch() {
  const [early, { signal }] = [[], workspace];
  function note(namespace: string, kind: string) {
    const id = namespace.split('-').at(-1);
    if (!storedOf(id).some((name) => name.startsWith(kind))) early.push({ id, kind });
  }
  for (const type of [TidbClusters, GROUPS.pd])
    void react(kube, type, { signal }, ({ metadata, spec }) => {
      if ((spec.version ?? spec.template.spec.version) === 'v8.5.3') note(metadata.namespace, 'upgrade');
    });
  void react(
    kube,
    Volumes,
    { signal },
    ({ spec }, deleted) => deleted && note(spec.claimRef.namespace, 'deletion'),
  );
  return early;
}

async function stage(site, copy: string, flags) {
  const shop = await Shop.prepare(site, 'kubernetes', undefined, { suffix: copy });
  /** The id of each life, and of each that has had a good backup. */
  const [ids, backedUp] = [[], new Set()];
  async function holds(...names: string[]) {
    expect((await shop.shows('Synced=True/ReconcileSuccess')).backup.recent).toHaveLength(names.length);
    backedUp.add(shop.id);
    expect([await shop.backupNames(), storedOf(shop.id)]).toEqual([names, names]);
  }
  const early = (step) => site.referee.some(({ id, kind }) => backedUp.has(id) && kind === step);

  return {
    ...lifeOf(shop, ids),
    acts: [
      {
        name: 'create',
        do: async () => ids.push((await shop.create({ backup, dataRetention: 'Delete' }, flags)).id),
        done: () => holds('scheduled-1'),
      },
      {
        name: 'ask for a backup',
        do: () => shop.requestBackup('one'),
        done: () => holds('scheduled-1', 'requested-2'),
      },
      {
        name: 'let a backup expire',
        async do() {
          const { type, metadata } = (await shop.brObjects())[1];
          const status = { commitTs: tsoOf(Date.now() - 8 * 86_400_000) };
          await kube.patch(
            type,
            metadata,
            { status },
            type.apiVersion.startsWith('br.') ? 'status' : undefined,
          );
          await shop.annotate({ 'cloud.pawl.dev/look': 'again' });
        },
        done: () => holds('requested-2'),
      },
      {
        name: 'upgrade',
        do: () => shop.edit({ version: 'v8.5.3' }),
        done: () => holds('requested-2', 'upgrade-3'),
      },
    ],
    never: {
      'the only good backup is deleted': () => [...backedUp].some((id) => storedOf(id).length === 0),
      'an upgrade begins with no last backup': () => early('upgrade'),
      'a volume is deleted with no last backup': () => early('deletion'),
    },
    async state() {
      const { status } = (await shop.get()) ?? {};
      return status
        ? { version: status.db.version, stored: storedOf(shop.id) }
        : { volumes: await shop.volumes() };
    },
    edits: {
      backup: [
        { ...backup, keepDays: 30 },
        { ...backup, secretName: 'absent' },
      ],
    },
    bad: [{ backup: { ...backup, schedule: '0 0 31 2 *' } }],
    namespace: { name: shop.namespace, leaves: 'removed' },
  };
}

procedureTests({
  stage,
  watch,
  keyWrites: () => [
    { act: 'upgrade', write: /^POST backups\/upgrade-/ },
    { act: 'upgrade', write: /^PATCH (tidbclusters|pdgroups)\// },
  ],
});
