// kube-controllers and Pawl are each given the same state, and what they leave is compared.
import { eachOf } from '../../../api/index.ts';
import { readClusterUid } from '../../../clients/kubernetes/cluster.ts';
import { eventually } from '../../support/eventually.ts';
import { kube } from '../../support/stack.ts';
import { NO_MIGRATION } from './programs.ts';
import { slotsOf } from './site.ts';
import { nodesFor, writeState } from './states.ts';

const LAN = ['192.168.0.0/16', 'fd01::/64'];
const TEMPLATES = [
  { generateName: 'lan', interfaceCIDRs: LAN, nodeSelector: 'rack starts with "a"', labels: { rack: 'x' } },
  { generateName: 'nic', interfacePattern: '^(eth|bond)', nodeSelector: '!has(edge) || own in {"ab", ""}' },
  { generateName: 'both', interfacePattern: '1', interfaceCIDRs: LAN, nodeSelector: 'rack not in {"b"}' },
  {
    generateName: 'l'.repeat(240),
    interfaceCIDRs: ['10.20.0.0/16'],
    nodeSelector: 'example.com/tier != "a"',
  },
  { generateName: 'mislabelled', interfaceCIDRs: LAN, labels: { team: 'not a label' } },
];
const NODE = { leakGracePeriod: '1s', hostEndpoint: { autoCreate: 'Enabled', templates: TEMPLATES } };

/** The IPAM data. Either controller may keep any one of a node's empty blocks, so those are only counted. */
async function ipamOf(site) {
  const [blocks, handles, affinities] = await Promise.all([site.blocks(), site.handles(), site.affinities()]);
  const data = {};
  const note = (key, line) => (data[key] = [...(data[key] ?? []), line].sort());
  const mentioned = new Set();
  for (const block of blocks) {
    const { cidr, affinity = null, unallocated } = block;
    const claims = affinities
      .filter((each) => each.cidr === cidr)
      .map(({ node, state }) => `${node} ${state}`);
    note(`blocks of ${affinity}`, `${claims}`);
    for (const [address, attribute] of slotsOf(block)) {
      const handle = handles.find(({ handleID }) => handleID === attribute.handle_id);
      mentioned.add(handle);
      data[address] = { attribute, affinity, counts: handle?.block };
    }
    expect(unallocated.length + slotsOf(block).length).toBe(block.allocations.length);
  }
  for (const { node, cidr } of affinities)
    if (!blocks.some((block) => block.cidr === cidr)) note('affinities with no block', node);
  return { data, unusedHandles: handles.filter((each) => !mentioned.has(each)).map((each) => each.handleID) };
}

/** The other objects, as calicoctl reads them. */
async function objectsOf(site) {
  const byName = async (kind) =>
    Object.fromEntries(
      (await site.get(kind)).map(({ metadata: { name, labels, annotations }, spec }) => [
        name,
        { labels, annotations, spec },
      ]),
    );
  const [endpoints, nodes] = await Promise.all(['hostendpoints', 'nodes'].map(byName));
  return { endpoints, nodes, dependants: await site.dependants() };
}

/** The gauges of the nodes that are not `excepted`. Which pool a node's last empty block is in is left to chance. */
const gaugesIn = (text, excepted) =>
  text
    .split('\n')
    .filter((line) => /^ipam_(?!blocks\{|allocations_gc_reclamations)/.test(line))
    .filter((line) => !excepted.some((name) => line.includes(`node="${name}"`)))
    .map((line) => line.replace(/\S+$/, (value) => String(Number(value))))
    .sort();

export function comparisonTests(site) {
  const nodes = nodesFor(site.etcd);
  const differing = nodes.filter(({ keptBy }) => keptBy);
  const living = nodes.filter(({ lost }) => !lost);
  const [observer, installation] = [site.installation(), site.installation()];
  let [before, restore, upstream, theirs, pawl] = [];

  async function runUpstream() {
    upstream = site.startControllers('node');
    await upstream.settled(async () => [await ipamOf(site), await revisions()]);
  }
  // kube-controllers tells an empty list from a missing one, so it rewrites any endpoint with no address, even its own.
  const revisions = async () =>
    (await site.get('hostendpoints')).flatMap(({ metadata, spec }) =>
      spec.expectedIPs ? `${metadata.name} ${metadata.resourceVersion}` : [],
    );

  beforeAll(async () => {
    await writeState(site, nodes);
    // Not through calicoctl, which would refuse the last template. kubectl does not.
    await site.ipam.put('configuration', 'default', {
      prometheusMetricsPort: 9094,
      controllers: { ...NO_MIGRATION, node: NODE },
    });
    if (site.etcd) await site.ipam.put('owner', 'default', { uid: await readClusterUid(kube) });
    [before, restore] = [await site.addresses(), await site.save()];
    await runUpstream();
    theirs = { ...(await ipamOf(site)), objects: await objectsOf(site), metrics: await upstream.metrics() };
  });
  afterAll(() => Promise.all([observer.stop(), installation.stop(), upstream?.daemon.stop()]));

  test('Pawl only reports while the node controller is on, and would change only what it differs in', async () => {
    await observer.start('run');
    const wishes = {};
    await eachOf(living, async ({ name }) => {
      // Only after its grace period does a leak show whether it is kept for the sake of its handle's other address.
      const details = await eventually(async () => {
        const { details = [] } = await observer.node(name).reconciled();
        expect(details).not.toContainEqual(expect.stringContaining('; release at'));
        return details;
      });
      const lines = details.filter((line) => /^would |release/.test(line));
      if (lines.length > 0) wishes[name] = lines;
    });
    expect(wishes).toEqual({ 'failed-early': expect.any(Array), unplugged: expect.any(Array) });
    await observer
      .node('unplugged')
      .reaches('Waiting', /^Would release .*Calico’s own node controller is on/);
    expect((await ipamOf(site)).data).toEqual(theirs.data);
  });

  test('Pawl frees the same addresses and blocks, but for the documented differences', async () => {
    await Promise.all([observer.stop(), upstream.daemon.stop()]);
    await site.wipe();
    await restore();
    expect(await site.addresses()).toEqual(before);
    expect(Object.keys(before).filter((address) => !theirs.data[address]).length).toBeGreaterThan(20);

    const expected = { ...theirs.data };
    expect(theirs.unusedHandles).toContain('unused');
    expect(expected['affinities with no block']).toEqual(['blockless']);
    delete expected['affinities with no block'];
    for (const { name, keptBy, containers, lost } of differing) {
      for (const address of containers.flatMap(({ ips }) => ips)) {
        expect([name, address in expected]).toEqual([name, keptBy === 'upstream']);
        if (keptBy === 'upstream') delete expected[address];
        else expected[address] = expect.objectContaining({ attribute: before[address] });
      }
      // A lost node's block stays as long as its addresses. In etcd it loses its affinity.
      if (lost && keptBy === 'upstream') delete expected[`blocks of host:${name}`];
      if (lost && keptBy === 'pawl') expected['blocks of null'] = ['', ...(expected['blocks of null'] ?? [])];
    }

    pawl = await installation.start('run');
    const agrees = async () => expect(await ipamOf(site)).toEqual({ data: expected, unusedHandles: [] });
    await eventually(agrees);
    // No grace period is left running, so nothing more will be freed.
    await eachOf(living, ({ name }) =>
      eventually(async () => expect((await installation.node(name).reconciled()).state).toBe('Settled')),
    );
    await agrees();
  });

  test('Pawl leaves the same host endpoints, labels and nodes', async () => {
    const names = Object.keys(theirs.objects.endpoints);
    for (const name of [/\d-auto-hep$/, /-lan-/, /-nic-bond0\.7-/, /-both-/, /^\w{35,}-auto-hep$/, /by-hand/])
      expect(names).toContainEqual(expect.stringMatching(name));
    await eventually(async () => expect(await objectsOf(site)).toEqual(theirs.objects), 15_000);
  });

  test('Pawl’s gauges have the same values wherever the data is the same', async () => {
    const excepted = [...differing.map(({ name }) => name), ...(site.etcd ? ['no_affinity'] : [])];
    const expected = gaugesIn(theirs.metrics, excepted);
    expect(expected.length).toBeGreaterThan(nodes.length);
    const shown = async () => gaugesIn((await pawl.get('/metrics')).text, excepted);
    await eventually(async () => expect(await shown()).toEqual(expected), 15_000);
  });

  test('kube-controllers takes over again, and changes none of Pawl’s host endpoints', async () => {
    await installation.stop();
    const written = await revisions();
    await runUpstream();
    expect(await revisions()).toEqual(written);
    expect(await objectsOf(site)).toEqual(theirs.objects);
    expect((await site.store.get('configuration', 'default')).status.environmentVars).not.toHaveProperty(
      'PAWL_CONTROLLERS',
    );
  });
}
