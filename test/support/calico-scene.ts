import { blockName } from '../../controllers/calico-node/domain/resource.ts';
import { Ipam, podOwner } from './calico.ts';
import { passOver, stepFor } from './calico-steps.ts';
import { eventually } from './eventually.ts';
import { unique } from './stack.ts';

export const GRACE_MS = 15 * 60_000;

/** Returns a function that sets one test up on a datastore that others share. */
export function scenes(base, cluster) {
  const ipam = new Ipam(base.store);
  let networks = 0;

  /** A node with a network, a clock and a workflow's memory of its own. */
  return async function setUp({ exists = true, labels = {} } = {}) {
    const node = unique('node');
    const prefix = `10.${base.store.type === 'etcdv3' ? 1 : 2}.${++networks}`;
    if (exists) await cluster.addNode(node, { labels });
    if (exists && base.store.type === 'etcdv3')
      await ipam.put('node', node, { orchRefs: [{ orchestrator: 'k8s', nodeName: node }] }, { labels });
    const context = { ...base, step: stepFor(node), time: Date.now(), now: () => context.time };
    const memory = { clocks: {} };
    return {
      node,
      context,
      memory,
      prefix,
      cidr: `${prefix}.0/29`,
      other: `${prefix}.8/29`,
      owner: (name) => podOwner(`${node}-${name}`, node, `${node}-${name}`),
      async addBlock(cidr, owners, changes, host = node) {
        await ipam.addBlock(cidr, host, owners, changes);
        await eventually(() => {
          expect(base.directory.blocks.get({ name: blockName(base.store.type, cidr) })).toBeDefined();
          if (host) expect(base.directory.affinitiesOf(host).map((each) => each.cidr)).toContain(cidr);
        });
      },
      /** Starts the clocks, and lets the grace period go by. */
      async wait() {
        await passOver(context, node, memory);
        context.time += GRACE_MS;
      },
      pass: (through = context, forecast = undefined) => passOver(through, node, memory, forecast),
    };
  };
}
