import { settings as declared } from '../../controllers/calico-node/domain/settings.ts';
import { defaultsOf } from '../../domain/settings.ts';
import { followDirectory } from '../../controllers/calico-node/activities/directory.ts';
import { eventually } from './eventually.ts';

/** What steps work with, on a clock that the test moves. */
export async function createWorld(store, kube, signal, settings = {}) {
  const directory = followDirectory(store, { signal, watchTimeoutMs: 120_000 });
  // The API server may refuse the first watch of a new CRD while its cache fills. Temporal would retry the step.
  await eventually(() => directory.ready(signal));
  const world = {
    ...{ store, kube, directory, time: Date.now(), now: () => world.time, released: [] },
    settings: { ...defaultsOf(declared), calicoDatastore: store.type, ...settings },
    log: { info() {}, warn() {} },
    reclaimed: ({ address }) => world.released.push(address),
  };
  return world;
}

/** The same world, in which `instead` takes the place of the first write that matches "method kind". */
export function intercepting(world, write, instead) {
  let done = false;
  const store = new Proxy(world.store, {
    get: (target, method) => {
      if (typeof target[method] !== 'function') return target[method];
      return (...args) => {
        const proceed = () => target[method](...args);
        if (done || !write.test(`${String(method)} ${args[0]}`)) return proceed();
        done = true;
        return instead(proceed);
      };
    },
  });
  return { ...world, store };
}
