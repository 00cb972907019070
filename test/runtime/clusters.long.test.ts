// Two API servers, with resources of the same name, on one Temporal namespace.
import { status } from '@grpc/grpc-js';
import { parseAllDocuments } from 'yaml';
import { Namespaces } from '../../domain/kubernetes.ts';
import { ZoneAwareUpdates } from '../../controllers/zone-aware-update/domain/resource.ts';
import { startApiServer } from '../../sandbox/control-plane.ts';
import { installCrds } from '../../sandbox/sandbox.ts';
import { Installation, pawl, withInstallation } from '../support/pawl.ts';
import { apiProxy } from '../support/proxies.ts';
import { Rollout } from '../support/rollout.ts';
import { sandbox, temporal, workspace } from '../support/stack.ts';
import { temporalProxy } from '../support/temporal-proxy.ts';
import { Workflow } from '../support/workflow.ts';

const other = await startApiServer(workspace);
const inOther = { KUBECONFIG: other.kubeconfig };

/** It starts while its cluster has no CRD, which every test then needs. */
const second = new Installation([], inOther);
let readinessWithoutCrd;
beforeAll(async () => {
  const [waiting, { stdout }] = await Promise.all([second.start('run'), pawl(['crds'])]);
  readinessWithoutCrd = (await waiting.get('/readyz')).text;
  await installCrds(
    other.kube,
    parseAllDocuments(stdout).map((document) => document.toJS()),
  );
});

async function createTwin({ key, namespace }, labels) {
  await other.kube.create(Namespaces, { metadata: { name: namespace } });
  return other.kube.create(ZoneAwareUpdates, {
    metadata: { ...key, labels },
    spec: { statefulset: 'web', maxUnavailable: 1 },
  });
}

test.concurrent(
  'each cluster drives only its own resources, one of them after waiting for its CRD',
  withInstallation(async (first) => {
    expect(readinessWithoutCrd).toMatch(/waiting for the ZoneAwareUpdate CRD/);
    await first.start('run');
    const rollout = await Rollout.create(first);
    await createTwin(rollout, second.labels);
    const twin = new Workflow(temporal, `${second.name}/zoneawareupdate/${rollout.namespace}/web`);
    await twin.reaches('Waiting', /StatefulSet web to be created/);
    await twin.handle.signal('suspend');
    await twin.reaches('Suspended');

    await rollout.roll();
    await rollout.finished();
    expect((await other.kube.get(ZoneAwareUpdates, rollout.key)).status.updateRevision).toBeUndefined();
    await second.stop();
  }),
);

test.concurrent(
  'under one name, the second cluster refuses to start, and a worker that got in first runs no step and exits',
  withInstallation(async (installation) => {
    // The worker exits once it sees the other cluster's watcher, so that is hidden until it has refused a step.
    let hidden = true;
    const { address } = await temporalProxy(sandbox.address, (method) =>
      hidden && method.endsWith('/DescribeTaskQueue') ? status.UNAVAILABLE : undefined,
    );
    const [worker] = await Promise.all([
      installation.start('worker', [], { ...inOther, TEMPORAL_ADDRESS: address }),
      installation.start('watcher'),
    ]);
    const rollout = await Rollout.create(installation, { replicas: 1, spec: null });
    const twin = await createTwin(rollout, installation.labels);
    await rollout.createUpdate('web');
    await rollout.workflow.reaches('Stuck', /worker of another Kubernetes cluster/);
    hidden = false;

    const refused = await pawl(
      ['run', `--cluster-name=${installation.name}`, '--listen=127.0.0.1:0'],
      inOther,
    );
    expect(refused).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(/^pawl: another Kubernetes cluster .*--cluster-name.*\n$/),
    });
    expect((await other.kube.get(ZoneAwareUpdates, rollout.key)).metadata.resourceVersion).toBe(
      twin.metadata.resourceVersion,
    );

    expect(await worker.daemon.exited).toBe(2);
    expect(worker.daemon.output).toMatch(/pawl: another Kubernetes cluster already has a watcher/);
  }),
);

test.concurrent(
  'of two clusters that start together under one name, with no workflow yet, only one runs',
  withInstallation(async (installation) => {
    const both = [{}, inOther].map((env) => installation.launch('run', [], env));
    const loser = await Promise.race(both.map((each) => each.daemon.exited.then(() => each)));
    expect(await loser.daemon.exited).toBe(2);
    expect(loser.daemon.output).toMatch(
      /pawl: another Kubernetes cluster already has a watcher .*--cluster-name/,
    );
    await both.find((each) => each !== loser).ready();
  }),
);

test.concurrent(
  'a process exits when another cluster appears behind its API server’s address',
  withInstallation(async (installation) => {
    const api = await apiProxy();
    const { daemon } = await installation.start('worker', [], { KUBECONFIG: api.kubeconfig });
    api.intercept(/kube-system/, async ({ response }) =>
      response.end(JSON.stringify(await other.kube.get(Namespaces, { name: 'kube-system' }))),
    );
    expect(await daemon.exited).toBe(1);
    expect(daemon.output).toMatch(/pawl: .* now serves another cluster/);
  }),
);
