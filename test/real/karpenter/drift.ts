// Karpenter replaces drifted nodes whatever Pawl does, and does not count Pawl's taint against the pool's budget.
import { KARPENTER_TAINT, TAINT_KEY } from '../../../controllers/provisioner/domain/resource.ts';
import { isReady, Pods } from '../../../domain/kubernetes.ts';
import { setReady, SIMULATE } from '../../../sandbox/kubelet.ts';
import { eventually } from '../../support/eventually.ts';
import { kube, podClaims } from '../../support/stack.ts';
import { ACTING, hasTaint, OPT_OUT, Pool } from './pool.ts';
import { holdNewNodes, instanceType, karpenter, oneOf, proxies } from './stack.ts';
import { report, runPawl, withLogs, workflow } from './stack.ts';

const SMALL = instanceType('3500m');
const allowing = (...images) => [
  oneOf('node.kubernetes.io/instance-type', instanceType(), SMALL),
  oneOf('image', ...images),
];
const image = (name) => ({ labels: { image: name } });
/** The nodes with the old image drift. */
const retireOldImage = (pool) =>
  pool.edit({ spec: { template: { spec: { requirements: allowing('new') } } } });
const tainted = (pool, claim, key, present = true) =>
  eventually(async () =>
    expect([claim, key, hasTaint(await pool.node(claim), key)]).toEqual([claim, key, present]),
  );

async function openPool(name) {
  const pool = new Pool(name);
  const disruption = { consolidateAfter: 'Never', budgets: [{ nodes: '1' }] };
  await pool.open(disruption, { requirements: allowing('old', 'new') });
  return pool;
}

async function openBeside() {
  const pool = await openPool('beside');
  await pool.launch('beside-old', image('old'));
  await pool.deploy('big', 1, '3800m');
  await pool.launch('beside-drained', image('new'));
  await pool.deploy('web', 2, '1');
  await pool.protect('web', { app: 'web' }, { maxUnavailable: 1 });
  await pool.launch('beside-kept', { ...image('new'), type: SMALL, annotations: OPT_OUT });
  return pool;
}

async function openSame() {
  const pool = await openPool('same');
  await pool.launch('same-drained', image('old'));
  await pool.deploy('web', 1, '1');
  await pool.launch('same-kept', { ...image('new'), annotations: OPT_OUT });
  return pool;
}

let beside, same;
// Before the file's first test, since Pawl leaves a node alone for its first 20 s.
beforeAll(withLogs(async () => ([beside, same] = await Promise.all([openBeside(), openSame()]))));

describe('drift', () => {
  beforeAll(() => runPawl('act'));

  test(
    'of another node stops a drain, which goes on after Karpenter, so the budget of 1 holds',
    withLogs(async () => {
      const pool = beside;
      const disrupted = pool.watchDisruption();
      // The first replacement is not ready until the test says so, and the PDB holds the drain until then.
      let starting = false;
      podClaims.push(
        ({ metadata }) => !starting && metadata.namespace === pool.name && !metadata.deletionTimestamp,
      );
      await pool.annotate(ACTING);
      const replacement = await eventually(async () => {
        const pods = await pool.pods('web');
        expect(pods.map((pod) => pod.spec.nodeName && isReady(pod)).sort()).toEqual([false, true]);
        return pods.find((pod) => !isReady(pod));
      });
      // If Pawl evicted the second pod, that pod would still be stopping when Karpenter next looks.
      const second = (await pool.pods('web')).find(isReady);
      const stopIn = (ms) =>
        kube.patch(Pods, second.metadata, { metadata: { annotations: { [SIMULATE.stopMs]: ms } } });
      await stopIn('20000');

      const boot = holdNewNodes();
      try {
        await retireOldImage(pool);
        await pool.becomes('beside-old', 'Drifted');
        // Pawl reads the claims again, and only then does the PDB allow the second eviction.
        const reads = () => proxies.act.seen(/^GET .*\/nodeclaims\?(?!.*watch)/).length;
        const before = reads();
        const isDraining = async () => hasTaint(await pool.node('beside-drained'), TAINT_KEY);
        await eventually(async () => expect(reads() > before || !(await isDraining())).toBe(true));
        starting = true;
        await setReady(kube, replacement, true);
        await tainted(pool, 'beside-old', KARPENTER_TAINT.key);
        await tainted(pool, 'beside-drained', TAINT_KEY, false);
        await workflow.reconciled();
        expect((await pool.pods('web')).map(({ metadata }) => metadata.uid)).toContain(second.metadata.uid);
        const { nodes, workflow: state } = await report();
        expect(state.last).toMatch(/^Aborted .* budget "1" allows 1 of 3, less 1/);
        expect(nodes.find(({ node }) => node === second.spec.nodeName).verdict).toBe('Budget');
        await stopIn('0');
      } finally {
        boot();
      }

      await eventually(() => expect(pool.handovers()).toContain('beside-drained'), 120_000);
      await eventually(async () => expect(await pool.node('beside-drained')).toBeUndefined());
      await Promise.all([pool.runs('web', 2), pool.runs('big', 1)]);
      expect([disrupted.most, karpenter.commands(pool.name)]).toEqual([1, ['Drifted replace']]);
      await pool.leave();
    }),
  );

  test(
    'of the node that Pawl drains leaves its pods running until Karpenter’s replacement is ready',
    withLogs(async () => {
      const pool = same;
      const [pod] = await pool.pods('web');
      const eviction = proxies.act.hold(/namespaces\/same\/.*\/eviction/);
      await pool.annotate(ACTING);
      const request = await eviction;

      const boot = holdNewNodes();
      try {
        // Between two rounds of the drain, the destination fills up and Karpenter takes the node.
        await pool.deploy('big', 1, '3800m');
        await retireOldImage(pool);
        await tainted(pool, 'same-drained', KARPENTER_TAINT.key);
        request.refuse(429, 'not now');
        await workflow.idle();
        expect(await pool.pods('web')).toEqual([pod]);
        await tainted(pool, 'same-drained', TAINT_KEY, false);
      } finally {
        boot();
      }

      await eventually(async () => expect(await pool.node('same-drained')).toBeUndefined());
      await pool.runs('web', 1);
      expect([pool.handovers(), karpenter.commands(pool.name)]).toEqual([[], ['Drifted replace']]);
      await pool.leave();
    }),
  );
});
