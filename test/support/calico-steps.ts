// The controller's real passes and steps, on a clock that the test moves. `inProcess` does not fit here: these tests
// also run on a simulated datastore with no API server, and they replace the worker's index and fail single writes.
import { jest } from '@jest/globals';
import * as datastoreSteps from '../../controllers/calico-node/activities/datastore-steps.ts';
import { directoryOf } from '../../controllers/calico-node/activities/directory.ts';
import * as nodeSteps from '../../controllers/calico-node/activities/node-steps.ts';
import { settings as declared } from '../../controllers/calico-node/domain/settings.ts';
import { defaultsOf } from '../../domain/settings.ts';
import { converge } from '../../workflows/converge.ts';
import { eventually } from './eventually.ts';

jest.unstable_mockModule('pawl/workflow', () => ({ converge, lifecycle: (pass) => pass }));
const { CalicoDatastore, CalicoNode } = await import('../../controllers/calico-node/workflow.ts');

const GONE = new Error('gone');
export const log = { info() {}, warn() {}, error() {} };

/** The parts of a `Step` that this controller uses. */
export const stepFor = (name) => ({
  resource: { metadata: { name } },
  conclude: async ({ details = [], would = [], ...outcome }) => ({
    ...outcome,
    details: [...details, ...would.map(({ summary }) => summary)],
  }),
  gone() {
    throw GONE;
  },
});

export async function createContext(store, kube, signal, settings = {}) {
  const directory = directoryOf(store, { log, signal, watchTimeoutMs: 120_000 });
  // The API server may refuse the first watch of a new CRD while its cache fills. Temporal would retry the step.
  await eventually(() => directory.ready(signal));
  const context = {
    store,
    kube,
    directory,
    log,
    settings: { ...defaultsOf(declared), calicoDatastore: store.type, ...settings },
    time: Date.now(),
    now: () => context.time,
    released: [],
    reclaimed: ({ address }) => context.released.push(address),
  };
  return context;
}

async function runPass(workflow, steps, context, memory, forecast) {
  const calls = Object.fromEntries(
    Object.entries(steps).map(([name, step]) => [name, (...args) => step(context, ...args)]),
  );
  let rounds = 0;
  function look() {
    if (++rounds > 8) throw new Error('the pass does not end');
    return calls;
  }
  const pass = { memory, forecast, look, act: () => calls };
  try {
    return await workflow(pass);
  } catch (error) {
    if (error !== GONE) throw error;
    pass.memory = { clocks: {} };
  } finally {
    Object.assign(memory, pass.memory);
  }
}

/** One pass of a node's workflow. Returns its outcome, or nothing if the workflow would end. */
export const passOver = (context, node, memory = { clocks: {} }, forecast = undefined) =>
  runPass(CalicoNode, nodeSteps, { ...context, step: stepFor(node) }, memory, forecast);

export const datastorePass = (context, memory = { clocks: {} }) =>
  runPass(CalicoDatastore, datastoreSteps, { ...context, step: stepFor('') }, memory);

/** The same context, in which `instead` takes the place of the first write that matches "method kind". */
export function intercepting(context, write, instead) {
  let done = false;
  const store = new Proxy(context.store, {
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
  return { ...context, store };
}
