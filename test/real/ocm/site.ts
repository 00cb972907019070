// The cluster where the agents run, whose kubelet really runs upstream's three images.
import { Klusterlets } from '../../../controllers/klusterlet/domain/resource.ts';
import { ConfigMaps } from '../../../domain/kubernetes.ts';
import { chartProxy } from '../../support/chart.ts';
import { eventually } from '../../support/eventually.ts';
import { Installation } from '../../support/pawl.ts';
import { kube, unique, workspace } from '../../support/stack.ts';
import { imageOf } from '../support/container.ts';
import { runContainers } from '../support/kubelet.ts';
import { real } from '../support/programs.ts';
import { hub, hubAdmin, hubController, Works } from './hub.ts';

export const images = Object.fromEntries(
  ['registration', 'work', 'registration-operator'].map((name) => [
    `quay.io/open-cluster-management/${name}`,
    imageOf(workspace, { [`/${name}`]: real(`ocm-${name}`) }, { user: '10001' }),
  ]),
);
/** What a pod that starts from now on can reach, besides its own API server. */
export const reach = [hubAdmin.server];
const pods = runContainers(images, reach);
export const podsIn = (namespace: string) => pods.filter(({ pod }) => pod.metadata.namespace === namespace);

const api = await chartProxy('klusterlet');
export const installation = new Installation(['--klusterlet-hub-recheck=3s'], { KUBECONFIG: api.kubeconfig });
installation.controller = 'klusterlet';
export const startPawl = (flags = []) =>
  Promise.all(['worker', 'watcher'].map((role) => installation.start(role, flags)));

/** Allows for agents that start slowly on a busy machine, but gives up at once on a pod that keeps crashing. */
export async function soon(check) {
  const crashing = () => pods.find(({ runs }) => runs.length > 5)?.pod.metadata.name;
  const result = await eventually(() => crashing() ?? check(), 120_000);
  expect(crashing()).toBeUndefined();
  return result;
}

/** Each condition as "status reason", whatever its generation: upstream gives some of them none. */
export const conditionsOf = ({ status }) =>
  Object.fromEntries(status.conditions.map((each) => [each.type, `${each.status} ${each.reason}`]));

export const reaches = (k, expected) =>
  soon(async () => expect(conditionsOf(await k.get())).toMatchObject(expected));

export const HEALTHY = {
  Applied: 'True KlusterletApplied',
  ValidFeatureGates: 'True FeatureGatesAllValid',
  Available: 'True KlusterletAvailable',
  RegistrationDesiredDegraded: 'False DeploymentsFunctional',
  WorkDesiredDegraded: 'False DeploymentsFunctional',
  HubConnectionDegraded: 'False HubConnectionFunctional',
};

export const connected = (k) => soon(() => k.shows({ ...HEALTHY, Ready: 'True Connected' }));

/** Sends a ConfigMap and `others` from the hub, and waits until the hub hears that they are there. */
export async function deliver(cluster: string, others = [], client = kube) {
  const metadata = { namespace: 'default', name: unique('parcel') };
  const manifests = [{ apiVersion: 'v1', kind: 'ConfigMap', metadata, data: { cluster } }, ...others];
  const work = { metadata: { namespace: cluster, name: metadata.name }, spec: { workload: { manifests } } };
  await soon(() => hub.create(Works, work));
  await soon(async () =>
    expect(conditionsOf(await hub.get(Works, work.metadata))).toMatchObject({
      Applied: 'True AppliedManifestWorkComplete',
      Available: 'True ResourcesAvailable',
    }),
  );
  const parcel = await client.get(ConfigMaps, metadata);
  expect(parcel.data).toEqual({ cluster });
  return parcel;
}

async function report() {
  const telling = (line: string) => !line.includes('extension-apiserver-authentication');
  const end = (text: string) => text.split('\n').filter(telling).slice(-10).join('\n').slice(-3500);
  const statuses = (await kube.list(Klusterlets)).map(
    ({ metadata, status }) =>
      `${metadata.name}: ${status?.conditions?.map(({ reason, message }) => `\n  ${reason}: ${message}`).join('')}`,
  );
  const logs = pods.map(
    ({ pod, runs, error, output }) => `${pod.metadata.name}, ${runs.length} starts ${error}\n${end(output)}`,
  );
  const pawl = installation.processes.flatMap((each) => each.logs.filter(({ level }) => level === 'error'));
  return [...statuses, ...logs, end(hubController.output), JSON.stringify(pawl.slice(-5))].join('\n\n');
}

let failed = false;

/** A test that builds on the one before it. The first failure prints the logs, and the rest then fail at once. */
export function stage(name: string, body: () => Promise<unknown>) {
  test(name, async () => {
    if (failed) throw new Error('an earlier stage failed');
    await body().catch(async (error) => {
      failed = true;
      process.stderr.write(`${await report()}\n`);
      throw error;
    });
  });
}
