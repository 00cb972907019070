// A new Cluster that takes the volumes, the key and the password that a deleted one retained.
import { CoreClusters } from '../../../controllers/cluster/domain/kinds.ts';
import { Claims, Pods, Secrets, Volumes } from '../../../domain/kubernetes.ts';
import { ENCRYPTED, OPERATORS } from '../../support/cluster.ts';
import { eventually } from '../../support/eventually.ts';
import { kube } from '../../support/stack.ts';
import { Shop, sideBySide, site } from './site.ts';

const scenario = sideBySide();
const namesOf = async (shop) => (await shop.volumes()).map(({ metadata }) => metadata.name).sort();

for (const [operator, flags] of Object.entries(OPERATORS))
  scenario(
    `operator ${operator}: one of two Clusters takes the retained volumes, key and password`,
    async () => {
      const annotations = { ...flags, ...ENCRYPTED };
      const old = await Shop.running(site, 'eks', { tikv: { replicas: 4 } }, annotations);
      await old.edit({ tikv: { replicas: 3 } });
      await old.synced();
      const { data, kms, unusedVolumes } = await old.synced();
      const [volumes, [password]] = [await namesOf(old), Object.values(await old.passwords())];

      // It names a Cluster that still runs, and its deletion must take nothing of that one's.
      const early = await old.heir('early', { dataRetention: 'Delete' }, annotations);
      await early.has('Synced=False/VolumesTaken', /spec\.reuse: Cluster \S+shop has namespace/);
      await early.delete();
      await early.until(async () => expect(await early.get()).toBeUndefined());
      await old.remove();

      const plain = await old.heir('plain', {}, flags);
      await plain.has('Synced=False/Invalid', /at-rest-encryption/);
      const heirs = await Promise.all(
        ['one', 'two'].map((name) =>
          old.heir(name, { tikv: { replicas: 4 }, version: 'v8.5.1', dataRetention: 'Delete' }, annotations),
        ),
      );
      await heirs[0].has('Synced=False/Invalid', /set spec\.tikv\.replicas to 3/);
      for (const heir of heirs) await heir.edit({ tikv: { replicas: 3 } });
      await heirs[0].has('Synced=False/Invalid', /raise spec\.version to v8\.5\.2/);
      for (const heir of heirs) await heir.edit({ version: 'v8.5.2' });
      await Promise.all(heirs.map((heir) => heir.pass()));
      const taken = await Promise.all(heirs.map(async (heir) => (await heir.status()).reuse));
      expect(taken.filter(Boolean)).toHaveLength(1);
      const [winner, loser] = taken[0] ? heirs : heirs.toReversed();

      await winner.until(async () => expect((await winner.status()).reuse).toBe('Complete'));
      expect(await winner.synced()).toMatchObject({ data, kms: { arn: kms.arn } });
      expect(atob((await kube.get(Secrets, old.key(`${winner.name}-root`))).data.password)).toBe(password);
      expect(await kube.list(Claims, { namespace: old.home })).toMatchObject(
        Array(4).fill({ spec: { storageClassName: winner.base } }),
      );
      await loser.has('Synced=False/VolumesTaken');
      await loser.delete();
      await loser.until(async () => expect(await loser.get()).toBeUndefined());
      expect(await namesOf(old)).toEqual(volumes);

      await winner.delete();
      await winner.dismantled();
      // The store that had left was not taken, and its volume still needs the key.
      expect([await namesOf(old), unusedVolumes.length]).toEqual([unusedVolumes, 1]);
      expect((await old.inAws()).keys).toMatchObject([{ KeyState: 'Enabled' }]);
    },
  );

scenario(
  'volumes that another namespace retained, or that nobody did, are not taken or deleted',
  async () => {
    const old = await Shop.running(site);
    const stranger = await Shop.prepare(site);
    const reuse = { name: 'gone', id: old.id };
    const claimRef = { namespace: `tidb-gone-${old.id}`, uid: null };
    const [lost, ...retained] = await old.volumes();
    const tags = {
      labels: { 'cloud.pawl.dev/id': old.id },
      annotations: { 'cloud.pawl.dev/owner': `${old.namespace}/gone` },
    };
    await kube.patch(Volumes, lost.metadata, { spec: { claimRef } });
    for (const { metadata } of retained)
      await kube.patch(Volumes, metadata, { metadata: tags, spec: { claimRef } });

    await stranger.create({ reuse, dataRetention: 'Delete' });
    await stranger.has('Synced=False/Invalid', /no Cluster of this namespace has retained volumes/);
    await stranger.delete();
    await stranger.until(async () => expect(await stranger.get()).toBeUndefined());
    expect(stranger.writes().filter((line) => line.includes('persistentvolumes'))).toEqual([]);
  },
);

scenario('operator v2 is told to delete a database only once PD has stopped', async () => {
  const shop = await Shop.running(site, 'kubernetes', {}, OPERATORS.v2);
  const labels = { 'pingcap.com/cluster': 'db', 'pingcap.com/component': 'pd' };
  const spec = { schedulingGates: [{ name: 'never' }], containers: [{ name: 'pd', image: 'pd' }] };
  // A pod is refused until Kubernetes has given its namespace a service account.
  const pod = await eventually(() =>
    kube.create(Pods, { metadata: { namespace: shop.home, name: 'pd-pd-a', labels }, spec }),
  );
  await shop.delete();
  await shop.has('Synced=False/Deleting', /^database: waiting for Pod .*pd-pd-a/);
  const root = await shop.onPlane(CoreClusters, 'db');
  expect([root.spec.suspendAction, root.metadata.deletionTimestamp]).toEqual([
    { suspendCompute: true },
    undefined,
  ]);
  await kube.delete(Pods, pod.metadata);
  await shop.dismantled();
});
