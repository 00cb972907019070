import fc from 'fast-check';
import { ruleChanges } from '../../controllers/cluster/domain/ingress.ts';
import { whyGroupLacksNodes, whyNodePoolLacksNodes } from '../../controllers/cluster/domain/pool-health.ts';
import { imageTypeOf, poolsOf } from '../../controllers/cluster/domain/pools.ts';
import { blueprintOf } from '../support/cluster-objects.ts';

describe('a security group’s rules', () => {
  const rules = (cidrs) => cidrs.map((cidr) => ({ text: `tcp 4000-4000 from ${cidr}` }));
  const order = (live, wanted) =>
    ruleChanges(rules(live), rules(wanted)).map(({ verb, rule }) => `${verb} ${rule.text.split(' ').at(-1)}`);

  test('close an old range at once, unless a new one overlaps it', () => {
    expect(order(['10.0.0.0/8', '192.0.2.0/24'], ['10.1.0.0/16', '11.0.0.0/8'])).toEqual([
      'revoke 192.0.2.0/24',
      'allow 10.1.0.0/16',
      'revoke 10.0.0.0/8',
      'allow 11.0.0.0/8',
    ]);
  });

  test('end as wanted, never number over 60, and shut out no client while there is room', () => {
    const range = fc.record({ net: fc.integer({ min: 0, max: 90 }), bits: fc.constantFrom(16, 24) });
    const ranges = fc
      .constantFrom(5, 31, 59, 60)
      .chain((size) =>
        fc.uniqueArray(range, { selector: ({ net }) => net, minLength: size, maxLength: size }),
      )
      .map((each) => each.map(({ net, bits }) => `10.${net}.0.0/${bits}`));
    const netOf = (cidr) => cidr.split('/')[0];
    const property = fc.property(ranges, ranges, (live, wanted) => {
      const open = new Set(live);
      for (const [verb, cidr] of order(live, wanted).map((each) => each.split(' '))) {
        const heir = wanted.find((each) => netOf(each) === netOf(cidr));
        if (verb === 'revoke' && heir && open.size < 60) expect(open).toContain(heir);
        if (verb === 'allow') open.add(cidr);
        else expect([open.delete(cidr), wanted.includes(cidr)]).toEqual([true, false]);
        expect(open.size).toBeLessThanOrEqual(60);
      }
      expect([...open].sort()).toEqual(wanted.toSorted());
    });
    fc.assert(property, { seed: 4, numRuns: 40 });
  });
});

describe('a pool in one of three zones', () => {
  function poolFor(replicas) {
    const status = { db: { replicas: { pd: 3, tikv: 4, tidb: 3 } } };
    return poolsOf(blueprintOf('eks', { spec: { tikv: { replicas, machineType: 'large' } }, status }))[0];
  }

  test.each([
    ['ACTIVE', 3, 7, false],
    ['ACTIVE', 2, 7, true],
    ['UPDATING', 3, 7, true],
    ['CREATE_FAILED', 2, 5, true],
    ['DEGRADED', 3, 7, true],
    ['DEGRADED', 2, 5, false],
  ])(
    'that is %s with %d nodes, going from 4 to %d replicas, lacks nodes: %s',
    (status, desiredSize, replicas, lacks) => {
      expect(Boolean(whyGroupLacksNodes(poolFor(replicas), { status, scalingConfig: { desiredSize } }))).toBe(
        lacks,
      );
    },
  );

  test('on GKE lacks nodes until it is resized and Ready, or if it has errors and must grow', () => {
    const live = (ready, status) => ({
      metadata: {},
      status: {
        conditions: [
          { type: 'Synced', status: 'True' },
          { type: 'Ready', status: ready },
        ],
        atProvider: { status, statusMessage: 'stockout' },
      },
    });
    expect([
      whyNodePoolLacksNodes(poolFor(7), live('True', 'RUNNING'), false),
      whyNodePoolLacksNodes(poolFor(7), live('True', 'RUNNING'), true),
      whyNodePoolLacksNodes(poolFor(7), live('False', 'RUNNING_WITH_ERROR'), false),
      whyNodePoolLacksNodes(poolFor(5), live('False', 'RUNNING_WITH_ERROR'), false),
    ]).toEqual([
      undefined,
      expect.stringMatching(/not resized/),
      expect.stringMatching(/stockout/),
      undefined,
    ]);
  });
});

test('only Graviton machines get an Arm image', () => {
  const types = ['r7gd.large', 'im4gn.large', 'a1.large', 'g5.xlarge', 'g4dn.xlarge', 'm7i-flex.large'];
  expect(types.filter(imageTypeOf)).toEqual(types.slice(0, 3));
});
