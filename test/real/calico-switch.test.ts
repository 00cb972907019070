// Needs: calico-ipam, calicoctl, calico-kube-controllers, calico-crds, calico-kube-controllers-3.29, calico-3.29-crds
// The page's ways to turn upstream's node controller off, on one cluster that is upgraded from Calico 3.29 to 3.32.
import { readFileSync } from 'node:fs';
import { parseAllDocuments } from 'yaml';
import { resourceType } from '../../api/index.ts';
import { CRDS } from '../../controllers/calico-node/domain/resource.ts';
import { Namespaces, Pods } from '../../domain/kubernetes.ts';
import { startApiServer } from '../../sandbox/control-plane.ts';
import { Workspace } from '../../sandbox/workspace.ts';
import { podOwner } from '../support/calico.ts';
import { BARE } from '../support/calico-stack.ts';
import { eventually } from '../support/eventually.ts';
import { kube, unique } from '../support/stack.ts';
import { applyCrds } from './calico/crds.ts';
import { NO_MIGRATION } from './calico/programs.ts';
import { openSite, pool } from './calico/site.ts';

const Services = resourceType('v1', 'Service', 'services');
const DEFAULT = { name: 'default' };
const OLD = 'calico-kube-controllers-3.29';

await applyCrds('calico-3.29-crds');
const site = await openSite('kubernetes');
const { ipam, cluster } = site;
const installation = site.installation();
let [networks, upgraded, upstream] = [0, false];

const writesByPawl = () => site.api.seen(/^(PUT|DELETE) .*(ipamblocks|ipamhandles|blockaffinities)/).length;
const configure = (controllers) => kube.patch(CRDS.configuration, DEFAULT, { spec: { controllers } });

async function startUpstream(enabled, program = undefined) {
  await upstream?.daemon.stop();
  upstream = site.startControllers(enabled, program);
  await upstream.daemon.until(async () => upstream.daemon.output.includes('Got initial config snapshot'));
}

/** Leaks an address of a node that is gone, which either controller releases at once. */
async function leak() {
  const [node, cidr] = [unique('lost'), `10.10.${++networks}.0/29`];
  const before = writesByPawl();
  await cluster.addNode(node);
  await cluster.addPod(node, node);
  // The plugin is 3.32's. From that version, upstream finds an affinity by labels that the plugin gives it.
  if (upgraded) await site.add({ node, pod: node, container: node, ip: `10.10.${networks}.1` });
  else await ipam.addBlock(cidr, node, [podOwner(node, node, node)]);
  await cluster.removePod(node);
  await cluster.removeNode(node);
  return {
    node,
    async collector() {
      await eventually(
        async () =>
          expect([await ipam.block(cidr), await ipam.affinity(node, cidr)]).toEqual([undefined, undefined]),
        30_000,
      );
      return writesByPawl() > before ? 'Pawl' : 'upstream';
    },
  };
}
const collector = async () => (await leak()).collector();

beforeAll(async () => {
  await ipam.put('pool', 'pods', { cidr: '10.10.0.0/16', blockSize: 29, nodeSelector: 'all()' });
  await startUpstream('node', OLD);
  await installation.start('run');
});
afterAll(() => Promise.all([installation.stop(), upstream?.daemon.stop()]));

describe('on the manifest of Calico 3.29', () => {
  test.each(['', 'loadbalancer'])('ENABLED_CONTROLLERS cannot be %j', async (enabled) => {
    const { daemon } = site.startControllers(enabled, OLD);
    expect([await daemon.exited, daemon.output]).toEqual([1, expect.stringContaining('Invalid controller')]);
  });

  test('Pawl collects once kube-controllers is stopped and its status is removed, until it starts again', async () => {
    expect(await collector()).toBe('upstream');
    await upstream.daemon.stop();
    const waiting = await leak();
    await installation.node(waiting.node).reaches('Waiting', /^Would release .* remove that status/);
    await kube.patch(CRDS.configuration, DEFAULT, { status: null });
    expect(await waiting.collector()).toBe('Pawl');

    await startUpstream('node', OLD);
    expect(await collector()).toBe('upstream');
  });
});

describe('under the operator’s Deployment', () => {
  // The sandbox's API server has mutating policies switched off, so another server admits the pods.
  const workspace = new Workspace();
  const page = readFileSync('docs/controllers/calico-node.md', 'utf8');
  const policy = parseAllDocuments(/```yaml\n(apiVersion: admissionregistration[^`]+)```/.exec(page)[1]).map(
    (each) => each.toJS(),
  );
  const typeOf = ({ apiVersion, kind }) =>
    resourceType(apiVersion, kind, `${kind.toLowerCase()}s`.replace(/ys$/, 'ies'), 'Cluster');
  let admitting;

  /** The ENABLED_CONTROLLERS that a new pod of the operator's Deployment is given. */
  async function admitted(app = 'calico-kube-controllers') {
    const env = [
      { name: 'KUBE_CONTROLLERS_CONFIG_NAME', value: 'default' },
      { name: 'DATASTORE_TYPE', value: 'kubernetes' },
      { name: 'ENABLED_CONTROLLERS', value: 'node,loadbalancer' },
    ];
    const { spec } = await admitting.create(Pods, {
      metadata: { namespace: 'calico-system', name: unique('pod'), labels: { 'k8s-app': app } },
      spec: { containers: [{ name: 'calico-kube-controllers', image: 'kube-controllers', env }] },
    });
    const given = Object.fromEntries(spec.containers[0].env.map(({ name, value }) => [name, value]));
    expect(Object.keys(given)).toEqual(env.map(({ name }) => name));
    return given.ENABLED_CONTROLLERS;
  }

  beforeAll(async () => {
    await upstream.daemon.stop();
    const flags = {
      'feature-gates': 'MutatingAdmissionPolicy=true',
      'runtime-config': 'admissionregistration.k8s.io/v1beta1=true',
    };
    [{ kube: admitting }] = await Promise.all([
      startApiServer(workspace, { ...BARE, ...flags }),
      applyCrds('calico-crds'),
    ]);
    upgraded = true;
    await admitting.create(Namespaces, { metadata: { name: 'calico-system' } });
    await site.apply([pool('services', '10.11.0.0/28', 30, { allowedUses: ['LoadBalancer'] })]);
  });
  afterAll(() => workspace.close());

  test('no edit of the configuration stops the node controller', async () => {
    for (const node of [null, { leakGracePeriod: '0s' }]) {
      await upstream.daemon.stop();
      await configure({ ...NO_MIGRATION, node });
      await startUpstream(await admitted());
      expect(await collector()).toBe('upstream');
    }
  });

  test('with the page’s policy Pawl collects, and kube-controllers still gives Services their addresses', async () => {
    for (const object of policy) await admitting.create(typeOf(object), object);
    await eventually(async () => expect(await admitted()).toBe('loadbalancer'), 20_000);
    expect(await admitted('calico-node')).toBe('node,loadbalancer');
    await startUpstream(await admitted());
    expect(await collector()).toBe('Pawl');

    const { metadata } = await kube.create(Services, {
      metadata: { namespace: 'default', name: 'front' },
      spec: { type: 'LoadBalancer', ports: [{ port: 80 }] },
    });
    await eventually(async () =>
      expect((await kube.get(Services, metadata)).status.loadBalancer.ingress).toMatchObject([
        { ip: expect.stringMatching(/^10\.11\./) },
      ]),
    );
  });

  test('a pod that starts without the policy takes the work back', async () => {
    for (const object of policy) await admitting.delete(typeOf(object), object.metadata);
    await eventually(async () => expect(await admitted()).toBe('node,loadbalancer'), 20_000);
    await startUpstream(await admitted());
    expect(await collector()).toBe('upstream');
    await installation.datastore.reaches(
      'Settled',
      /^Only reporting, since Calico’s own node controller is on/,
    );
  });
});
