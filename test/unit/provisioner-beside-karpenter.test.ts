// What the real Karpenter does while Pawl acts: it replaces drifted nodes, and keeps room for CapacityBuffers.
import { readBuffers } from '../../controllers/provisioner/activities/read.ts';
import { KubeError } from '../../clients/kubernetes/transport.ts';
import { nextDrainStep } from '../../controllers/provisioner/domain/drain.ts';
import { outlook } from '../../controllers/provisioner/domain/outlook.ts';
import { KARPENTER_TAINT, OUR_TAINT } from '../../controllers/provisioner/domain/resource.ts';
import { claimTrigger } from '../../controllers/provisioner/domain/triggers.ts';
import { ACT, ago, container, finish, NOW, REQUIRED, World } from '../support/karpenter-objects.ts';

const OURS = { annotations: { 'pawl.dev/act': 'true', 'pawl.dev/consolidate-after': '0s' } };
const OPT_OUT = { annotations: { 'karpenter.sh/do-not-disrupt': 'true' } };

function acting(...budgets) {
  const cluster = new World().pool({ disruption: { consolidateAfter: 'Never', budgets } }, OURS);
  cluster.rules = ACT;
  return cluster;
}

describe('drift', () => {
  const drifted = (seconds = 5, claim = {}) => ({
    claim: { conditions: [{ type: 'Drifted', status: 'True', lastTransitionTime: ago(seconds) }], ...claim },
  });
  /** Node `a` could go. Node `old` has a pod that fits nowhere else. */
  const world = ({ budgets = [{ nodes: '1' }], a = {}, old = drifted(), pod = {} } = {}) =>
    acting(...budgets)
      .node('a', a)
      .pod('p', 'a')
      .node('b', { pool: null, allocatable: { cpu: '2' } })
      .node('old', old)
      .pod('big', 'old', { cpu: '4', ...pod });
  const HELD = { spec: { taints: [OUR_TAINT] } };

  function round(cluster) {
    const underway = { command: { method: 'single', nodes: ['a'] }, checkedAt: NOW };
    const assessment = cluster.assess(['a']);
    const [node] = assessment.cluster.nodes;
    const step = nextDrainStep(
      [{ ...node, node, pdbs: [] }],
      underway,
      finish(outlook(assessment, underway)),
      ACT,
      NOW,
    );
    return step.why ?? step.type;
  }

  test('takes its share of the budget before Karpenter has tainted anything', () => {
    const why = 'budget "1" allows 1 of 2, less 1 that Karpenter is about to replace for drift';
    expect(world().verdict('a')).toBe(`Budget: in NodePool default, ${why}`);
    expect(round(world({ a: HELD }))).toBe(`in NodePool default, ${why}`);
    expect(world({ budgets: [{ nodes: '2' }] }).verdict('a')).toMatch(/^Remove/);
    expect(world().node('empty').verdict('empty')).toMatch(/^Remove/);
  });

  test('causes an evaluation', () => {
    const triggers = (cluster) => cluster.snapshot().nodeClaims.map(claimTrigger);
    expect(triggers(world())).not.toEqual(triggers(world({ old: {} })));
  });

  test('takes no more than its own budget allows, now or before the drain could end', () => {
    const verdict = (window) =>
      world({
        budgets: [{ nodes: '1' }, { nodes: '0', reasons: ['Drifted'], ...window }],
        old: drifted(3000),
      })
        .pod('slow', 'a', { cpu: '1m', spec: { terminationGracePeriodSeconds: 120 } })
        .verdict('a');
    expect(world({ budgets: [{ nodes: '1' }, { nodes: '0', reasons: ['Drifted'] }] }).verdict('a')).toMatch(
      /^Remove/,
    );
    expect(verdict({ schedule: '0 11 * * *', duration: '2h' })).toMatch(/^Remove/);
    expect(verdict({ schedule: '0 11 * * *', duration: '1h1m' })).toMatch(
      /^Budget.* drift before a drain could end/,
    );
  });

  test('takes nothing for a node that Karpenter must keep, unless a grace period overrides that', () => {
    const blocked = (old) =>
      world({ old }).pdb('all', { matchLabels: { app: 'big' } }, 0, { maxUnavailable: 0 });
    const forced = drifted(5, { terminationGracePeriod: '1h' });
    for (const cluster of [
      world({ old: { ...forced, ...OPT_OUT } }),
      world({ pod: OPT_OUT }),
      blocked(drifted()),
    ])
      expect(cluster.verdict('a')).toMatch(/^Remove/);
    const waiting = world().pdb('for-now', { matchLabels: { app: 'big' } }, 0, { maxUnavailable: 1 });
    for (const cluster of [world({ old: forced, pod: OPT_OUT }), blocked(forced), waiting])
      expect(cluster.verdict('a')).toMatch(/^Budget/);
  });

  test('takes nothing after 10 minutes with no sign of a replacement', () => {
    expect(world({ old: drifted(599) }).assess().changesAt).toBe(NOW + 1000);
    const stalled = (...budgets) => world({ old: drifted(600), budgets });
    expect(stalled({ nodes: '1' }).verdict('a')).toMatch(/^Remove/);
    const launched = { ...OPT_OUT, claim: { creationTimestamp: ago(300) } };
    expect(stalled({ nodes: '1' }).node('new', launched).verdict('a')).toMatch(/^Budget/);
    const going = drifted(600, { deletionTimestamp: ago(1) });
    expect(stalled({ nodes: '2' }).node('going', going).verdict('a')).toMatch(/^Budget/);
  });

  test('of the draining node stops the drain only once Karpenter has tainted the node', () => {
    const cluster = (...taints) => world({ a: { ...drifted(), spec: { taints } }, old: {} });
    expect(round(cluster(OUR_TAINT))).toBe('evict');
    expect(round(cluster(OUR_TAINT, KARPENTER_TAINT))).toBe('a: Karpenter is disrupting it');
  });
});

describe('a CapacityBuffer', () => {
  const READY = [{ type: 'ReadyForProvisioning', status: 'True' }];
  const template = (cpu, spec) => ({
    metadata: { labels: { app: 'spare' } },
    spec: { containers: [container({ cpu })], ...spec },
  });

  /** Reads one buffer of `replicas` pods. Its template is in the object `source` of a kind. */
  function read(
    replicas,
    { cpu = '3', spec = {}, kind = 'PodTemplate', name = 'source', conditions = READY } = {},
  ) {
    const ref = kind === 'PodTemplate' ? { podTemplateRef: { name } } : { scalableRef: { kind, name } };
    const metadata = { namespace: 'ns', name: 'spare', uid: 'spare' };
    const holder =
      kind === 'PodTemplate'
        ? { template: template(cpu, spec) }
        : { spec: { template: template(cpu, spec) } };
    return readBuffers({
      list: async () => [{ metadata, spec: ref, status: { replicas, conditions } }],
      get: async (type, key) =>
        `${type.kind} ${key.namespace}/${key.name}` === `${kind} ns/source` ? holder : undefined,
    });
  }

  async function removed(cluster, buffers) {
    cluster.buffers = await buffers;
    return cluster.report().command?.nodes ?? [];
  }
  const empty = () => acting().node('a').node('b').node('c');

  test.each(['PodTemplate', 'Deployment', 'StatefulSet', 'ReplicaSet'])(
    'keeps the empty nodes that its %s needs',
    async (kind) => {
      const cluster = empty();
      const volumes = [{ name: 'data', persistentVolumeClaim: { claimName: 'none' } }];
      expect(await removed(cluster, read(2, { kind, spec: { volumes, nodeName: 'c' } }))).toEqual(['c']);
      expect(cluster.verdict('a')).toBe(
        'Nominated: placeholder pod ns/capacity-buffer-spare-1 may be about to use it',
      );
    },
  );

  test('keeps to its template’s constraints', async () => {
    const apart = { labelSelector: { matchLabels: { app: 'spare' } }, topologyKey: 'host' };
    const spec = { affinity: { podAntiAffinity: { [REQUIRED]: [apart] } } };
    expect(await removed(empty(), read(2, { cpu: '1' }))).toEqual(['b', 'c']);
    expect(await removed(empty(), read(2, { cpu: '1', spec }))).toEqual(['c']);
  });

  test('keeps its room from moved pods, but keeps no node if that room exists elsewhere', async () => {
    const cluster = () => acting().node('a').pod('p', 'a').node('b', OPT_OUT).pod('q', 'b');
    expect(await removed(cluster(), read(1, { cpu: '2' }))).toEqual(['a']);
    expect(await removed(cluster(), read(1, { cpu: '3' }))).toEqual([]);
  });

  test('keeps nothing if Karpenter keeps no room for it', async () => {
    for (const buffers of [read(0), read(1, { conditions: [] }), read(1, { name: 'missing' })])
      expect(await removed(empty(), buffers)).toEqual(['a', 'b', 'c']);
  });

  test('that the role may not list is a problem in the report, and any other refusal fails the read', async () => {
    const refused = (code) => readBuffers({ list: () => Promise.reject(new KubeError(code, 'no')) });
    const cluster = empty();
    expect(await removed(cluster, refused(403))).toHaveLength(3);
    expect(cluster.report().problems).toEqual([expect.stringContaining('CapacityBuffers is forbidden')]);
    expect(await refused(404)).toEqual({ placeholders: [], problems: [] });
    await expect(refused(500)).rejects.toThrow();
  });
});
