// The tests are the stages of one PD group's life, in order. Stores send heartbeats only when a test says so.
import { setTimeout as sleep } from 'node:timers/promises';
import { whyPdIsDown } from '../../../controllers/cluster/clients/pd.ts';
import { healthOf } from '../../../controllers/cluster/domain/health.ts';
import { unlabelledStores, whyUnhealthy } from '../../../controllers/cluster/domain/pd.ts';
import { eventually } from '../../support/eventually.ts';
import { CALM } from './members.ts';
import { startPd } from './site.ts';

describe('three members and four stores', () => {
  const COUNTS = {
    pd: { replicas: 3, ready: 3 },
    tikv: { replicas: 4, ready: 4 },
    tidb: { replicas: 1, ready: 1 },
  };
  let pd;
  beforeAll(async () => {
    pd = await startPd('health', `${CALM}[replication]\nlocation-labels = ["zone", "host"]`, 3);
  });

  const states = ({ stores }) => Object.fromEntries(stores.map(({ address, state }) => [address[5], state]));
  const answer = () =>
    pd.api.report().catch((error) => ({
      unreachable: whyPdIsDown(error) ?? error.message,
      down: Boolean(whyPdIsDown(error)),
    }));
  const beating = (check) => eventually(async () => (await pd.stores.beat(), check(await pd.api.report())));
  const follower = ({ members, leader }) => members.find(({ name }) => name !== leader).name;
  /** To each member in turn, since a member that is elected too often gives the leadership up. */
  async function handOver() {
    const leader = async () => (await pd.members.ask('leader')).name;
    const next = `pd-${(Number((await eventually(leader)).at(-1)) + 1) % 3}`;
    await pd.members.ask(`leader/transfer/${next}`, {});
    await eventually(async () => expect(await leader()).toBe(next));
  }
  const storeAt = async (index) =>
    (await pd.api.report()).stores.find(({ address }) => address.startsWith(`tikv-${index}.`));

  test('before any store, PD names its members and leader, and refuses a change to replication', async () => {
    await eventually(async () =>
      expect(whyUnhealthy(await pd.api.report(), { pd: 3, tikv: 4 })).toBe('TiKV has not bootstrapped'),
    );
    const report = await pd.api.report();
    expect(report).toMatchObject({ leader: expect.stringMatching(/^pd-\d$/), maxReplicas: 3 });
    expect(report.members.toSorted((a, b) => a.name.localeCompare(b.name))).toEqual(
      [0, 1, 2].map((index) => ({
        name: `pd-${index}`,
        healthy: true,
        version: expect.stringMatching(/^v8\.5\./),
      })),
    );
    await expect(pd.api.set('replication.max-replicas', 5)).rejects.toMatchObject({
      code: 400,
      message: expect.stringContaining('not bootstrapped'),
    });
  });

  test('stores are read with their versions, regions and labels', async () => {
    [0, 1, 2, 3].forEach(pd.addStore);
    await beating(({ stores }) =>
      expect(stores).toMatchObject(Array(4).fill({ state: 'Up', version: '8.5.2', regions: 1, labels: {} })),
    );
    expect(unlabelledStores(await pd.api.report())).toMatchObject([{ reason: 'StoresUnlabelled' }]);
    for (const index of [0, 1, 2, 3])
      await pd.members.ask(`store/${(await storeAt(index)).id}/label`, {
        zone: 'abca'[index],
        host: `n${index}`,
      });
    const report = await pd.api.report();
    expect([unlabelledStores(report), healthOf(COUNTS, report)]).toEqual([[], { faults: [] }]);
  });

  test('a lost zone degrades the database, and a second one stops it', async () => {
    for (const index of [0, 3]) pd.stores.stop(`disk-${index}`);
    await beating((report) =>
      expect(states(report)).toEqual({ 0: 'Disconnected', 1: 'Up', 2: 'Up', 3: 'Disconnected' }),
    );
    expect(healthOf(COUNTS, await pd.api.report())).toEqual({
      faults: [{ reason: 'TiKVDegraded', message: expect.stringContaining('2 of 4') }],
    });
    await pd.members.ask(`store/${(await storeAt(3)).id}/label`, { zone: 'b' });
    await beating((report) => expect(healthOf(COUNTS, report).outage?.reason).toBe('TiKVUnavailable'));
    [0, 3].forEach(pd.addStore);
    await beating((report) => expect(healthOf(COUNTS, report)).toEqual({ faults: [] }));
  });

  test('a new leader calls live stores Disconnected until it hears from them, and Pawl waits for that', async () => {
    await handOver();
    const { stores } = await eventually(() => pd.members.ask('stores'));
    expect(stores).toMatchObject(Array(4).fill({ status: { capacity: '0B' } }));
    expect(stores.map(({ store }) => store.state_name)).toContain('Disconnected');

    const asked = pd.members.answered.length;
    const reporting = pd.api.report();
    await eventually(() => expect(pd.members.answered.slice(asked)).toContain('200 stores'));
    await pd.stores.beat();
    expect(healthOf(COUNTS, await reporting)).toEqual({ faults: [] });
  });

  test('no check finds an outage while the leadership is handed round, as in an upgrade', async () => {
    let done = false;
    const meanwhile = async (work) => {
      while (!done) await work().then(() => sleep(50));
    };
    const outages = [];
    const background = Promise.all([
      meanwhile(() => pd.stores.beat().catch(() => undefined)),
      ...[1, 2, 3].map(() => meanwhile(async () => outages.push(healthOf(COUNTS, await answer()).outage))),
    ]);
    try {
      for (let round = 0; round < 3; round++) {
        await handOver();
        const { length } = outages;
        await eventually(() => expect(outages.length).toBeGreaterThan(length + 6));
      }
    } finally {
      done = true;
      await background;
    }
    expect(outages.filter(Boolean)).toEqual([]);
  });

  test('a store that leaves is Offline and serves, and is left out once it is a tombstone', async () => {
    pd.stores.holding = true;
    await pd.stores.beat();
    await pd.members.ask(`store/${(await storeAt(3)).id}`, undefined, 'DELETE');
    const counts = { ...COUNTS, tikv: { replicas: 3, ready: 3 } };
    await beating((report) =>
      expect([states(report)[3], healthOf(counts, report)]).toEqual(['Offline', { faults: [] }]),
    );
    pd.stores.holding = false;
    await beating((report) => expect(states(report)).toEqual({ 0: 'Up', 1: 'Up', 2: 'Up' }));
  });

  test('a dead member is unhealthy and keeps its version, and with two dead PD is down', async () => {
    const lost = follower(await pd.api.report());
    await pd.kill(lost);
    await pd.stores.beat();
    const report = await pd.api.report();
    expect(report.members.filter(({ healthy }) => !healthy)).toEqual([
      { name: lost, healthy: false, version: expect.stringMatching(/^v8\.5\./) },
    ]);
    expect(healthOf({ ...COUNTS, tikv: { replicas: 3, ready: 3 } }, report)).toMatchObject({
      outage: undefined,
      faults: [{ reason: 'PDDegraded' }],
    });

    await pd.kill(report.leader);
    await eventually(async () =>
      expect(await answer()).toEqual({ unreachable: 'its members reach no leader', down: true }),
    );
  });
});
