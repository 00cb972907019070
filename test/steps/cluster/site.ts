// The Cluster controller in this process, with only the permissions that it declares on each plane.
import { inProcess } from '../../support/in-process.ts';
import { cluster } from '../../../controllers/cluster/controller.ts';
import { Clusters } from '../../../controllers/cluster/domain/resource.ts';
import { Simulation } from '../../../controllers/cluster/sandbox/simulation.ts';
import { Volumes } from '../../../domain/kubernetes.ts';
import { writeKubeconfig } from '../../../sandbox/control-plane.ts';
import { grant } from '../../../sandbox/rbac.ts';
import { NO_CLOUD } from '../../../sandbox/sandbox.ts';
import { declaredRules } from '../../../starters/permissions.ts';
import { startWorld, TOPIC } from '../../support/cluster-site.ts';
import { Shop as AnyShop } from '../../support/cluster.ts';
import { eventually } from '../../support/eventually.ts';
import { apiProxy } from '../../support/proxies.ts';
import { connectKube, kube, sandbox, unique, workspace } from '../../support/stack.ts';

/** What the simulated parts are doing now. A pass that ran meanwhile would only find the Cluster not ready yet. */
const underWay = new Set<{ owner: string; done: Promise<unknown> }>();
const { control } = Simulation.prototype;
Simulation.prototype.control = function (type, act, annotation) {
  const tracked = (object, owner, deleted) => {
    const work = { owner, done: act(object, owner, deleted) };
    underWay.add(work);
    return work.done.finally(() => underWay.delete(work));
  };
  control.call(this, type, tracked, annotation);
};

const world = await startWorld(unique('steps'), { aws: true });
export const { aws, google } = world;
// Jest gives each test file its own copy of the environment.
for (const [name, value] of Object.entries({ ...NO_CLOUD, ...world.env })) {
  if (value === undefined) delete process.env[name];
  else process.env[name] = value;
}
await world.openConsole();

/** The same data plane and clouds, with a worker of these settings. With `recorded`, `control` sees its requests. */
export async function siteWith(given = {}, { recorded = false } = {}) {
  const settings = { tidbSettleTime: '100ms', ...given };
  const user = { ...sandbox.admin, as: unique('worker') };
  await grant(kube, user.as, declaredRules([cluster], settings));
  const proxy = recorded ? await apiProxy(user) : undefined;
  const client = await connectKube(
    proxy?.kubeconfig ?? (await writeKubeconfig(workspace.path(user.as), user)),
  );
  // The API server learns of a new role from a watch.
  await eventually(() => client.get(Clusters, { namespace: 'default', name: 'absent' }));
  return { ...world, control: proxy, worker: await inProcess(cluster, { settings, kube: client }) };
}

export const site = await siteWith({ tidbTaskTopic: TOPIC });

/** Nothing happens to this Cluster between passes. Each wait runs passes, for the simulated parts take their time. */
export class Shop extends AnyShop {
  driver = this.site.worker.resource(Clusters, this);
  /** Each step so far, with all that Temporal would have stored of it. */
  steps = [];

  constructor(...args) {
    super(...args);
    const { host } = this.driver;
    const recorded = Object.entries(host.steps).map(([name, run]) => [
      name,
      async (step, ...input) => {
        const entry = { name, input: JSON.stringify(input) };
        this.steps.push(entry);
        return (entry.result = await run(step, ...input).catch((error) => {
          entry.error = error.message;
          throw error;
        }));
      },
    ]);
    host.steps = Object.fromEntries(recorded);
  }

  pass = () => this.driver.pass();

  /** The names of the steps that one pass runs. */
  async stepsOfPass() {
    const { length } = this.steps;
    await this.pass();
    return this.steps.slice(length).map(({ name }) => name);
  }

  until(check, timeoutMs?: number) {
    return eventually(async () => {
      const ours = [...underWay].filter(({ owner }) => owner === `${this.namespace}/${this.name}`);
      await Promise.allSettled(ours.map(({ done }) => done));
      await this.pass();
      return check();
    }, timeoutMs);
  }

  /** It runs no passes while Kubernetes removes the namespace, since they would only cost time. */
  async gone() {
    await eventually(async () => {
      const end = await this.pass();
      if (end !== 'gone' && !/^namespace: waiting/.test(end.reason)) throw new Error(end.reason);
    });
    if (await this.get()) await eventually(async () => expect(await this.hasHome()).toBe(false), 150_000);
    await super.gone();
  }

  writes() {
    return [...this.driver.writes, ...super.writes()];
  }
}

/** Every check lists all PersistentVolumes, so those of finished tests would slow the others down. */
async function dropVolumes() {
  const volumes = await kube.list(Volumes);
  const ours = volumes.filter(({ metadata }) =>
    metadata.annotations?.['sandbox.pawl.dev/made-for']?.startsWith(world.name),
  );
  await Promise.allSettled(
    ours.map(async ({ metadata }) => {
      await kube.delete(Volumes, metadata);
      await kube.patch(Volumes, metadata, { metadata: { finalizers: null } });
    }),
  );
}

/** Returns a `test` whose tests all run during the first of them, and whose volumes are dropped once all have ended. */
export function sideBySide() {
  const bodies = [];
  let results;
  return (name: string, body: () => Promise<void>) => {
    const index = bodies.push(body) - 1;
    test(name, async () => {
      results ??= Promise.allSettled(bodies.map((each) => each())).finally(dropVolumes);
      const result = (await results)[index];
      if (result.status === 'rejected') throw result.reason;
    });
  };
}
