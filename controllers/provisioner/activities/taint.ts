/** The only writes that Pawl makes to a Node. */
import { eachOf, hasCode, type Kube } from 'pawl';
import { KINDS, type NodeFacts } from '../domain/facts.ts';
import { strandedNodes } from '../domain/handover.ts';
import { OUR_TAINT, TAINT_KEY } from '../domain/resource.ts';
import { readClaims, readKind } from './read.ts';

/** A kubelet's own updates cause conflicts that are not worth a step's attempt. */
const WRITE_ATTEMPTS = 5;

/** The list of taints is replaced whole, so the write carries the revision that it was read at. */
export async function setTaint(kube: Kube, name: string, present: boolean): Promise<void> {
  for (let attempt = 1; ; attempt++) {
    const node = await kube.get(KINDS.nodes.type, { name });
    const taints = node?.spec?.taints ?? [];
    const others = taints.filter(({ key }) => key !== TAINT_KEY);
    if (!node || taints.some(({ key }) => key === TAINT_KEY) === present) return;
    const { resourceVersion } = node.metadata;
    const spec = { taints: present ? [...others, OUR_TAINT] : others };
    try {
      await kube.patch(KINDS.nodes.type, { name }, { metadata: { resourceVersion }, spec });
      return;
    } catch (error) {
      if (!hasCode(error, 404, 409) || attempt === WRITE_ATTEMPTS) throw error;
    }
  }
}

/** Frees each chosen node that is tainted and has not been handed to Karpenter, and returns their names. */
export async function releaseNodes(kube: Kube, chosen: (node: NodeFacts) => boolean): Promise<string[]> {
  const held = (await readKind(kube, KINDS.nodes)).filter((node) => node.held && chosen(node));
  const stranded = held.length === 0 ? [] : strandedNodes(held, await readClaims(kube));
  await eachOf(stranded, (name) => setTaint(kube, name, false));
  return stranded;
}
