// Stands in for the TiKV processes of one database. They register with the real PD and send it heartbeats, for
// themselves and for one region, which has a copy on every store that is not leaving.
import { setTimeout as sleep } from 'node:timers/promises';
import { connectPd } from './grpc.ts';

const GIB = 2 ** 30;
const REGION = 1_000_000;

export class Stores {
  /** While true, a store that is leaving keeps its copy, and so stays Offline. */
  holding = false;
  /** Why the last round of heartbeats failed. */
  error = '';
  /** By disk: each store's `id`, `address` and `version`, and whether it is `running`. */
  #disks = new Map();
  #leader;
  #epoch = 0;
  #pd;

  constructor(private members) {}

  start(disk: string, address: string, version: string) {
    const { id } = this.#disks.get(disk) ?? {};
    const startedAt = Math.floor(Date.now() / 1000);
    this.#disks.set(disk, { id, address, version, startedAt, running: true, registered: false });
  }

  stop(disk: string) {
    this.#disks.get(disk).running = false;
  }

  leads = (disk: string) => this.#disks.get(disk).id === this.#leader;

  async keepBeating(signal: AbortSignal) {
    while (await sleep(1_500, true, { signal }).catch(() => false))
      await this.beat().catch(({ message }) => (this.error = message));
    this.close();
  }

  close = () => this.#pd?.close();

  /** One round of heartbeats. */
  async beat() {
    const running = [...this.#disks.values()].filter(({ running }) => running);
    if (running.length === 0) return;
    const { port } = this.members.running.get((await this.members.ask('leader')).name);
    if (this.#pd?.port !== port) {
      this.close();
      this.#pd = connectPd(port);
    }
    for (const store of running)
      await this.#report(store).catch((error) => {
        // PD has removed this store for good.
        if (!/tombstone/i.test(error.message)) throw error;
      });
    await this.#reportRegion(running);
  }

  async #report(store) {
    const { call } = this.#pd;
    if (!store.registered) {
      store.id ??= Number((await call('AllocID'))[2]);
      const meta = { 1: store.id, 2: store.address, 5: store.version.slice(1), 9: store.startedAt };
      if (!(await call('IsBootstrapped'))[2])
        await call('Bootstrap', { 2: meta, 3: this.#region([store.id]) });
      await call('PutStore', { 2: meta });
      store.registered = true;
    }
    await call('StoreHeartbeat', { 2: { 1: store.id, 2: 100 * GIB, 3: 99 * GIB, 7: store.startedAt } });
  }

  #peer = (storeId: number) => ({ 1: REGION + storeId, 2: storeId });
  #region = (storeIds: number[]) => ({
    1: REGION,
    4: { 1: ++this.#epoch, 2: 1 },
    5: storeIds.map(this.#peer),
  });

  async #reportRegion(running) {
    const { stores } = await this.members.ask('stores');
    const evicted = await this.members.ask('scheduler-config/evict-leader-scheduler/list').then(
      (config) => Object.keys(config['store-id-ranges']).map(Number),
      () => [],
    );
    const ids = stores
      .filter(({ store }) => this.holding || store.state_name !== 'Offline')
      .map(({ store }) => store.id);
    const able = running.map(({ id }) => id).filter((id) => ids.includes(id));
    this.#leader = able.find((id) => !evicted.includes(id)) ?? able[0];
    if (!this.#leader) return;
    const region = this.#region(ids);
    await this.#pd.tell('RegionHeartbeat', { 2: region, 3: this.#peer(this.#leader), 14: this.#epoch });
  }
}
