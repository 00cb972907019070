// The ZoneAwareUpdate itself: at rest, in a dry run, invalid or superseded.
import { createZonalSet } from '../../../controllers/zone-aware-update/sandbox/stateful-set.ts';
import { Pods, StatefulSets } from '../../../domain/kubernetes.ts';
import { Rollout } from '../../support/rollout.ts';
import { createNamespace, kube, upstreamCrds } from '../../support/stack.ts';
import { create, driverOf, nobody } from './site.ts';

describe('the resource', () => {
  test.concurrent('takes one step and no write to look at once settled, also in a new workflow', async () => {
    const rollout = await create({ replicas: 1 });
    for (const driver of [rollout.driver, driverOf(rollout.key)]) {
      [driver.summaries, driver.writes] = [[], []];
      expect((await driver.pass()).state).toBe('Settled');
      expect([driver.summaries, driver.writes]).toEqual([['plan the next batch'], []]);
    }
    expect((await rollout.status()).conditions?.[0].status).toBe(upstreamCrds ? undefined : 'True');
  });

  test.concurrent(
    'in a dry run reports the first batch, writes only itself, and then starts from step 0',
    async () => {
      const rollout = await create({ replicas: 6, spec: { dryRun: true } });
      const { driver } = rollout;
      await rollout.roll();
      await driver.until('Settled', /would delete 1 pod in us-east-1a \(web-3\)/);
      const writes = driver.writes.length;
      await driver.pass();
      expect(await rollout.status()).toMatchObject({ updateStep: 1, deletedReplicas: 1 });
      expect(driver.writes).toHaveLength(writes);
      expect(driver.writes.filter((write) => !/zoneawareupdates|event/i.test(write))).toEqual([]);

      await rollout.edit({ dryRun: false });
      await rollout.finish();
      expect(rollout.deletedBatches()).toEqual([[3], [0], [4, 1], [5, 2]]);
    },
  );

  test.concurrent(
    'with an invalid spec deletes nothing, names the field, and recovers on an edit',
    async () => {
      const rollout = await create({ replicas: 1, spec: { maxUnavailable: 0 }, settle: false });
      // `Invalid` is the cause that the workflow does not retry.
      const invalid = (reason) => ({
        state: 'Stuck',
        cause: 'Invalid',
        reason: expect.stringMatching(reason),
      });
      await rollout.roll();
      expect(await rollout.driver.pass()).toEqual(invalid(/spec\.maxUnavailable is 0: set it to/));
      await rollout.edit({ maxUnavailable: 1, exponentialFactor: '0.5' });
      expect(await rollout.driver.pass()).toEqual(invalid(/spec\.exponentialFactor is "0\.5"/));
      await rollout.driver.pass();
      await rollout.expectReplaced([]);
      const warnings = (await rollout.events()).filter(({ type }) => type === 'Warning');
      expect(warnings.map(({ message }) => /spec\.\w+/.exec(message)[0]).sort()).toEqual([
        'spec.exponentialFactor',
        'spec.maxUnavailable',
      ]);

      await rollout.edit({ exponentialFactor: '2' });
      await rollout.finish();
    },
  );

  test.concurrent('waits for its StatefulSet to exist and to use OnDelete', async () => {
    const rollout = new Rollout(nobody, await createNamespace(), 1);
    await rollout.createUpdate('web');
    const driver = driverOf(rollout.key);
    expect((await driver.pass()).reason).toMatch(/StatefulSet web to be created/);
    const spec = { updateStrategy: { type: 'RollingUpdate' } };
    await createZonalSet(kube, { ...rollout.key, replicas: 1, spec });
    expect((await driver.pass()).reason).toMatch(/OnDelete/);
    expect((await rollout.events()).map(({ reason }) => reason).sort()).toEqual([
      'StatefulSetNotFound',
      'WrongUpdateStrategy',
    ]);
    await kube.patch(StatefulSets, rollout.key, {
      spec: { updateStrategy: { type: 'OnDelete', rollingUpdate: null } },
    });
    await driver.until('Settled');
  });

  test.concurrent('leaves alone a pod that only matches the selector', async () => {
    const rollout = await create({ replicas: 1 });
    // The pod's owner is another StatefulSet, whose selector does not match it.
    const other = { namespace: rollout.namespace, name: 'stranger' };
    await createZonalSet(kube, { ...other, replicas: 0 });
    const { uid } = (await kube.get(StatefulSets, other)).metadata;
    const metadata = {
      namespace: rollout.namespace,
      name: 'stranger-7',
      labels: { app: 'web', 'controller-revision-hash': 'other' },
      ownerReferences: [
        { apiVersion: 'apps/v1', kind: 'StatefulSet', name: other.name, uid, controller: true },
      ],
    };
    const stranger = await kube.create(Pods, {
      metadata,
      spec: { containers: [{ name: 'app', image: 'other' }] },
    });
    await rollout.roll();
    await rollout.finish();
    expect((await kube.get(Pods, metadata)).metadata.uid).toBe(stranger.metadata.uid);
  });

  test.concurrent('defers to an older one for the same StatefulSet, until that is deleted', async () => {
    const rollout = await create({ replicas: 1, spec: { dryRun: true } });
    const younger = driverOf((await rollout.createUpdate('younger')).metadata);
    await rollout.roll();
    await rollout.driver.until('Settled', /Dry run/);
    expect((await younger.pass()).reason).toMatch(/older ZoneAwareUpdate web drives/);
    await rollout.expectReplaced([]);

    await rollout.remove();
    await younger.until('Settled');
    await rollout.expectReplaced([0]);
  });
});
