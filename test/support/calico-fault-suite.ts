// The steps on a real datastore, with races and failures placed exactly.
import { inspect } from '../../controllers/calico-node/activities/node-steps.ts';
import { releaseAddresses } from '../../controllers/calico-node/activities/release.ts';
import { withSpec } from '../../controllers/calico-node/domain/resource.ts';
import { SimulatedIpam } from '../../controllers/calico-node/sandbox/ipam.ts';
import { Ipam, podOwner, tunnelOwner } from './calico.ts';
import { GRACE_MS } from './calico-scene.ts';
import { datastorePass, intercepting } from './calico-steps.ts';
import { eventually } from './eventually.ts';

export function faultSuite(base, cluster, setUp) {
  const ipam = new Ipam(base.store);
  const cni = new SimulatedIpam(base.store);

  test.concurrent('a wrong node attribute does not free a running pod’s address', async () => {
    const { node, cidr, prefix, owner, addBlock, pass } = await setUp({ exists: false });
    await cluster.addPod(`${node}-web`, 'elsewhere', `${prefix}.0`);
    await cluster.addPod(`${node}-starting`, 'elsewhere');
    await addBlock(cidr, [owner('web'), owner('starting'), owner('old'), tunnelOwner(node)]);
    expect(await pass()).toMatchObject({ state: 'Waiting', cause: 'AddressesHeld' });
    expect(await ipam.addresses(cidr)).toEqual([0, 1, 3].map((n) => `${prefix}.${n}`));
  });

  test.concurrent(
    'an address that was given out again since it was confirmed is skipped, and only that one',
    async () => {
      const { node, context, memory, cidr, prefix, owner, addBlock, wait } = await setUp();
      await addBlock(cidr, [owner('a'), owner('b')]);
      await wait();
      const { claims } = await inspect(context, memory.clocks, []);
      const racing = intercepting(context, /update block/, async (proceed) => {
        const block = await ipam.block(cidr);
        const sequenceNumberForAllocation = {
          ...block.spec.sequenceNumberForAllocation,
          0: block.spec.sequenceNumber,
        };
        await base.store.update('block', withSpec(block, { sequenceNumberForAllocation }));
        return proceed();
      });
      await releaseAddresses(racing, memory.clocks, claims);
      expect(await ipam.addresses(cidr)).toEqual([`${prefix}.0`]);
      expect(await ipam.handle(`${node}-b`)).toBeUndefined();
    },
  );

  test.concurrent('a pod that turns up between the look and the release keeps its address', async () => {
    const { node, context, memory, cidr, prefix, owner, addBlock, wait } = await setUp();
    await addBlock(cidr, [owner('a')]);
    await wait();
    const { claims } = await inspect(context, memory.clocks, []);
    await cluster.addPod(`${node}-a`, node, `${prefix}.0`);
    expect(await releaseAddresses(context, memory.clocks, claims)).toEqual(claims);
    expect(await ipam.addresses(cidr)).toEqual([`${prefix}.0`]);
    expect(await ipam.handle(`${node}-a`)).toBeDefined();
  });

  test.concurrent.each([
    ['before the handle is written', /delete handle/, () => Promise.reject(new Error('killed'))],
    [
      'with the block’s reply lost',
      /update block/,
      (proceed) => proceed().then(() => Promise.reject(new Error('killed'))),
    ],
  ])(
    'a release that dies %s is finished by its retry, for all of the handle’s addresses',
    async (_, write, instead) => {
      const { node, context, memory, cidr, other, owner, addBlock, wait } = await setUp();
      await addBlock(cidr, [owner('a'), owner('a'), tunnelOwner(node)]);
      await addBlock(other, [owner('a')]);
      await wait();
      const { claims } = await inspect(context, memory.clocks, []);
      await expect(
        releaseAddresses(intercepting(context, write, instead), memory.clocks, claims),
      ).rejects.toThrow('killed');
      expect((await ipam.handle(`${node}-a`)).spec.block).toEqual({ [cidr]: 2, [other]: 1 });
      expect(await releaseAddresses(context, memory.clocks, claims)).toEqual([]);
      expect(await ipam.handle(`${node}-a`)).toBeUndefined();
      expect([...(await ipam.addresses(cidr)), ...(await ipam.addresses(other))]).toHaveLength(1);
    },
  );

  test.concurrent(
    'a handle’s leaked address stays while a block that the index has missed holds its live one',
    async () => {
      const { node, context, cidr, other, prefix, owner, addBlock, wait, pass } = await setUp();
      await cluster.addPod(`${node}-a`, node, `${prefix}.8`);
      await addBlock(cidr, [owner('a')]);
      await addBlock(other, [owner('a')], {}, 'someone-else');
      const known = (blocks) => blocks.filter((block) => block.cidr === cidr);
      const { directory } = base;
      context.directory = {
        ...directory,
        blocksOf: (of) => known(directory.blocksOf(of)),
        blocksWith: (of) => known(directory.blocksWith(of)),
      };
      await wait();
      expect((await pass()).details).toEqual([
        expect.stringContaining(`kept, since its handle also has ${prefix}.8`),
      ]);
      expect(await ipam.addresses(cidr)).toEqual([`${prefix}.0`]);
    },
  );

  test.concurrent(
    'a lost node’s dangling affinities go, and a block that is borrowed from stays until it is not',
    async () => {
      const { node, cidr, other, prefix, addBlock, pass } = await setUp({ exists: false });
      const taken = `${prefix}.16/29`;
      await ipam.addAffinity(node, other);
      await ipam.addAffinity(node, taken);
      await addBlock(taken, [], {}, 'someone-else');
      await addBlock(cidr, [tunnelOwner(node), podOwner(`${node}-loan`, 'borrower', 'web')]);
      await eventually(() => expect(base.directory.affinitiesOf(node)).toHaveLength(3));
      expect(await pass()).toMatchObject({ state: 'Waiting', cause: 'BlocksInUse' });
      expect([await ipam.affinity(node, other), await ipam.affinity(node, taken)]).toEqual([
        undefined,
        undefined,
      ]);
      expect((await ipam.block(taken)).spec.affinity).toBe('host:someone-else');
      expect(await ipam.addresses(cidr)).toEqual([`${prefix}.1`]);

      await cni.release(`${node}-loan`);
      expect(await pass()).toBeUndefined();
      expect([await ipam.block(cidr), await ipam.affinity(node, cidr)]).toEqual([undefined, undefined]);
    },
  );

  test.concurrent('a spare block that is used just as it is being released stays, confirmed', async () => {
    const { node, context, cidr, other, owner, addBlock, wait, pass } = await setUp();
    await addBlock(cidr, [tunnelOwner(node)]);
    await addBlock(other, []);
    await wait();
    const racing = intercepting(context, /update affinity/, async (proceed) => {
      const { handle_id: handle, secondary } = owner('new');
      await cni.assign({ cidr: other, handle, secondary });
      return proceed();
    });
    await pass(racing);
    expect(await ipam.addresses(other)).toHaveLength(1);
    expect((await ipam.affinity(node, other)).spec.state).toBe('confirmed');
  });

  test.concurrent(
    'a spare block’s release that dies after the block has gone is finished by the next pass',
    async () => {
      const { node, context, cidr, other, addBlock, wait, pass } = await setUp();
      await addBlock(cidr, [tunnelOwner(node)]);
      await addBlock(other, []);
      await eventually(() => expect(base.directory.affinitiesOf(node)).toHaveLength(2));
      await wait();
      const twice = intercepting(context, /delete block/, (proceed) => proceed().then(proceed));
      await expect(
        pass(intercepting(twice, /delete affinity/, () => Promise.reject(new Error('killed')))),
      ).rejects.toThrow('killed');
      expect([await ipam.block(other), (await ipam.affinity(node, other)).spec.state]).toEqual([
        undefined,
        'pendingDeletion',
      ]);
      await pass();
      expect(await ipam.affinity(node, other)).toBeUndefined();
    },
  );

  test.concurrent('an IPv6 leak and a spare block are collected', async () => {
    const { node, owner, addBlock, wait, pass } = await setUp();
    const [used, spare] = ['fd00:10:244::100/125', 'fd00:10:244::200/125'];
    await cluster.addPod(`${node}-six`, node, 'fd00:10:244::101');
    await addBlock(used, [
      tunnelOwner(node, 'vxlanV6TunnelAddress'),
      owner('six'),
      podOwner('Lost', node, 'lost'),
    ]);
    await addBlock(spare, []);
    await wait();
    await pass();
    expect(await ipam.addresses(used)).toEqual(['fd00:10:244::100', 'fd00:10:244::101']);
    const gone = await Promise.all([ipam.block(spare), ipam.affinity(node, spare), ipam.handle('Lost')]);
    expect(gone.filter(Boolean)).toEqual([]);
    expect((await ipam.handle(`${node}-six`)).spec.block).toEqual({ [used]: 1 });
  });

  test.concurrent('a corrupt block is reported and untouched, while other leaks are released', async () => {
    const { node, cidr, other, owner, addBlock, wait, pass } = await setUp();
    await addBlock(cidr, [owner('a')], { allocations: [0, 7, ...Array(6).fill(null)] });
    await addBlock(other, [owner('b')]);
    const before = await ipam.block(cidr);
    await wait();
    expect(await pass()).toMatchObject({
      state: 'Stuck',
      reason: expect.stringMatching(/\.0\/29 is corrupt.*allocations\.1 points past/),
    });
    expect([await ipam.addresses(other), await ipam.handle(`${node}-b`)]).toEqual([[], undefined]);
    expect(await ipam.block(cidr)).toEqual(before);
    expect(await ipam.handle(`${node}-a`)).toBeDefined();
  });

  test.concurrent('of three empty blocks, one stays', async () => {
    const { prefix, addBlock, wait, pass } = await setUp();
    const cidrs = [0, 8, 16].map((n) => `${prefix}.${n}/29`);
    for (const cidr of cidrs) await addBlock(cidr, []);
    await wait();
    expect(await pass()).toMatchObject({ state: 'Settled' });
    expect((await Promise.all(cidrs.map(ipam.block))).filter(Boolean)).toHaveLength(1);
  });

  test.concurrent(
    'an emptied block goes at once if it has no affinity, or its pool no longer selects the node',
    async () => {
      const { node, cidr, other, prefix, owner, addBlock, wait, pass } = await setUp({
        labels: { rack: 'a' },
      });
      await ipam.put('pool', node, { cidr: `${prefix}.0/24`, nodeSelector: 'rack == "b"' });
      await addBlock(cidr, [owner('a')]);
      await addBlock(other, [owner('b')], {}, null);
      await eventually(() => expect(base.directory.pools.values().map(({ name }) => name)).toContain(node));
      await wait();
      await pass();
      expect(
        (await Promise.all([ipam.block(cidr), ipam.block(other), ipam.affinity(node, cidr)])).filter(Boolean),
      ).toEqual([]);
    },
  );

  test.concurrent('in report-only mode everything is said and nothing is written', async () => {
    const { node, context, cidr, other, prefix, owner, addBlock, wait, pass } = await setUp();
    const writes = () => Promise.reject(new Error('it wrote'));
    context.settings = { ...context.settings, calicoReportOnly: true, calicoAutoHostEndpoints: 'enabled' };
    context.store = intercepting(context, /^(create|update|delete|compact)/, writes).store;
    await addBlock(cidr, [owner('a'), tunnelOwner(node)]);
    await addBlock(other, []);
    await wait();
    const { cause, details } = await pass();
    expect([cause, ...details]).toEqual(
      expect.arrayContaining([
        'ReportOnly',
        `would release ${prefix}.0`,
        `would release block ${other}`,
        `would create host endpoint ${node}-auto-hep`,
      ]),
    );
    await cluster.removeNode(node);
    expect((await pass()).details).toContain(`would release ${prefix}.1`);
    expect(await datastorePass(context)).toBeDefined();
  });

  test('a cooled block with no affinity, and an automatic host endpoint on no node, are deleted', async () => {
    const { node, context, cidr, addBlock } = await setUp({ exists: false });
    await addBlock(cidr, [{ releasedAt: '2020-01-01T00:00:00Z' }], {}, null);
    await ipam.put(
      'endpoint',
      node,
      {},
      { labels: { 'projectcalico.org/created-by': 'calico-kube-controllers' } },
    );
    await eventually(() => expect(base.directory.strayEndpoints()).toHaveLength(1));
    await datastorePass(context);
    expect([await ipam.block(cidr), await base.store.get('endpoint', node)]).toEqual([undefined, undefined]);
  });

  test('with a cooldown, a released address stays out of use until that has passed', async () => {
    const { node, context, cidr, owner, addBlock, wait, pass } = await setUp();
    const configuration = await ipam.put('ipamConfiguration', 'default', { ipCooldownSeconds: 60 });
    await addBlock(cidr, [owner('a')]);
    await wait();
    await pass();
    expect((await ipam.block(cidr)).spec).toMatchObject({
      attributes: [{ releasedAt: expect.any(String) }],
      unallocated: [1, 2, 3, 4, 5, 6, 7],
    });
    expect(await ipam.handle(`${node}-a`)).toBeUndefined();
    context.time += 61_000;
    await pass();
    expect((await ipam.block(cidr)).spec).toMatchObject({
      attributes: [],
      unallocated: [1, 2, 3, 4, 5, 6, 7, 0],
    });
    await base.store.delete('ipamConfiguration', configuration);
  });

  test('nothing is released while the datastore is not ready, and the clocks start again', async () => {
    const { cidr, owner, addBlock, wait, pass } = await setUp();
    await addBlock(cidr, [owner('a')]);
    await wait();
    await ipam.put('information', 'default', { datastoreReady: false });
    expect(await pass()).toMatchObject({ state: 'Waiting', cause: 'Paused' });
    await ipam.put('information', 'default', { datastoreReady: true });
    expect(await pass()).toMatchObject({ state: 'Waiting', cause: 'GracePeriod', recheckMs: GRACE_MS });
  });

  test('a handle in no block is deleted only if it was not written for the whole grace period', async () => {
    const { node, context, cidr, other } = await setUp();
    const [still, busy] = [`${node}-still`, `${node}-busy`];
    for (const id of [still, busy]) await ipam.addHandle(id, { [cidr]: 1 });
    await eventually(() =>
      expect(base.directory.handles.values().map(({ id }) => id)).toEqual(
        expect.arrayContaining([still, busy]),
      ),
    );
    const handles = base.directory.handles.values();
    context.directory = { ...base.directory, handles: { values: () => handles } };
    const memory = { clocks: {} };
    expect((await datastorePass(context, memory)).details).toContainEqual(
      expect.stringContaining(`${still} is in no block`),
    );
    await ipam.addHandle(busy, { [other]: 1 });
    context.time += GRACE_MS;
    await datastorePass(context, memory);
    expect([await ipam.handle(still), await ipam.handle(busy)]).toEqual([undefined, expect.anything()]);
  });
}
