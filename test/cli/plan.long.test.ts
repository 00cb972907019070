// `pawl plan` on each built-in controller, as a user who may only read, with no Temporal.
import { inProcess } from '../support/in-process.ts';
import { KubernetesDatastore } from '../../controllers/calico-node/clients/kubernetes-datastore.ts';
import { calicoNode } from '../../controllers/calico-node/controller.ts';
import { klusterlet } from '../../controllers/klusterlet/controller.ts';
import { Klusterlets } from '../../controllers/klusterlet/domain/resource.ts';
import { V1 } from '../../controllers/provisioner/domain/resource.ts';
import { recordingWrites } from '../../clients/door.ts';
import { Namespaces } from '../../domain/kubernetes.ts';
import { grant } from '../../sandbox/rbac.ts';
import { installCrds } from '../../sandbox/sandbox.ts';
import { Ipam, podOwner } from '../support/calico.ts';
import { eventually } from '../support/eventually.ts';
import { Fleet, kube, OPT_OUT, plane, serve } from '../support/karpenter.ts';
import { Edge } from '../support/klusterlet.ts';
import { pawl } from '../support/pawl.ts';
import { apiProxy } from '../support/proxies.ts';
import { Rollout } from '../support/rollout.ts';
import { connectKube, sandbox, kube as shared, unique } from '../support/stack.ts';

async function readerOf(admin, client, resources = ['*']) {
  const user = unique('reader');
  await grant(client, user, [{ apiGroups: ['*'], resources, verbs: ['get', 'list', 'watch'] }]);
  const api = await apiProxy({ ...admin, as: user });
  const connected = await connectKube(api.kubeconfig);
  await eventually(() => connected.list(Namespaces));
  async function run(line) {
    const result = await pawl(['plan', ...line.split(' ')], {
      KUBECONFIG: api.kubeconfig,
      TEMPORAL_ADDRESS: '127.0.0.1:1',
    });
    expect(api.seen(/^(?!GET)/)).toEqual([]);
    expect(result.stderr).not.toContain('Warning');
    return result;
  }
  return { run, json: async (line) => JSON.parse((await run(`${line} -o json`)).stdout) };
}
const [ofShared, reader] = await Promise.all([readerOf(sandbox.admin, shared), readerOf(plane.admin, kube)]);
const changes = ({ writes }) => writes.map(({ verb, object }) => `${verb} ${object}`);

test('a rollout: every batch in order, and nothing while it is suspended or settled', async () => {
  const rollout = await Rollout.create(
    { labels: { installation: 'nobody' } },
    { replicas: 6, settle: false },
  );
  const web = `zau/web -n ${rollout.namespace}`;
  expect(await ofShared.json(web)).toMatchObject([
    { kind: 'ZoneAwareUpdate', ...rollout.key, state: 'Settled', writes: [] },
  ]);

  await rollout.roll();
  await eventually(async () => expect((await rollout.set()).status.observedGeneration).toBe(2));
  const order = [3, 0, 4, 1, 5, 2].map((n) => `delete Pod ${rollout.namespace}/web-${n}`);
  expect(changes((await ofShared.json(web))[0])).toEqual(order);
  await rollout.annotate({ 'pawl.dev/suspended': 'true', 'pawl.dev/approve-after': 'first-zone' });
  expect(await ofShared.json(web)).toMatchObject([{ state: 'Suspended', writes: [] }]);
  expect((await ofShared.run(`${web} --if-resumed`)).stdout).toMatch(
    /Delete 1 pod in us-east-1a \(web-3\)[^]*Then delete 2 pods in us-east-1b \(web-4, web-1\), once approved[^]*are foreseen[^]*6 writes for 1 of 1 resource/,
  );
  await rollout.expectReplaced([]);
  expect(await ofShared.run(`zau/absent -n ${rollout.namespace}`)).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('does not exist'),
  });

  const narrow = await readerOf(sandbox.admin, shared, ['namespaces', 'suspensions', 'zoneawareupdates']);
  expect(await narrow.run(`${web} --if-resumed`)).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/The plan failed.*statefulsets.* is forbidden/),
  });
});

test('a Klusterlet: the plan lists the writes that the pass then makes, and the fields of an upgrade', async () => {
  await installCrds(kube, klusterlet.crds);
  const edge = await Object.assign(new Edge(), { kube }).create({ registrationImagePullSpec: 'agent:v1' });
  const driver = (await inProcess(klusterlet, { kube })).resource(Klusterlets, { name: edge.name });
  const [planned] = await reader.json(`klusterlet/${edge.name}`);
  const written = new Set();
  await recordingWrites(
    ({ object }) => written.add(object),
    () => driver.until('Waiting'),
  );
  expect(new Set(planned.writes.map(({ object }) => object))).toEqual(written);
  expect(written.size).toBeGreaterThan(20);
  expect(await reader.json('klusterlets')).toMatchObject([{ writes: [] }]);

  await edge.edit({ registrationImagePullSpec: 'agent:v2' });
  const [{ writes }] = await reader.json('klusterlets');
  expect(writes).toMatchObject([
    { verb: 'update', object: `Deployment ${edge.namespace}/${edge.name}-registration-agent` },
  ]);
  expect(writes[0].fields).toContainEqual({
    path: 'spec.template.spec.containers[registration-controller].image',
    from: 'agent:v1',
    to: 'agent:v2',
  });
});

test('Calico: a lost node’s addresses, as writes and in report-only mode', async () => {
  expect(await reader.json('caliconodes')).toEqual([]);
  await installCrds(kube, calicoNode.borrowedCrds);
  const ipam = new Ipam(new KubernetesDatastore(kube));
  await ipam.put('information', 'default', { datastoreReady: true });
  await ipam.addBlock('10.0.0.0/30', 'lost', [podOwner('h1', 'lost', 'gone')]);

  // The API server may refuse the first watch of a new CRD.
  const [planned] = await eventually(async () => {
    const rows = await reader.json('caliconode/lost');
    expect(rows).toMatchObject([{ state: 'Gone' }]);
    return rows;
  });
  expect(changes(planned)).toEqual(
    expect.arrayContaining(['delete IPAMHandle h1', 'delete IPAMBlock 10-0-0-0-30']),
  );
  const [held] = await reader.json('caliconode/lost --calico-report-only true');
  expect(held.writes).toMatchObject([
    { verb: 'release', object: '10.0.0.0', later: true },
    { verb: 'release', object: 'block 10.0.0.0/30' },
  ]);
  expect(await ipam.addresses('10.0.0.0/30')).toEqual(['10.0.0.0']);
});

test('consolidation: the node that would go, in both modes', async () => {
  await serve(V1);
  const fleet = new Fleet();
  await Promise.all([fleet.open(), fleet.addNode('a'), fleet.addNode('b', OPT_OUT)]);
  await fleet.place('web', 'a');
  await eventually(async () =>
    expect(changes((await reader.json('consolidation'))[0])).toEqual([`remove Node ${fleet.of('a')}`]),
  );
  expect(await reader.json('consolidation --consolidation-mode act')).toMatchObject([
    {
      writes: [{ verb: 'update', object: `Node ${fleet.of('a')}`, fields: [{ path: 'spec.taints' }] }],
      limit: expect.stringContaining('would wait'),
    },
  ]);
  expect(await fleet.isTainted('a')).toBe(false);
});

test('with no kind, every controller is planned', async () => {
  const rows = await reader.json('-A');
  expect(rows.map(({ kind }) => kind)).toEqual(
    expect.arrayContaining(['Klusterlet', 'CalicoNode', 'NodePool', 'Consolidation']),
  );
  expect(rows.filter(({ error }) => error)).toEqual([]);
});
