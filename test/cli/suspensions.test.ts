// Suspending a virtual resource. Its cluster is this file's own, and the shared one stands for another on the same Temporal.
import { KubernetesDatastore } from '../../controllers/calico-node/clients/kubernetes-datastore.ts';
import { CRDS } from '../../controllers/calico-node/domain/resource.ts';
import { standInCrd } from '../../domain/crd.ts';
import { SUSPENSION_CRD, Suspensions } from '../../domain/suspension-kind.ts';
import { startApiServer, writeKubeconfig } from '../../sandbox/control-plane.ts';
import { installCrds } from '../../sandbox/sandbox.ts';
import { Ipam, podOwner, tunnelOwner } from '../support/calico.ts';
import { BARE, CalicoInstallation, Cluster } from '../support/calico-stack.ts';
import { chartProxy } from '../support/chart.ts';
import { eventually } from '../support/eventually.ts';
import { tcpProxy } from '../support/proxies.ts';
import { kube as otherKube, sandbox, workspace } from '../support/stack.ts';

const CIDR = '10.244.1.0/29';
const plane = await startApiServer(workspace, BARE);
const { kube } = plane;
const [cluster, ipam] = [new Cluster(kube), new Ipam(new KubernetesDatastore(kube))];
await Promise.all(Object.values(CRDS).map((type) => installCrds(kube, [standInCrd(type)])));
await ipam.put('information', 'default', { datastoreReady: true });
await ipam.put('pool', 'pods', { cidr: '10.244.0.0/16', blockSize: 29 });
await ipam.put('configuration', 'default', { controllers: { node: { leakGracePeriod: '1s' } } });
await cluster.addNode('n1');
const pods = ['a', 'b', 'c'];
for (const [index, pod] of pods.entries()) await cluster.addPod(pod, 'n1', `10.244.1.${index + 1}`);
await ipam.addBlock(CIDR, 'n1', [tunnelOwner('n1'), ...pods.map((pod) => podOwner(pod, 'n1', pod))]);

const api = await chartProxy('calico-node', {}, plane);
const installation = new CalicoInstallation({ KUBECONFIG: api.kubeconfig }, ['--sweep-interval=1s']);
await installation.start('run');
const workflow = installation.node('n1');
await workflow.reaches('Settled');

const closed = await tcpProxy(sandbox.address);
closed.down();
const NO_TEMPORAL = { TEMPORAL_ADDRESS: closed.address };
const NO_KUBECONFIG = { KUBECONFIG: '', HOME: '/nonexistent' };
const cli = (line, env = {}) => installation.cli(line, { KUBECONFIG: plane.kubeconfig, ...env });
const fails = (code, text) => ({ code, stderr: expect.stringMatching(text) });
const stored = async () => (await kube.list(Suspensions)).map(({ metadata }) => metadata.name);
const released = (pod) => eventually(async () => expect(await ipam.handle(pod)).toBeUndefined());
const sentByCli = async () =>
  (await workflow.runs())
    .flat()
    .flatMap(({ workflowExecutionSignaledEventAttributes: signal }) =>
      signal?.identity.startsWith('pawl-cli') ? signal.signalName : [],
    );

afterAll(() => installation.stop());

test('where the kind is not installed, suspend says how to install it, and the workflow holds until resumed', async () => {
  expect(await cli('suspend caliconode/n1')).toMatchObject(
    fails(1, /pawl: only the workflow holds.*pawl crds/),
  );
  await cluster.removePod('a');
  await workflow.reaches('Stuck', /not installed/);
  expect(await ipam.addresses(CIDR)).toContain('10.244.1.1');
  expect(await cli('resume caliconode/n1', NO_TEMPORAL)).toMatchObject({
    stdout: '',
    ...fails(1, /cannot be asked/),
  });
  expect(await cli('resume caliconode/n1')).toEqual({
    code: 0,
    stdout: 'Resumed CalicoNode n1\n',
    stderr: '',
  });
  await released('a');
});

describe('with the kind installed', () => {
  beforeAll(() => installCrds(kube, [SUSPENSION_CRD]));

  test('a suspension made with Temporal down outlasts termination and cancellation, and keeps a leak', async () => {
    expect(await cli('suspend caliconode/n1', NO_TEMPORAL)).toMatchObject(fails(0, /Stored as a Suspension/));
    await cluster.removePod('b');
    for (const end of ['terminate', 'cancel']) {
      const { runId } = await workflow.handle.describe();
      await workflow.handle[end]();
      await eventually(async () => expect((await workflow.handle.describe()).runId).not.toBe(runId));
      await workflow.reaches('Suspended');
      expect((await workflow.reconciled()).state).toBe('Suspended');
    }
    expect(await ipam.addresses(CIDR)).toContain('10.244.1.2');
    const [{ spec }] = await kube.list(Suspensions);
    expect(spec.by).not.toMatch(/^pawl-cli/);
    expect((await cli('describe caliconode/n1')).stdout).toContain(`by ${spec.by}`);

    expect((await cli('resume caliconode/n1', NO_TEMPORAL)).code).toBe(0);
    await released('b');
  });

  test('a mistyped name is refused, short of --force', async () => {
    for (const command of ['suspend', 'resume'])
      expect(await cli(`${command} caliconode/n11`)).toMatchObject(fails(1, /n11 has no workflow/));
    expect(await stored()).toEqual([]);
    expect((await cli('suspend caliconode/n11 --force')).code).toBe(0);
    expect(await stored()).toEqual(['caliconode.n11']);
    expect((await cli('resume caliconode/n11')).code).toBe(0);
  });

  test('with no kubeconfig, the worker stores the signal', async () => {
    expect((await cli('suspend caliconode/n1', NO_KUBECONFIG)).code).toBe(0);
    expect(await stored()).toEqual(['caliconode.n1']);
    expect((await cli('resume caliconode/n1', { KUBECONFIG: 'mistyped.yaml' })).code).toBe(1);
    expect(await stored()).toEqual(['caliconode.n1']);
    expect((await cli('resume caliconode/n1', NO_KUBECONFIG)).code).toBe(0);
    expect(await stored()).toEqual([]);
  });

  test('resume fails while a Suspension of the whole kind holds the resource', async () => {
    const { metadata } = await kube.create(Suspensions, {
      metadata: { name: 'all' },
      spec: { kind: 'CalicoNode' },
    });
    await cli('suspend caliconode/n1');
    expect(await cli('resume caliconode/n1')).toMatchObject({
      stdout: '',
      ...fails(1, /still suspended.*kubectl delete suspensions\.pawl\.dev all/),
    });
    expect(await stored()).toEqual(['all']);
    await kube.delete(Suspensions, metadata);
  });

  test('no command reaches the workflow through another cluster’s kubeconfig, or a named one that cannot be checked', async () => {
    await cli('suspend caliconode/n1');
    await workflow.reaches('Suspended');
    const before = await sentByCli();
    const [stranger, down] = await Promise.all([
      writeKubeconfig(workspace.path('stranger'), { ...sandbox.admin, as: 'stranger' }),
      writeKubeconfig(workspace.path('down'), { server: `http://${closed.address}` }),
    ]);
    const lines = ['resume', 'suspend', 'retry', 'reconcile'].map((command) => `${command} caliconode/n1`);
    for (const line of [...lines, 'suspend caliconode/n2 --force', 'uninstall --yes'])
      expect(await cli(line, { KUBECONFIG: sandbox.kubeconfig })).toMatchObject(fails(2, /another cluster/));
    for (const [line, env] of [
      [`resume caliconode/n1 --kubeconfig ${stranger}`],
      [`retry caliconode/n1 --kubeconfig ${down}`],
      ['resume caliconode/n1', { KUBECONFIG: stranger }],
    ])
      expect(await cli(line, env)).toMatchObject(
        fails(1, /could reach another cluster.*temporal workflow signal/),
      );
    expect([await sentByCli(), await stored()]).toEqual([before, ['caliconode.n1']]);
    expect((await otherKube.list(Suspensions)).filter(({ spec }) => spec.kind === 'CalicoNode')).toEqual([]);

    // These two need only Temporal.
    expect(await cli('retry caliconode/n1', { KUBECONFIG: down })).toMatchObject(
      fails(0, /Warning: going by/),
    );
    expect((await cli('reconcile caliconode/n1', NO_KUBECONFIG)).code).toBe(0);
    expect(await sentByCli()).toEqual([...before, 'retry', 'reconcile']);
    await cli('resume caliconode/n1');
  });

  test('with the signals off, resume ends a suspension that the workflow had not stored, and suspend works', async () => {
    const allow = api.intercept(/^POST .*\/suspensions/, ({ refuse }) =>
      refuse(500, 'etcd is away', { 'retry-after': '0.05' }),
    );
    await workflow.handle.signal('suspend');
    await workflow.reaches('Stuck', /etcd is away/);
    await cluster.removePod('c');
    await workflow.idle();
    await installation.stop();
    await installation.start('run', ['--suspend-signals=false']);

    const before = (await sentByCli()).length;
    const resuming = cli('resume caliconode/n1');
    await eventually(async () => expect((await sentByCli()).length).toBeGreaterThan(before));
    allow();
    expect(await resuming).toMatchObject({ code: 0, stderr: '' });
    await released('c');

    expect((await cli('suspend caliconode/n1')).code).toBe(0);
    await workflow.reaches('Suspended');
  });
});
