// Backups, restoring, and the last backup before an upgrade or a deletion.
import { tsoOf } from '../../../controllers/cluster/domain/br.ts';
import { storedBackups } from '../../../controllers/cluster/sandbox/backups.ts';
import { Clusters } from '../../../controllers/cluster/domain/resource.ts';
import { Secrets } from '../../../domain/kubernetes.ts';
import { BR, BUCKET, OPERATORS } from '../../support/cluster.ts';
import { kube } from '../../support/stack.ts';
import { Shop, sideBySide, site } from './site.ts';

const scenario = sideBySide();
const DAY = 86_400_000;
const KEYS = { access_key: 'an-access-key', secret_key: 'a-secret-key' };
const goodBackups = (shop, count) =>
  shop.until(async () => {
    const { backup } = await shop.shows('BackedUp=True/BackupRecent');
    expect(backup.recent).toHaveLength(count);
    return backup;
  });

async function backdate({ type, metadata }, time) {
  const annotations = { 'cloud.pawl.dev/asked-at': new Date(time).toISOString() };
  await kube.patch(type, metadata, { metadata: { annotations } });
  const status = { commitTs: tsoOf(time), timeCompleted: new Date(time).toISOString() };
  await kube.patch(type, metadata, { status }, type.apiVersion.startsWith('br.') ? 'status' : undefined);
}

/** A schedule that cannot come due during the test. */
const monthly = `0 0 ${new Date().getUTCDate() > 14 ? 7 : 21} * *`;
const backup = { ...BUCKET, schedule: monthly };

for (const [operator, flags] of Object.entries(OPERATORS)) {
  scenario(`operator ${operator}: backups are taken on schedule and on request, and expire`, async () => {
    const shop = await Shop.prepare(site);
    await shop.create({ backup: { ...backup, secretName: 'bucket' } }, flags);
    await shop.has('Synced=False/SecretMissing', /spec\.backup\.secretName names Secret \S+bucket/);
    await shop.shows('BackedUp=False/BackupBlocked');
    await shop.putSecret('bucket', KEYS);
    const { lastGood: first } = await goodBackups(shop, 1);
    expect(first.location).toMatch(RegExp(`^s3://acme/tidb/shop-${shop.id}/\\d{8}T\\d{6}Z-scheduled-1$`));
    await shop.synced();
    expect(await shop.stepsOfPass()).toEqual(['inspect']);

    await shop.annotate({ [BR]: 'fail' });
    await backdate((await shop.brObjects())[0], Date.now() - 90 * DAY);
    await shop.has('BackedUp=False/BackupFailed', /scheduled-2 failed: simulated: AccessDenied/);
    await shop.synced();
    expect(storedBackups.has(first.location)).toBe(true);

    await shop.annotate({ [BR]: null, 'cloud.pawl.dev/backup-request': 'one' });
    const { request, lastGood } = await goodBackups(shop, 2);
    expect(request).toEqual({ id: 'one', location: lastGood.location });
    await shop.until(async () => expect(await shop.backupNames()).toEqual(['scheduled-1', 'requested-3']));

    await backdate((await shop.brObjects())[1], Date.now() - 40 * DAY);
    await shop.until(async () => expect(await shop.backupNames()).toEqual(['requested-3', 'scheduled-4']));
    expect([first, lastGood].map(({ location }) => storedBackups.has(location))).toEqual([false, true]);

    await shop.edit({ backup: null });
    const { conditions, backup: left } = await shop.synced();
    expect([left, conditions.filter(({ type }) => type === 'BackedUp')]).toEqual([undefined, []]);
    expect(JSON.stringify([shop.steps, site.worker.logs])).not.toContain(KEYS.secret_key);
  });

  scenario(`operator ${operator}: a restore has no endpoint until it has ended well`, async () => {
    const source = await Shop.running(
      site,
      'kubernetes',
      { backup: { ...backup, pointInTime: true } },
      flags,
    );
    const { lastGood, pointInTime } = await goodBackups(source, 1);
    await source.until(async () => expect((await source.brObjects())[0].spec.logTruncateUntil).toBeDefined());

    const shop = await Shop.prepare(site);
    const when = { log: pointInTime.log, time: '2026-01-02T03:04:05+01:00' };
    const restore = { ...BUCKET, location: lastGood.location, pointInTime: when, passwordSecretName: 'old' };
    await shop.create({ restore, backup }, { ...flags, [BR]: 'hang' });
    await shop.has('Synced=False/SecretMissing', /spec\.restore\.passwordSecretName/);
    await shop.putSecret('old', { password: 'the-old-password' });
    await shop.has('Ready=False/Restoring', /under way: Running/);
    await expect(shop.edit({ restore: null })).rejects.toThrow(/spec\.restore.*once the restore is complete/);

    await shop.annotate({ [BR]: 'fail' });
    const { endpoint, phase } = await shop.has('Ready=False/RestoreFailed', /AccessDenied/);
    await shop.shows('Stalled=True/RestoreFailed');
    expect([endpoint, phase, await shop.service(), await shop.backupNames()]).toEqual([
      undefined,
      'Creating',
      undefined,
      [],
    ]);

    const [failed] = await shop.brObjects('restores');
    expect(failed.spec).toMatchObject({
      restoreMode: 'pitr',
      pitrRestoredTs: tsoOf(Date.UTC(2026, 0, 2, 2, 4, 5)),
    });
    await shop.annotate({ [BR]: null });
    await kube.delete(failed.type, failed.metadata);
    await shop.has('Ready=True/Available');
    expect(Object.values(await shop.passwords())).toEqual(['the-old-password']);

    // With its status lost and its Restore gone, a database that clients have used is not restored again.
    await shop.until(async () => expect(await shop.brObjects('restores')).toEqual([]));
    await kube.patch(Clusters, shop, { status: { restore: null } }, 'status');
    await shop.pass();
    expect([(await shop.synced()).restore, await shop.brObjects('restores')]).toEqual(['Complete', []]);
    await shop.edit({ restore: null });

    await source.edit({ backup: { pointInTime: false } });
    await source.until(async () => expect(await source.backupNames()).not.toContain('log'));
  });

  scenario(`operator ${operator}: an upgrade waits for a last backup, or for a person`, async () => {
    const shop = await Shop.running(site, 'kubernetes', { backup }, flags);
    await goodBackups(shop, 1);
    await shop.annotate({ [BR]: 'hang' });
    await shop.edit({ version: 'v8.5.3' });
    await shop.has('Synced=False/BackingUp', /upgrade-2 to end/);
    expect((await shop.asked()).version).toBe('v8.5.2');
    await shop.annotate({ [BR]: null });
    expect((await shop.synced()).db.version).toBe('v8.5.3');

    await shop.annotate({ [BR]: 'fail' });
    await shop.edit({ version: 'v8.5.4' });
    await shop.has('Synced=False/AwaitingApproval', /upgrade to v8\.5\.4 without a last backup/);
    await shop.shows('Ready=True/Available');
    expect(await shop.pass()).toMatchObject({ gate: expect.any(String), wakeInMs: 30_000 });
    expect((await shop.asked()).version).toBe('v8.5.3');
    await shop.approveWithoutBackup('upgrade to v8.5.4');
    await shop.synced();

    await shop.edit({ version: 'v8.5.5' });
    await shop.has('Synced=False/AwaitingApproval', /v8\.5\.5/);
    await shop.annotate({ [BR]: null, 'cloud.pawl.dev/backup-request': 'again' });
    expect((await shop.synced()).backup.lastGood.version).toBe('v8.5.4');
  });

  scenario(`operator ${operator}: a deletion destroys no data until its last backup is good`, async () => {
    const spec = { backup: { ...backup, pointInTime: true, secretName: 'bucket' }, dataRetention: 'Delete' };
    const shop = await Shop.prepare(site);
    await shop.putSecret('bucket', KEYS);
    await shop.create(spec, flags);
    const { lastGood } = await goodBackups(shop, 1);
    await shop.annotate({ [BR]: 'fail' });
    // As when the Cluster's whole namespace is deleted.
    await kube.delete(Secrets, (await kube.get(Secrets, shop.key('bucket'))).metadata);
    await shop.delete();
    await shop.has('Synced=False/AwaitingApproval', /delete the data without a last backup/);
    expect([await shop.service(), (await shop.volumes()).length]).toEqual([undefined, 4]);
    expect(await shop.asked()).toBeDefined();

    if (operator === 'v1') await shop.approveWithoutBackup('delete the data');
    else await shop.annotate({ [BR]: null, 'cloud.pawl.dev/backup-request': 'again' });
    await shop.dismantled();
    const [{ message }] = await shop.events('LastBackup');
    expect(message).toMatch(operator === 'v1' ? /is: none/ : /-deletion-3$/);
    expect([await shop.volumes(), storedBackups.has(lastGood.location)]).toEqual([[], true]);
    expect(Object.keys(await shop.passwords())).toContain(`${shop.namespace}/shop-root-${shop.id}`);
  });
}

scenario(
  'a Cluster that served but was never Synced awaits its last backup, and can still be retained',
  async () => {
    const shop = await Shop.prepare(site);
    await shop.create({ backup: { ...backup, secretName: 'absent' }, dataRetention: 'Delete' });
    expect((await shop.has('Ready=True/Available')).syncedGeneration).toBeUndefined();
    await shop.delete();
    expect((await shop.has('Synced=False/AwaitingApproval', /delete the data/)).endpoint).toBe('');

    await shop.edit({ backup: null });
    await shop.until(async () => expect((await shop.status()).tasks[0].message).toMatch(/was removed/));
    await shop.shows('Synced=False/AwaitingApproval');
    await shop.edit({ dataRetention: 'Retain' });
    await shop.dismantled();
    expect(await shop.volumes()).toMatchObject(
      Array(4).fill({ spec: { persistentVolumeReclaimPolicy: 'Retain' } }),
    );
  },
);

scenario('a Cluster can be deleted during its restore, and its volumes are not reused', async () => {
  const shop = await Shop.prepare(site);
  await shop.create({ restore: { ...BUCKET, withoutAccounts: true } }, { ...OPERATORS.v2, [BR]: 'hang' });
  await shop.has('Ready=False/Restoring', /under way: Running/);
  expect((await shop.brObjects('restores'))[0].metadata.finalizers).toEqual(['pingcap.com/finalizer']);
  await shop.remove();
  const heir = await shop.heir('heir', {}, OPERATORS.v2);
  await heir.has('Synced=False/Invalid', /a restore that did not end/);
});

scenario('the backups from before an accepted loss of data do not expire', async () => {
  const shop = await Shop.running(site, 'kubernetes', { backup });
  const { lastGood } = await goodBackups(shop, 1);
  await kube.patch(Clusters, shop, { status: { data: { tikv: ['a-lost-volume'] } } }, 'status');
  const { conditions } = await shop.has('Synced=False/DataLost');
  const [code] = /loss-\w{8}/.exec(JSON.stringify(conditions));
  await shop.annotate({ 'cloud.pawl.dev/accept-data-loss': code });
  await shop.synced();
  await shop.annotate({ 'cloud.pawl.dev/accept-data-loss': null, 'cloud.pawl.dev/backup-request': 'new' });
  await goodBackups(shop, 2);

  const [before, after] = await shop.brObjects();
  await backdate(before, Date.now() - 90 * DAY);
  await backdate(after, Date.now() - 40 * DAY);
  await goodBackups(shop, 3);
  expect(storedBackups.has(lastGood.location)).toBe(true);
});

scenario('the log’s Jobs follow an upgrade', async () => {
  const shop = await Shop.running(site, 'kubernetes', { backup: { ...backup, pointInTime: true } });
  await goodBackups(shop, 1);
  const readLog = async () => (await shop.brObjects()).find(({ metadata }) => metadata.name === 'log');
  const { type, metadata } = await readLog();
  await kube.patch(type, metadata, { spec: { toolImage: 'registry:5000/br:v8.5.2' } });
  await shop.edit({ version: 'v8.5.3' });
  await shop.synced();
  expect((await readLog()).spec.toolImage).toBe('registry:5000/br:v8.5.3');
});
