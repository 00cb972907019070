// Nothing here moves by itself, so no test races anything. The API server has no scheduler, kubelet or Karpenter,
// the clock moves only by `advance`, and watches deliver no events: a worker's cache stays as it was first listed.
import pRetry from 'p-retry';
import { inProcess } from '../../support/in-process.ts';
import { Kube } from '../../../clients/kubernetes/client.ts';
import { loadKubeconfig } from '../../../clients/kubernetes/config.ts';
import { KubeError, Transport } from '../../../clients/kubernetes/transport.ts';
import { provisioner } from '../../../controllers/provisioner/controller.ts';
import { KINDS } from '../../../controllers/provisioner/domain/facts.ts';
import { Consolidations, GENERATIONS, V1 } from '../../../controllers/provisioner/domain/resource.ts';
import { Events, Nodes, Pods, SINGLETON } from '../../../domain/kubernetes.ts';
import { Suspensions } from '../../../domain/suspension-kind.ts';
import { chartProxy } from '../../support/chart.ts';
import { Fleet, kube, OPT_OUT, plane, serve } from '../../support/karpenter.ts';
import { workspace } from '../../support/stack.ts';

/** Like `eventually`, whose timeout needs a clock that moves. */
export const until = (check) => pRetry(check, { retries: 1200, factor: 1, minTimeout: 50 });

let current: Site;

/** A client with the permissions that the chart gives the worker in one mode. */
async function accountFor(consolidationMode) {
  const api = await chartProxy('provisioner', { consolidationMode }, plane);
  api.intercept(/watch=/, ({ pass, response }) => (current.watching ? pass() : response.flushHeaders()));
  const transport = new Transport(await loadKubeconfig({ kubeconfig: api.kubeconfig }), 'pawl/worker');
  workspace.signal.addEventListener('abort', () => transport.close());
  const client = new Kube(transport, workspace.signal);
  await until(() => client.list(Nodes));
  return { api, client };
}
const [act, report] = await Promise.all([accountFor('act'), accountFor('report'), ...GENERATIONS.map(serve)]);

const realNow = Date.now;
export function advance(ms) {
  const now = Date.now() + ms;
  Date.now = () => now;
}

async function destroy(type, metadata) {
  if (metadata.finalizers) await kube.patch(type, metadata, { metadata: { finalizers: null } });
  await kube.delete(type, metadata, 0);
}

beforeEach(() => advance(0));
afterEach(async () => {
  Date.now = realNow;
  current.worker.stop();
  const { pools, claims } = current.generation;
  await Promise.all(
    [pools, claims, Nodes, Pods, KINDS.pdbs.type, Suspensions].map(async (type) =>
      Promise.all((await kube.list(type)).map(({ metadata }) => destroy(type, metadata))),
    ),
  );
});

export const budget = (nodes) => ({ disruption: { consolidateAfter: 'Never', budgets: [{ nodes }] } });
/** What a PDB answers to an eviction. */
export const notNow = () => Promise.reject(new KubeError(429, 'not now'));
export const forbidden = () => Promise.reject(new KubeError(403, 'denied by policy'));

/** A pool's nodes and pods, and the consolidation workflow of their cluster. */
class Site extends Fleet {
  worker;
  driver;
  /** The name of each step so far. */
  steps = [];
  /** Set this before the first pass to have watches deliver their events. */
  watching = false;
  #beforeStep = new Map();
  #earlier;

  constructor(
    generation,
    public settings,
  ) {
    super(generation);
    Object.assign(this, settings.consolidationMode === 'act' ? act : report);
    this.#earlier = this.api.seen(/./).length;
  }

  /** Replaces the worker, even in the middle of a step, which then runs again on the new worker. */
  async restart(settings = {}) {
    const old = this.worker;
    Object.assign(this.settings, settings);
    this.worker = await inProcess(provisioner, { kube: this.client, settings: this.settings });
    const fresh = this.worker.resource(Consolidations, SINGLETON);
    (this.driver ??= fresh).host = fresh.host;
    this.driver.beforeStep = (name) => {
      const action = this.#beforeStep.get(name);
      this.#beforeStep.delete(name);
      this.steps.push(name);
      return action?.();
    };
    old?.stop();
  }

  /** A pass on a new worker, whose cache has every change so far. `driver.pass()` keeps the worker. */
  async pass() {
    await this.restart();
    return this.driver.pass();
  }

  /** Runs `action` once: before the next step of this name, or before the next write that matches. */
  before(moment: string | RegExp, action) {
    if (typeof moment === 'string') return void this.#beforeStep.set(moment, action);
    this.driver.beforeWrite = (write) => {
      if (!moment.test(write)) return undefined;
      this.driver.beforeWrite = undefined;
      return action();
    };
  }

  /** The requests that Pawl has sent in this test. */
  sent(match) {
    const all = this.api.seen(/./).slice(this.#earlier);
    return all.filter(({ method, url }) => match.test(`${method} ${url}`));
  }

  async events(node) {
    const events = await kube.list(Events, { fieldSelector: `involvedObject.name=${this.of(node)}` });
    return events.map(({ reason }) => reason).sort();
  }

  metrics = () => this.worker.metrics.metrics();
  /** The length of each of a drain's pauses. */
  pauses = () => this.worker.logs.flatMap(({ waitMs }) => waitMs ?? []);
  isHandedOver = async (node) => Boolean((await this.claim(node)).metadata.deletionTimestamp);
  isRunning = async ({ metadata }) =>
    (await kube.get(Pods, metadata))?.metadata.resourceVersion === metadata.resourceVersion;
  editNode = (node, spec) => kube.patch(Nodes, { name: this.of(node) }, { spec });
  removeClaim = async (node) => destroy(this.generation.claims, (await this.claim(node)).metadata);

  /** Does what Karpenter does once a claim is deleted. */
  async terminate(node) {
    await destroy(Nodes, (await this.node(node)).metadata);
    await this.removeClaim(node);
  }

  /** With no grace period, an evicted pod goes at once. */
  place(app, node, options = {}) {
    return super.place(app, node, { terminationGracePeriodSeconds: 0, ...options });
  }

  /** Pods of `web` on node `a`, which could go, and node `b`, which has room and is opted out. */
  async pair(replicas = 1, options = {}) {
    await Promise.all([this.addNode('a'), this.addNode('b', OPT_OUT)]);
    return Promise.all(
      Array.from({ length: replicas }, (_, n) => this.place('web', 'a', { name: `web-${n}`, ...options })),
    );
  }

  /** A PDB with no status, which allows no disruption. */
  protect(app) {
    const spec = { selector: { matchLabels: { app: this.of(app) } }, minAvailable: 1 };
    return kube.create(KINDS.pdbs.type, { metadata: { namespace: 'default', name: this.of(app) }, spec });
  }
}

export async function newSite(generation = V1, settings = {}) {
  current = new Site(generation, { consolidationMode: 'act', ...settings });
  await current.restart();
  return current;
}

export const HANDED_OVER = { state: 'Waiting', cause: 'Terminating' };
export const NOTHING = { state: 'Settled', cause: 'NothingToRemove' };
export const aborted = (why) => ({ state: 'Settled', cause: 'Aborted', reason: expect.stringMatching(why) });
