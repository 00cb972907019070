// Both datastores over maps, in which every request waits its turn, so that a seed decides the whole interleaving.
import { setImmediate } from 'node:timers/promises';
import { EtcdDatastore } from '../../controllers/calico-node/clients/etcd-datastore.ts';
import {
  KubernetesDatastore,
  resourceOf,
} from '../../controllers/calico-node/clients/kubernetes-datastore.ts';
import { KubeError } from '../../clients/kubernetes/transport.ts';
import { OWNER_KEY } from '../../controllers/calico-node/domain/ownership.ts';
import { keyText } from '../../domain/kubernetes.ts';

export class Simulation {
  /** Kubernetes objects by "plural/key", and etcd's entries by key. */
  data = new Map([
    ['namespaces/kube-system', { metadata: { uid: 'simulated' } }],
    [OWNER_KEY, { key: OWNER_KEY, value: '{"uid":"simulated"}', revision: '0' }],
  ]);
  /** Runs after each write. */
  check = () => {};
  #revision = 0;
  #waiting = [];
  #followers = [];

  /** `random(n)` gives a whole number below n. */
  constructor(public random) {}

  /** Runs the actors to their end, letting one request or one watch event through at a time. */
  async run(actors) {
    let running = true;
    const all = Promise.allSettled(actors).finally(() => (running = false));
    for (;;) {
      await setImmediate();
      const lagging = this.#followers.filter(({ backlog }) => backlog.length > 0);
      const turns = this.#waiting.length + lagging.length;
      if (turns === 0 && !running) return all.then(() => Promise.all(actors));
      const turn = this.random(Math.max(turns, 1));
      if (turn < this.#waiting.length) this.#waiting.splice(turn, 1)[0]();
      else lagging[turn - this.#waiting.length]?.backlog.shift()();
    }
  }

  /** A client whose requests fail, before or after they take effect, once in `flakiness` times. */
  connect(type, flakiness = 0) {
    const request =
      (effect) =>
      async (...args) => {
        await new Promise((resolve) => this.#waiting.push(resolve));
        const fate = flakiness ? this.random(flakiness * 2) : -1;
        if (fate === 0) throw new Error('simulated: refused');
        const result = effect(...args);
        if (fate === 1) throw new Error('simulated: reply lost');
        return result;
      };
    const pathOf = ({ plural }, key) => `${plural}/${keyText(key)}`;
    const expectAt = (type, { metadata }) => {
      const stored = this.data.get(pathOf(type, metadata));
      if (stored?.metadata.resourceVersion !== metadata.resourceVersion)
        throw new KubeError(stored ? 409 : 404, 'stale');
    };
    const store = (type, object) =>
      this.#write(pathOf(type, object.metadata), (resourceVersion) => ({
        ...object,
        metadata: { uid: resourceVersion, ...object.metadata, resourceVersion },
      }));
    const get = request((type, key) => this.data.get(pathOf(type, key)));
    const kube = {
      ...{ get, getMetadata: get },
      serves: request(() => true),
      each: request((type, _, visit) => this.list(`${type.plural}/`).forEach((each) => visit(each))),
      listCached: request((type, { fieldSelector }) =>
        this.list('pods/').filter(({ spec }) => fieldSelector.endsWith(`=${spec.nodeName}`)),
      ),
      create: request((type, object) => (expectAt(type, object), store(type, object))),
      replace: request((type, object) => (expectAt(type, object), store(type, object))),
      deleteUnchanged: request(
        (type, object) => (expectAt(type, object), this.#write(pathOf(type, object.metadata))),
      ),
      put: request(store),
      remove: request((type, key) => this.#write(pathOf(type, key))),
    };
    const etcd = {
      get: request((key) => this.data.get(key)),
      put: request((key, value, at) =>
        this.data.get(key)?.revision === at
          ? this.#write(key, (revision) => ({ key, value, revision })).revision
          : undefined,
      ),
      delete: request((key, at) => this.data.get(key)?.revision === at && !this.#write(key)),
      follow: async (prefix, follower) => this.#follow(prefix, follower),
    };
    const follow = async (kind, follower) => this.#follow(`${resourceOf(kind).plural}/`, follower);
    return {
      kube,
      store:
        type === 'etcdv3'
          ? new EtcdDatastore(etcd)
          : Object.assign(new KubernetesDatastore(kube), { follow }),
    };
  }

  list(prefix) {
    return [...this.data].filter(([key]) => key.startsWith(prefix)).map(([, value]) => value);
  }

  #write(key, make) {
    const [before, after] = [this.data.get(key), make?.(String(++this.#revision))];
    if (after) this.data.set(key, after);
    else this.data.delete(key);
    for (const { prefix, follower, backlog } of this.#followers) {
      if (key.startsWith(prefix) && (after ?? before))
        backlog.push(() => follower.change(after ?? before, !after));
    }
    this.check(key);
    return after;
  }

  #follow(prefix, follower) {
    const listing = follower.relist();
    this.list(prefix).forEach((each) => listing.add(each));
    listing.commit();
    follower.contact();
    this.#followers.push({ prefix, follower, backlog: [] });
  }
}
