// Two API servers, with resources of the same name, on one Temporal namespace.
import { parseAllDocuments } from 'yaml';
import { Namespaces } from '../../domain/kubernetes.ts';
import { ZoneAwareUpdates } from '../../controllers/zone-aware-update/domain/resource.ts';
import { startApiServer } from '../../sandbox/control-plane.ts';
import { installCrds } from '../../sandbox/sandbox.ts';
import { eventually } from '../support/eventually.ts';
import { Installation, pawl, withInstallation } from '../support/pawl.ts';
import { apiProxy } from '../support/proxies.ts';
import { Rollout } from '../support/rollout.ts';
import { temporal, workspace } from '../support/stack.ts';
import { Workflow } from '../support/workflow.ts';

const other = await startApiServer(workspace);
const inOther = { KUBECONFIG: other.kubeconfig };

async function installOwnCrds() {
  const { stdout } = await pawl(['crds']);
  await installCrds(
    other.kube,
    parseAllDocuments(stdout).map((document) => document.toJS()),
  );
}

async function createTwin({ key, namespace }, labels) {
  await other.kube.create(Namespaces, { metadata: { name: namespace } });
  return other.kube.create(ZoneAwareUpdates, {
    metadata: { ...key, labels },
    spec: { statefulset: 'web', maxUnavailable: 1 },
  });
}

test(
  'each cluster drives only its own resources, one of them after waiting for its CRD',
  withInstallation(async (first) => {
    const second = new Installation([], inOther);
    const [, waiting] = await Promise.all([first.start('run'), second.start('run')]);
    expect((await waiting.get('/readyz')).text).toMatch(/waiting for the ZoneAwareUpdate CRD/);
    await installOwnCrds();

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

test(
  'under one name, the second cluster refuses to start, and a worker that got in first runs no step and exits',
  withInstallation(async (installation) => {
    await installOwnCrds();
    const [worker] = await Promise.all([
      installation.start('worker', [], inOther),
      installation.start('watcher'),
    ]);
    const rollout = await Rollout.create(installation, { replicas: 1, spec: null });
    const twin = await createTwin(rollout, installation.labels);
    await rollout.createUpdate('web');
    await eventually(async () => {
      const { raw } = await rollout.workflow.handle.describe();
      expect(raw.pendingActivities[0].lastFailure.message).toMatch(/worker of another Kubernetes cluster/);
    });

    const refused = await pawl(
      ['run', `--cluster-name=${installation.name}`, '--listen=127.0.0.1:0'],
      inOther,
    );
    expect(refused).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(/^pawl: another Kubernetes cluster .*--cluster-name.*\n$/),
    });
    await rollout.workflow.reaches('Stuck', /another Kubernetes cluster/);
    expect((await other.kube.get(ZoneAwareUpdates, rollout.key)).metadata.resourceVersion).toBe(
      twin.metadata.resourceVersion,
    );

    expect(await worker.daemon.exited).toBe(2);
    expect(worker.daemon.output).toMatch(/pawl: another Kubernetes cluster already has a watcher/);
  }),
);

test(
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

test(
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
