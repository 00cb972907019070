// Backups and reused volumes when things go wrong in rarer ways.
import { runBackup } from '../../../controllers/cluster/command-backup.ts';
import { BUCKET } from '../../support/cluster.ts';
import { kube } from '../../support/stack.ts';
import { Clusters } from '../../../controllers/cluster/domain/resource.ts';
import { Shop, sideBySide, site } from './site.ts';

const scenario = sideBySide();
const backupOf = (shop, part) =>
  shop.until(async () => {
    const { backup } = await shop.shows('BackedUp=True/BackupRecent');
    expect(backup[part]).toBeDefined();
    return backup[part];
  });

scenario('pawl backup fails, and says why, if no backup can begin', async () => {
  const shop = await Shop.prepare(site);
  await shop.create({ backup: { ...BUCKET, secretName: 'absent' } });
  await shop.has('Synced=False/SecretMissing');
  let ended;
  const invocation = { settings: shop, flags: { cluster: shop.name }, kube: async () => kube };
  runBackup(invocation).catch((error) => (ended = error.message));
  await shop.until(() => expect(ended).toMatch(/cannot begin until this is fixed: .*absent/));
});

scenario('an accepted loss of data begins a new log', async () => {
  const shop = await Shop.running(site, 'kubernetes', { backup: { ...BUCKET, pointInTime: true } });
  const { log } = await backupOf(shop, 'pointInTime');
  await kube.patch(Clusters, shop, { status: { data: { tikv: ['a-lost-volume'] } } }, 'status');
  const { conditions } = await shop.has('Synced=False/DataLost');
  const [code] = /loss-\w{8}/.exec(JSON.stringify(conditions));
  await shop.annotate({ 'cloud.pawl.dev/accept-data-loss': code });
  await shop.until(async () => expect((await shop.status()).backup.pointInTime.log).not.toBe(log));
});

scenario('a Backup that is still being deleted when backups are turned off stays in the status', async () => {
  const shop = await Shop.running(site, 'kubernetes', { backup: BUCKET });
  await backupOf(shop, 'lastGood');
  const [{ type, metadata }] = await shop.brObjects();
  await kube.patch(type, metadata, { metadata: { finalizers: ['test.pawl.dev/hold'] } });
  await kube.delete(type, metadata);
  await shop.edit({ backup: null });
  // The status is what tells a deletion to look for Backups.
  expect((await shop.synced()).backup).toBeDefined();

  await kube.patch(type, metadata, { metadata: { finalizers: null } });
  await shop.until(async () => expect((await shop.status()).backup).toBeUndefined());
});

scenario('volumes on which a newer version may have started are not reused by an older one', async () => {
  const old = await Shop.running(site);
  await old.remove();
  const newer = await old.heir('newer', { version: 'v8.5.3' }, { 'sandbox.pawl.dev/tidb-ready': '0' });
  await newer.until(async () => expect((await newer.status()).db.startedVersion).toBe('v8.5.3'));
  expect((await newer.status()).reuse).toBe('Taken');
  await newer.remove();
  const older = await old.heir('older', {});
  await older.has('Synced=False/Invalid', /raise spec\.version to v8\.5\.3/);
});
