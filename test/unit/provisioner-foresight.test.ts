// No drain begins that is bound to be aborted, and the report says what only a replacement would help.
import { reportLines } from '../../controllers/provisioner/command-table.ts';
import { V1 } from '../../controllers/provisioner/domain/resource.ts';
import { ACT, ago, BOTH, NOW, World } from '../support/karpenter-objects.ts';

const OURS = { annotations: { 'pawl.dev/act': 'true', 'pawl.dev/consolidate-after': '0s' } };
const off = (...budgets) => ({ disruption: { consolidateAfter: 'Never', budgets } });
const stopping = (seconds) => ({ spec: { terminationGracePeriodSeconds: seconds } });

function acting(spec = off(), generation = V1) {
  const cluster = new World(generation).pool(spec, OURS).node('a');
  cluster.rules = ACT;
  return cluster;
}

describe.each(BOTH)('%s', (_, generation) => {
  const world = () => acting(generation === V1 ? off() : {}, generation);

  test('a pod whose grace period is longer than the deadline keeps its node', () => {
    const verdict = (seconds, deadlineMs = 600_000) => {
      const cluster = world().node('b', { pool: null }).pod('p', 'a', stopping(seconds));
      cluster.rules = { ...ACT, deadlineMs };
      return cluster.verdict('a');
    };
    expect(verdict(3600)).toMatch(/^GracePeriod: pod ns\/p may take 1h to stop.* consolidationDeadline/);
    for (const allowed of [verdict(600), verdict(3600, 3_600_000), verdict(30, 1000)])
      expect(allowed).toMatch(/^Remove/);
  });

  test('a node that only a replacement would help is pointed out', () => {
    const cluster = world().node('b').pod('p', 'a').pod('q', 'b', { cpu: '3500m' });
    const report = cluster.report();
    expect(report.nodes).toMatchObject([
      { verdict: 'NoFit', replaceable: true, reason: expect.stringContaining('only a replacement') },
      { verdict: 'NoFit', replaceable: false },
    ]);
    expect(reportLines(report, false)).toContain('Only a replacement by a smaller instance would help: a');
  });

  test('the report says that a pool loses replacement by the switch-over, before and after', () => {
    const summary = (cluster) => cluster.report().pools[0].summary;
    expect(summary(new World(generation))).toMatch(/switching over to Pawl ends .*replacement/);
    expect(summary(world())).toMatch(/nothing replaces its nodes with cheaper ones/);
  });
});

test('a node that waits for another’s quiet time needs no replacement', () => {
  const cluster = new World()
    .pool({ disruption: { consolidateAfter: '1m' } })
    .node('a')
    .pod('p', 'a');
  cluster.node('b', { claim: { lastPodEventTime: ago(1) } });
  expect(cluster.report().nodes[0]).toMatchObject({ verdict: 'NoFit', replaceable: false });
});

test('no drain begins that a budget’s window would cut short', () => {
  const verdict = (seconds) =>
    acting(off({ nodes: '0', schedule: '5 12 * * *', duration: '1h' }))
      .node('b', { pool: null })
      .pod('p', 'a', stopping(seconds))
      .verdict('a');
  expect(verdict(30)).toMatch(/^Remove/);
  expect(verdict(400)).toMatch(/^Budget: .* before a drain could end/);
});

test('no drain begins whose budget or destination an expiry is about to take', () => {
  const expiring = { claim: { expireAfter: '3620s' } };
  const cluster = acting(off({ nodes: '1' }))
    .pod('p', 'a')
    .node('b', expiring);
  expect(cluster.without('a')).toMatch(/about to expire \(1 node\)/);
  cluster.pod('q', 'b').node('c', { pool: null });
  expect(cluster.verdict('a')).toMatch(/^Budget/);
});

test('a pod that an earlier drain could not move keeps its node', () => {
  const cluster = acting().node('b', { pool: null }).pod('p', 'a');
  cluster.seen = { since: NOW - 3_600_000, stirred: [], unmovable: ['p'] };
  expect(cluster.verdict('a')).toMatch(/^NoFit: an earlier drain could not move pod ns\/p/);
});
