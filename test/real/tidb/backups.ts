// The operator's Backup and Restore controllers accept Pawl's objects, and make the Jobs that Pawl expects.
import { tsoOf } from '../../../controllers/cluster/domain/br.ts';
import { BUCKET } from '../../support/cluster.ts';
import { kube } from '../../support/stack.ts';
import { SMALL } from './lives.ts';

const schedule = `0 0 ${new Date().getUTCDate() > 14 ? 7 : 21} * *`;

/** Waits for the operator to make this Job, and returns its pod's spec. */
const jobOf = (shop, name: string) =>
  shop.until(() => {
    const own = shop.site.br.jobs.filter(({ metadata }) => metadata.namespace === shop.home);
    expect(own.map(({ metadata }) => metadata.name)).toContain(name);
    return own.find(({ metadata }) => metadata.name === name).spec.template.spec;
  });

export function backups(scenario) {
  scenario(
    'backups',
    'backups are taken, expire, and come before an upgrade and a deletion',
    async (shop) => {
      await shop.putSecret('bucket', { access_key: 'an-access-key', secret_key: 'a-secret-key' });
      await shop.putSecret('registry', { '.dockerconfigjson': '{}' });
      const backup = { ...BUCKET, schedule, secretName: 'bucket', pointInTime: true };
      await shop.open({ ...SMALL, version: 'v8.5.1', backup, imagePullSecrets: [{ name: 'registry' }] });
      expect((await jobOf(shop, 'backup-log-log-start')).containers[0].args).toContain('--mode=log');
      const imagePullSecrets = [{ name: 'pull-registry' }];
      expect(await jobOf(shop, 'backup-scheduled-1')).toMatchObject({
        initContainers: [{ image: 'pingcap/br:v8.5.1' }],
        serviceAccountName: 'db-backup',
        imagePullSecrets,
      });
      expect(await shop.pods()).toMatchObject(Array(3).fill({ spec: { imagePullSecrets } }));
      await jobOf(shop, 'backup-log-log-truncate');

      const { stdout, code } = await shop.site.installation.cli(`backup --cluster shop -n ${shop.namespace}`);
      expect([code, stdout]).toEqual([
        0,
        expect.stringMatching(/^s3:\/\/acme\/tidb\/shop-.*-requested-2\n$/),
      ]);
      await shop.edit({ backup: { pointInTime: false } });
      await jobOf(shop, 'stop-log');
      await shop.until(async () => expect(await shop.backupNames()).not.toContain('log'));

      const { type, metadata } = (await shop.brObjects())[1];
      const old = { status: { commitTs: tsoOf(Date.now() - 8 * 86_400_000) } };
      await kube.patch(type, metadata, old, shop.site.operator === 'v2' ? 'status' : undefined);
      await shop.workflow.reconciled();
      await jobOf(shop, 'clean-scheduled-1');
      await shop.until(async () => expect(await shop.backupNames()).toEqual(['requested-2']));

      shop.site.br.failing.add(shop.home);
      await shop.edit({ version: 'v8.5.2' });
      await shop.has('Synced=False/AwaitingApproval');
      await shop.shows('BackedUp=False/BackupFailed', /AccessDenied/);
      expect((await shop.asked()).version).toBe('v8.5.1');
      expect((await shop.site.installation.cli(`approve cluster/shop -n ${shop.namespace}`)).stdout).toMatch(
        /^Approved/,
      );
      expect((await shop.synced()).db.version).toBe('v8.5.2');

      shop.site.br.failing.delete(shop.home);
      await shop.remove();
      expect((await jobOf(shop, 'backup-deletion-4')).initContainers[0].image).toBe('pingcap/br:v8.5.2');
      const cleaned = shop.site.br.jobs.flatMap(({ metadata }) => /^clean-.*/.exec(metadata.name) ?? []);
      expect([await shop.volumes(), [...new Set(cleaned)]]).toEqual([[], ['clean-scheduled-1']]);
    },
  );

  scenario('restore', 'a restore to a point in time fails, and is tried again', async (shop) => {
    const time = '2026-01-02T03:04:05Z';
    const pointInTime = { log: 'gs://acme/log', time };
    const restore = { location: 'gs://acme/full', projectId: 'p1', pointInTime, withoutAccounts: true };
    await shop.open({ ...SMALL, restore, workloadIdentity: { gcpServiceAccount: 'db@p1.example' } });
    shop.site.br.failing.add(shop.home);
    expect((await jobOf(shop, 'restore-restore')).containers[0].args).toEqual(
      expect.arrayContaining(['--mode=pitr', `--pitrRestoredTs=${tsoOf(Date.parse(time))}`]),
    );
    await shop.has('Ready=False/RestoreFailed', /AccessDenied/);
    expect([await shop.service(), shop.shown.filter((each) => each.startsWith('Ready=True'))]).toEqual([
      undefined,
      [],
    ]);

    shop.site.br.failing.delete(shop.home);
    const [{ type, metadata }] = await shop.brObjects('restores');
    await kube.delete(type, metadata);
    await shop.workflow.reconciled();
    expect(await shop.synced()).toMatchObject({
      restore: 'Complete',
      endpoint: expect.stringMatching(/:4000$/),
    });
    expect(await shop.pods('tikv')).toMatchObject([{ spec: { serviceAccountName: 'db-tikv' } }]);
  });
}
