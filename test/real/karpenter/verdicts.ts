// Karpenter's and Pawl's verdict on each node, in the same words, with no node removed.
import { Events, Nodes, Pods } from '../../../domain/kubernetes.ts';
import { eventually } from '../../support/eventually.ts';
import { kube } from '../../support/stack.ts';
import { karpenter, report } from './stack.ts';

const BLOCKER = { namespace: 'default', name: 'blocker' };

/**
 * Adds a pod that fits nowhere, on a Node that is being deleted. Each of Karpenter's simulations then fails, so it
 * tries every node, and its Event on a node lists the pods that found no room. Returns a function that undoes this.
 */
export async function blockConsolidation() {
  const node = await kube.create(Nodes, {
    metadata: { name: BLOCKER.name, finalizers: ['example.com/hold'] },
  });
  const containers = [{ name: 'app', image: 'app:v1', resources: { requests: { cpu: '1m' } } }];
  const spec = { nodeName: BLOCKER.name, nodeSelector: { cluster: 'none' }, containers };
  const pod = await kube.create(Pods, { metadata: BLOCKER, spec });
  await kube.delete(Nodes, node.metadata);
  return async () => {
    await kube.delete(Pods, pod.metadata, 0);
    await kube.patch(Nodes, node.metadata, { metadata: { finalizers: null } });
  };
}

function verdictOf({ reason, message }) {
  if (reason === 'DisruptionBlocked' && /do-not-disrupt/.test(message)) return 'OptOut';
  if (reason === 'DisruptionBlocked' && /pdb/i.test(message)) return 'PDB';
  if (!/^Not all pods would schedule/.test(message)) return message;
  const stuck = [...message.matchAll(/(\S+) => /g)].filter(([, pod]) => pod !== 'default/blocker');
  return stuck.length > 0 ? 'NoFit' : 'Fits';
}

/** By node name. Karpenter records no Event for a node that it finds empty, but counts those nodes in a metric. */
export async function karpentersVerdicts(nodes: string[]) {
  // Karpenter repeats no Event for minutes, unless it is restarted.
  await karpenter.stop();
  const events = () => kube.list(Events, { fieldSelector: 'involvedObject.kind=Node' });
  const earlier = new Set((await events()).map(({ metadata }) => metadata.uid));
  karpenter.start();
  return eventually(async () => {
    const latest = (await events()).filter(
      ({ metadata, reason }) =>
        !earlier.has(metadata.uid) && ['DisruptionBlocked', 'Unconsolidatable'].includes(reason),
    );
    const found = new Map(latest.map((event) => [event.involvedObject.name, event]));
    const empty = (await karpenter.metrics()).get(
      'karpenter_voluntary_disruption_eligible_nodes{reason="empty"}',
    );
    expect(nodes.filter((node) => !found.has(node))).toHaveLength(empty);
    const describe = (event) => ({ verdict: event ? verdictOf(event) : 'Empty', reason: event?.message });
    return new Map(nodes.map((node) => [node, describe(found.get(node))]));
  }, 120_000);
}

/** By node name. The pools' budgets allow no removal of an empty node. */
export function pawlsVerdicts() {
  return eventually(async () => {
    const { nodes } = await report(' --standalone --consolidation-validation=100ms');
    expect(nodes.filter(({ verdict }) => verdict === 'Starting')).toEqual([]);
    const plain = ({ verdict, pods }) =>
      ['Remove', 'Receiving', 'Next'].includes(verdict)
        ? 'Fits'
        : verdict === 'Budget' && pods === 0
          ? 'Empty'
          : verdict;
    return new Map(nodes.map((each) => [each.node, { verdict: plain(each), reason: each.reason }]));
  });
}
