import fc from 'fast-check';
import { ago, BOTH, REPORT, World } from '../support/karpenter-objects.ts';

const PREFERRED = 'preferredDuringSchedulingIgnoredDuringExecution';
const term = (app, topologyKey) => ({ labelSelector: { matchLabels: { app } }, topologyKey });
const prefers = (kind, ...terms) => ({ affinity: { [kind]: { [PREFERRED]: terms } } });
const apart = (key, app = 'web') =>
  prefers('podAntiAffinity', { weight: 1, podAffinityTerm: term(app, key) });
const near = (app) => prefers('podAffinity', { weight: 1, podAffinityTerm: term(app, 'host') });
const on = (key, value, weight = 1) => ({
  weight,
  preference: { matchExpressions: [{ key, operator: 'In', values: [value] }] },
});
const spread = (key, maxSkew = 1) => ({
  topologySpreadConstraints: [{ ...term('web', key), maxSkew, whenUnsatisfiable: 'ScheduleAnyway' }],
});

/** Nodes `a`, `b` and `c`, each a zone, and a replica of `web` for each letter of `nodes`. */
function world(spec, nodes = 'abc', generation?) {
  const cluster = new World(generation);
  for (const name of 'abc') cluster.node(name, { labels: { zone: name, 'kubernetes.io/hostname': name } });
  [...nodes].forEach((node, n) =>
    cluster.pod(`web${n}`, node, { cpu: '100m', spec, labels: { app: 'web' } }),
  );
  return cluster;
}

describe.each(BOTH)('%s', (_, generation) => {
  test.each([
    [{ ...apart('host'), ...spread('zone') }, 'preferred pod anti-affinity'],
    [apart('zone'), 'preferred pod anti-affinity'],
    [spread('zone'), 'preferred topology spread'],
    [spread('host'), 'preferred topology spread'],
  ])('three replicas with %j stay spread, unless preferences are ignored', (spec, why) => {
    const cluster = world(spec, 'abc', generation);
    expect(cluster.plan().command).toBeUndefined();
    expect(cluster.verdict('a')).toContain(`NoFit: pod ns/web0 fits on no other node: ${why} (2 nodes)`);
    cluster.rules = { ...REPORT, ignorePreferences: true };
    expect(cluster.plan().command.nodes).toEqual(['a', 'b']);
  });
});

test.each([[apart('zone')], [spread('zone')]])('with %j a replica moves within its zone', (spec) => {
  expect(
    world(spec)
      .node('d', { labels: { zone: 'a' } })
      .without('a'),
  ).toEqual({ web0: 'd' });
});

test('a spread may use the skew that it allows', () => {
  expect(world(spread('zone', 2)).without('a')).toEqual({ web0: 'b' });
});

test('replicas that share a node already may share another, but crowd no third', () => {
  expect(world(apart('host'), 'aa').without('a', 'c')).toEqual({ web0: 'b', web1: 'b' });
  expect(world(apart('host'), 'aabc').without('a')).toMatch(/preferred pod anti-affinity/);
});

test('a peer that is terminating beside a replica is no reason to crowd it', () => {
  const cluster = world(apart('host')).pod('old', 'a', { labels: { app: 'web' }, deletionTimestamp: ago(0) });
  expect(cluster.without('a')).toMatch(/preferred pod anti-affinity/);
});

test('a pod is not moved next to one that prefers to be away from it', () => {
  expect(
    world({}, 'a')
      .pod('db', 'b', { spec: apart('host') })
      .without('a'),
  ).toEqual({ web0: 'c' });
});

test('a pod moves only to a node that it likes as well as its own', () => {
  const liking = (...terms) => world(prefers('nodeAffinity', ...terms), 'a').without('a');
  expect(liking(on('zone', 'a'))).toMatch(/preferred node affinity \(2 nodes\)/);
  expect(liking(on('zone', 'a'), on('zone', 'c', 5))).toEqual({ web0: 'c' });
  expect(liking(on('zone', 'nowhere'))).toEqual({ web0: 'b' });
  expect(liking(on('kubernetes.io/hostname', 'a'))).toEqual({ web0: 'b' });
});

test('a pod stays near the one that it prefers, if it is near it now', () => {
  const cache = { cpu: '50m', spec: { nodeSelector: { zone: 'c' } } };
  expect(world(near('cache'), 'a').pod('cache', 'a', cache).without('a')).toEqual({ cache: 'c', web0: 'c' });
  expect(world(near('cache'), 'a').pod('cache', 'c', { cpu: '4' }).without('a')).toEqual({ web0: 'b' });
  expect(world(near('web'), 'aa').without('a')).toEqual({ web0: 'b', web1: 'b' });
});

test('a node that is going gives up its pods’ preferences last, so its replacement is kept', () => {
  const going = () => world(apart('host')).node('old', { deletionTimestamp: ago(1) });
  const pod = { spec: apart('host'), labels: { app: 'web' } };
  expect(going().pod('p', 'old', pod).node('new').verdict('new')).toMatch(/^Nominated/);
  expect(going().pod('p', 'old', pod).without()).toEqual({ p: 'a' });
});

test('no command leaves more pairs of replicas together than there were', () => {
  const pairs = (nodes) =>
    nodes.flatMap((node, n) => nodes.slice(0, n).filter((each) => each === node)).length;
  fc.assert(
    fc.property(fc.array(fc.constantFrom(...'abc'), { minLength: 1, maxLength: 7 }), (nodes) => {
      const cluster = world(apart('host'), nodes.join(''));
      for (const name of 'abc') cluster.pod(`other-${name}`, name);
      const { placements = [] } = cluster.report().command ?? {};
      const after = nodes.map((node, n) => placements.find(({ pod }) => pod === `ns/web${n}`)?.to ?? node);
      expect(pairs(after)).toBeLessThanOrEqual(pairs(nodes));
    }),
    { seed: 11, numRuns: 50 },
  );
});
