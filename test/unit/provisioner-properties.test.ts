import { jest } from '@jest/globals';
import fc from 'fast-check';
import { compute } from '../../controllers/provisioner/activities/compute.ts';
import { Room } from '../../controllers/provisioner/domain/room.ts';
import { parseResources, rounded } from '../../controllers/provisioner/domain/units.ts';
import { finish, ownedBy, World } from '../support/karpenter-objects.ts';
import { objectsOf, randomCluster } from '../support/random-cluster.ts';

const check = (property) => fc.assert(property, { seed: 11, numRuns: 25 });

/** A random cluster as one NodePool's, with some pods opted out. */
const worlds = fc
  .tuple(randomCluster, fc.integer({ min: 0, max: 4 }), fc.subarray([0, 1, 2], { maxLength: 1 }))
  .map(([cluster, budget, optedOut]) => {
    const { nodes, pods, ...rest } = objectsOf('c', cluster);
    const world = new World().pool({ disruption: { budgets: [{ nodes: String(budget) }] } });
    Object.assign(world.objects, rest);
    for (const { metadata, spec, status } of nodes)
      world.node(metadata.name, { labels: metadata.labels, spec, allocatable: status.allocatable });
    pods.forEach(({ metadata, spec }, n) => {
      const annotations = { 'karpenter.sh/do-not-disrupt': String(optedOut.includes(n)) };
      world.add(
        'pods',
        metadata.name,
        { spec },
        { ...metadata, annotations, ownerReferences: ownedBy('ReplicaSet') },
      );
    });
    return { world, budget, protectedNodes: optedOut.map((n) => pods[n].spec.nodeName) };
  });

test('a command keeps to its budget and opt-outs, places every pod, and overfills no node', () =>
  check(
    fc.property(worlds, ({ world, budget, protectedNodes }) => {
      const { command, blocked } = world.report();
      const { nodes: going = [], placements = [] } = command ?? {};
      const { nodes } = world.assess().cluster;
      expect([...going, ...blocked.map(({ node }) => node)].sort()).toEqual(nodes.map(({ name }) => name));
      expect(going.length).toBeLessThanOrEqual(budget);
      expect(going.filter((node) => protectedNodes.includes(node))).toEqual([]);

      const moving = nodes.filter(({ name }) => going.includes(name)).flatMap(({ pods }) => pods);
      const target = ({ name }) => placements.find(({ pod }) => pod === `c/${name}`).to;
      for (const to of moving.map(target)) {
        expect(going).not.toContain(to);
        const { pods, allocatable } = nodes.find(({ name }) => name === to);
        const all = [...pods, ...moving.filter((pod) => target(pod) === to)];
        for (const resource of ['cpu', 'memory', 'pods'])
          expect(all.reduce((sum, { needs }) => sum + needs.requests.get(resource), 0n)).toBeLessThanOrEqual(
            allocatable.get(resource),
          );
      }
    }),
  ));

test('the report does not depend on the order in which objects are listed', () =>
  check(
    fc.property(worlds, ({ world }) => {
      const verdicts = () => {
        const { command, nodes } = world.report();
        return [command, nodes.map(({ verdict }) => verdict)];
      };
      const before = verdicts();
      for (const objects of Object.values(world.objects)) objects.reverse();
      expect(verdicts()).toEqual(before);
    }),
  ));

test('a trial leaves no trace on the next', () =>
  check(
    fc.property(worlds, ({ world }) => {
      const { cluster, simulation } = world.assess();
      for (const [n, node] of cluster.nodes.entries()) {
        finish(simulation.without(cluster.nodes.slice(n, n + 2)));
        const { moves, misfit } = finish(simulation.without([node]));
        expect(misfit ?? Object.fromEntries(moves.map(({ pod, to }) => [pod.name, to.name]))).toEqual(
          world.without(node.name),
        );
      }
    }),
  ));

test('a trial makes one exact check for each pod, however many nodes it has filled', () => {
  const world = new World().node('source', { allocatable: { cpu: '80' } });
  for (let n = 10; n < 30; n++) world.node(`node-${n}`);
  for (let n = 0; n < 80; n++) world.pod(`pod-${n}`, 'source');
  const refusal = jest.spyOn(Room.prototype, 'refusal');
  expect(new Set(Object.values(world.without('source'))).size).toBe(20);
  expect(refusal).toHaveBeenCalledTimes(80);
  refusal.mockRestore();
});

test('every spelling of a quantity reads the same', () =>
  check(
    fc.property(fc.bigInt({ min: 1n, max: 2n ** 62n }), (kibi) => {
      const spellings = [`${kibi}Ki`, `${kibi * 1024n}`, `${kibi * 1_024_000n}m`, `${kibi * 10_240n}e-1`];
      const read = spellings.map((memory) => rounded(parseResources('', { memory })).get('memory'));
      expect(read).toEqual(spellings.map(() => kibi * 1024n));
    }),
  ));

test('a long computation lets timers run, and ends when it is cancelled', async () => {
  function* endless() {
    for (;;) yield;
  }
  const cancel = new AbortController();
  setTimeout(() => cancel.abort(new Error('cancelled')), 1);
  await expect(compute(endless(), cancel.signal)).rejects.toThrow('cancelled');
});
