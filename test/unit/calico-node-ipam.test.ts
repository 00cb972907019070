import { readBlock, withReleased } from '../../controllers/calico-node/domain/block.ts';
import { timeSuspects } from '../../controllers/calico-node/domain/clocks.ts';
import { lowered } from '../../controllers/calico-node/domain/handle.ts';
import { nodeOutcome } from '../../controllers/calico-node/domain/outcome.ts';
import { planNode } from '../../controllers/calico-node/domain/plan.ts';
import { evidenceOfLeak } from '../../controllers/calico-node/domain/pod.ts';
import { excludes, poolOf, readPool } from '../../controllers/calico-node/domain/records.ts';
import {
  affine,
  borrowed,
  byNode,
  byPoolAndNode,
  inUse,
} from '../../controllers/calico-node/domain/usage.ts';
import { blockSpec, podOwner, tunnelOwner } from '../support/calico.ts';
import { block, GONE, N1, pod, rules, state, stored } from '../support/calico-state.ts';

const [A, B] = ['10.0.0.0/29', '10.0.0.8/29'];
const GRACE = 900_000;
const old = podOwner('h', 'n1', 'old');
const windows = { handle_id: 'Windows-Reserved-IPAM-Handle', secondary: { note: 'reserved' } };

/** The plan for the last of `states`, which are seen a grace period apart. */
function after(...states) {
  return states.reduce((plan, each, n) => planNode(each, plan.clocks, n * GRACE), { clocks: {} });
}
const released = (...states) => after(...states).addresses.map(({ address }) => address);

describe('a pod’s address', () => {
  const ending = { deletionTimestamp: 't' };
  test.each([
    ['that does not exist', undefined, 'does not exist'],
    ['that has it', pod('n1', ['10.0.0.1']), undefined],
    ['that has it on another node', pod('n2', ['10.0.0.1']), undefined],
    ['that has another', pod('n1', ['10.0.0.2']), 'has another address'],
    ['that is on another node', pod('n2'), 'is on node n2'],
    ['that has none yet', pod('n1'), undefined],
    ['that is not scheduled', pod(undefined), 'is not scheduled'],
    ['that has succeeded', pod('n1', ['10.0.0.1'], { phase: 'Succeeded' }), 'has finished'],
    ['that has failed', pod('n1', ['10.0.0.1'], { phase: 'Failed' }), 'has finished'],
    ['that is terminating', pod('n1', ['10.0.0.1'], ending), undefined],
    [
      'that is unplugged',
      pod('n1', ['10.0.0.1'], { ...ending, annotations: { 'cni.projectcalico.org/podIP': '' } }),
      'has finished',
    ],
    [
      'whose kubelet is behind',
      pod('n1', ['10.0.0.2'], { annotations: { 'cni.projectcalico.org/podIPs': '10.0.0.1/32' } }),
      undefined,
    ],
    [
      'that has it on a second network',
      pod('n1', ['10.9.0.2'], {
        annotations: { 'k8s.v1.cni.cncf.io/network-status': '[{"ips":["10.0.0.1"]}]' },
      }),
      undefined,
    ],
  ])('with a pod %s', (_, facts, why) =>
    expect(evidenceOfLeak({ address: '10.0.0.1' }, 'n1', facts)?.why).toBe(why),
  );

  test('is compared however it is spelled', () =>
    expect(evidenceOfLeak({ address: 'fd00::a' }, 'n1', pod('n1', ['FD00:0:0::000A']))).toBeUndefined());

  test('is kept, and asked about again, if the lookup fails', () => {
    const failing = state([block(A, 'n1', [old])], { ...GONE, pods: { old: new Error('timeout') } });
    expect(released(failing, failing)).toEqual([]);
    expect(nodeOutcome(after(failing), failing.rules, 0)).toMatchObject({
      state: 'Stuck',
      recheckMs: 30_000,
    });
  });
});

describe('the grace period', () => {
  const leaked = state([block(A, 'n1', [old])]);
  const withPod = (facts) => state(leaked.blocks, { pods: { old: facts } });

  test('must pass in full', () => {
    const { clocks } = planNode(leaked, {}, 0);
    expect([GRACE - 1, GRACE].map((now) => planNode(leaked, clocks, now).addresses.length)).toEqual([0, 1]);
  });

  test.each([
    ['the address was valid in between', [leaked, withPod(pod('n1')), leaked]],
    [
      'the address was allocated anew',
      [leaked, state([block(A, 'n1', [old], { sequenceNumberForAllocation: { 0: 1766000000000000002n } })])],
    ],
    ['it passed to another handle', [leaked, state([block(A, 'n1', [podOwner('g', 'n1', 'old')])])]],
    ['it had run on the word of a pod that has since gone', [withPod(pod('n1', ['10.9.9.9'])), leaked]],
  ])('starts again if %s', (_, states) => expect(released(...states)).toEqual([]));

  test('runs on when a finished pod is deleted', () =>
    expect(released(withPod(pod('n1', ['10.0.0.0'], { phase: 'Failed' })), leaked)).toEqual(['10.0.0.0']));

  test('of 0 confirms nothing and keeps spare blocks, but a lost node is still cleaned', () => {
    const never = state([...leaked.blocks, block(B, 'n1')], { rules: rules({ leakGracePeriod: '0s' }) });
    expect(after(never, never)).toMatchObject({ addresses: [], blocks: [] });
    expect(after({ ...never, ...GONE })).toMatchObject({ addresses: [{ handle: 'h' }], blocks: [A, B] });
  });

  test('is kept for only so many suspects, and those that have a clock keep it', () => {
    const suspects = [...Array(2_500).keys()].map((id) => ({ id: String(id), text: '' }));
    const first = timeSuspects(suspects, {}, 10, 0);
    const { clocks, timed } = timeSuspects(suspects.toReversed(), first.clocks, 10, 10);
    expect(clocks).toEqual(first.clocks);
    expect(timed.filter(({ dueAt }) => dueAt <= 10)).toHaveLength(2_000);
  });
});

describe('a lost node', () => {
  const types = ['ipip', 'vxlan', 'vxlanV6', 'wireguard', 'wireguardV6'];
  const tunnels = types.map((type) => tunnelOwner('n1', `${type}TunnelAddress`));

  test('loses every kind of tunnel address and its blocks, which a living one keeps', () => {
    const blocks = [block(A, 'n1', [...tunnels, windows])];
    expect(after(state(blocks, GONE))).toMatchObject({ addresses: { length: 5 }, blocks: [A] });
    expect(after(state(blocks), state(blocks))).toMatchObject({ addresses: [], blocks: [] });
  });

  test.each([
    ['no handle', { secondary: old.secondary }],
    ['an unknown owner', { handle_id: 'v', secondary: { node: 'n1', type: 'novel' } }],
    ['a nameless machine', { handle_id: 'v', secondary: { ...old.secondary, 'vmi-name': '' } }],
  ])('keeps an address with %s, and with it its tunnel and empty blocks for a while', (_, holder) => {
    const lost = state([block(A, 'n1', [tunnels[0], holder, old]), block(B, 'n1')], GONE);
    const held = { addresses: [{ address: '10.0.0.2' }], blocks: [], holders: { length: 1 } };
    const freed = { ...held, addresses: [...held.addresses, { kind: 'tunnel' }], blocks: [B] };
    expect(after(lost)).toMatchObject(held);
    expect(after(lost, lost)).toMatchObject(freed);
  });

  test('keeps its tunnel for a pod that exists, and loses a spare block as a living node does', () => {
    const blocks = [block(A, 'n1', [tunnels[0], podOwner('v', 'n1', 'web'), old]), block(B, 'n1')];
    const lost = state(blocks, { ...GONE, pods: { web: pod('n1') } });
    const held = { addresses: [{ address: '10.0.0.2' }], holders: { length: 1 } };
    expect(after(lost)).toMatchObject({ ...held, blocks: [] });
    expect(after(lost, lost)).toMatchObject({ ...held, blocks: [B] });
  });

  test.each([
    ['is on it', 'n1'],
    ['is on the node that it was mistaken for', 'n2'],
  ])('keeps a new sandbox’s address through the grace period, if its pod %s', (_, node) => {
    const pods = { old: pod(node, ['10.9.9.9'], { creationTimestamp: '2026-03-02T10:00:00Z' }) };
    const givenAt = (time) => {
      const secondary = { ...old.secondary, timestamp: `2026-03-02 ${time}.123456789 +0000 UTC` };
      return state([block(A, 'n1', [{ ...old, secondary }])], { ...GONE, pods });
    };
    const [earlier, skewed, later] = ['09:50:00', '09:59:30', '11:00:00'].map(givenAt);
    expect([earlier, skewed, later].map((each) => released(each))).toEqual([['10.0.0.0'], [], []]);
    expect(released(later, later)).toEqual(['10.0.0.0']);
  });

  test('never loses an address that names no node', () => {
    const lost = state(
      [block(A, 'n1', [{ handle_id: 'h', secondary: { namespace: 'default', pod: 'old' } }])],
      GONE,
    );
    expect(after(lost, lost)).toMatchObject({ addresses: [], blocks: [], lent: { length: 1 } });
  });

  test('keeps its tunnel while one of its blocks is corrupt', () =>
    expect(released(state([block(A, 'n1', tunnels), block(B, 'n1', [], { allocations: [] })], GONE))).toEqual(
      [],
    ));
});

describe('a handle', () => {
  const both = (node) => [
    block(A, 'n1', [old]),
    block('fd00::/126', 'n1', [podOwner('h\r\neth0', node, 'old')]),
  ];

  test('loses no address while one of them is in use', () => {
    const half = state(both('n1'), { pods: { old: pod('n1', ['fd00::']) } });
    expect(released(half, half)).toEqual([]);
    expect(released(state(both('n1')), state(both('n1')))).toEqual(['10.0.0.0', 'fd00::']);
  });

  test('that spans nodes waits out the grace period, and each node releases its own', () => {
    const lost = state(both('n2'), GONE);
    expect([released(lost), released(lost, lost)]).toEqual([[], ['10.0.0.0']]);
  });

  test.each([
    [{ [A]: 3, [B]: 1 }, 2, 0, { [A]: 1, [B]: 1 }],
    [{ [A]: 1, [B]: 1 }, 2, 1, { [A]: 1, [B]: 1 }],
    [{ [A]: 2, [B]: 1 }, 2, 0, { [B]: 1 }],
    [{ [B]: 1 }, 1, 0, { [B]: 1 }],
    [{ [A]: 1 }, 1, 0, undefined],
  ])('with %j, less %d while %d are held, has %j', (counts, amount, held, left) =>
    expect(lowered(stored({ block: counts }), [{ cidr: A, released: amount, held }])?.spec.block).toEqual(
      left,
    ),
  );
});

describe('an empty block', () => {
  const blocks = [block(A, 'n1', [tunnelOwner('n1')]), block(B, 'n1')];
  const migrating = (value) =>
    state(blocks, { kubernetesLabels: { 'projectcalico.org/node-network-during-migration': value } });

  test.each([
    ['goes after the grace period', state(blocks), [B]],
    ['stays if it is the last', state([blocks[1]]), []],
    ['stays during a migration', migrating('flannel'), []],
    ['goes after a migration', migrating('calico'), [B]],
    ['stays on a foreign node', state(blocks, { node: { ...N1, kubernetesName: undefined } }), []],
  ])('%s', (_, each, going) => expect([after(each).blocks, after(each, each).blocks]).toEqual([[], going]));

  test('stays if it was used in between', () =>
    expect(
      after(state(blocks), state([blocks[0], block(B, 'n1', [], { sequenceNumber: 5 })])).blocks,
    ).toEqual([]));
});

describe('a block', () => {
  test.each([
    [{ cidr: '10.0/29' }, 'cidr is not valid'],
    [{ cidr: 'fd00::/8' }, 'allocations has 8 slots'],
    [{ unallocated: [0] }, 'unallocated lists 0'],
    [{ unallocated: [8] }, 'unallocated lists 8'],
    [{ unallocated: [1, 1] }, 'unallocated has a repeat'],
    [{ attributes: [{ handle_id: 7 }] }, 'attributes.0.handle_id is not valid'],
    [{ sequenceNumber: 2 ** 60 }, 'sequenceNumber is not valid'],
  ])('with %j is corrupt', (changes, fault) =>
    expect(block(A, 'n1', [old], changes)).toMatchObject({
      problem: expect.stringContaining(fault),
      allocations: [],
      nodes: ['n1'],
    }),
  );

  test('keeps an attribute that another slot shares, and needs no sequence numbers', () => {
    const spec = {
      cidr: '10.0.0.0/30',
      allocations: [0, 0, null, null],
      unallocated: [3, 2],
      attributes: [old],
    };
    expect(readBlock(stored(spec)).allocations).toMatchObject([{ sequence: '0' }, { sequence: '0' }]);
    expect(withReleased(stored(spec), [0], 0, 0).spec).toEqual({
      ...{ ...spec, allocations: [null, 0, null, null], unallocated: [3, 2, 0] },
      ...{ sequenceNumber: 1n, sequenceNumberForAllocation: {} },
    });
  });

  test('holds a released address through its cooldown, stamped with the block’s number', () => {
    const spec = blockSpec(A, 'n1', [old]);
    const cooling = withReleased(stored(spec), [0], 60_000, 1_500);
    expect(cooling.spec).toMatchObject({
      attributes: [{ releasedAt: '1970-01-01T00:00:01Z' }],
      sequenceNumberForAllocation: { 0: spec.sequenceNumber },
    });
    expect([61_400, 62_000].map((now) => withReleased(cooling, [], 60_000, now).spec.allocations[0])).toEqual(
      [0, null],
    );
  });
});

test('only an enabled pool’s selector excludes a node', () => {
  const pool = (disabled) => readPool(stored({ cidr: '10.0.0.0/16', nodeSelector: '!all()', disabled }));
  expect([false, true].map((disabled) => excludes(pool(disabled), {}))).toEqual([true, false]);
});

test('a block is in the pool that gives out addresses, not in one that overlaps it or is being deleted', () => {
  const spec = { cidr: '10.0.0.0/16', nodeSelector: '!all()' };
  const marked = (name, status) =>
    readPool(stored(spec, { name }, { status: { conditions: [{ type: 'Allocatable', status }] } }));
  const [overlapping, active] = [marked('a', 'False'), marked('b', 'True')];
  expect([poolOf([overlapping, active], A), excludes(overlapping, {})]).toEqual([active, false]);
  expect(readPool(stored(spec, { deletionTimestamp: '2026-01-01T00:00:00Z' }))).toBeUndefined();
});

test('usage is counted by pool and node, with upstream’s names for what has neither', () => {
  const pools = [readPool(stored({ cidr: '10.0.0.0/16' }, { name: 'p' }))];
  const blocks = [
    block(A, 'n1', [old, podOwner('b', 'n2', 'b'), { handle_id: 'c' }]),
    block('10.1.0.0/30', undefined, [old]),
  ];
  const counts = (counted, nodes) =>
    byPoolAndNode(counted, blocks, pools, nodes).map(([labels, value]) => `${labels} ${value}`);
  expect(counts(inUse, ['n3'])).toEqual(['p,n3 0', 'p,n1 1', 'p,n2 1', 'p,unknown_node 1', 'no_ippool,n1 1']);
  expect(counts(borrowed, [])).toEqual(['p,n2 1', 'no_ippool,n1 1']);
  expect(counts(affine, [])).toEqual(['p,n1 1', 'no_ippool,no_affinity 1']);
  expect(byNode(inUse, blocks).map(String)).toEqual(['n1,2', 'n2,1']);
});
