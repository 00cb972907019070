/** The only writes that Pawl makes to a Node. */
import { eachOf, hasCode, type Kube } from 'pawl';
import { KINDS, type NodeFacts } from '../domain/facts.ts';
import { strandedNodes } from '../domain/handover.ts';
import { OUR_TAINT, TAINT_KEY } from '../domain/resource.ts';
import { readClaims, readKind } from './read.ts';

/** A kubelet's updates cause conflicts. Retrying here saves the step's own attempts. */
const WRITE_ATTEMPTS = 5;

/** A patch replaces the whole list of taints, so it carries the resourceVersion that was read. */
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

/** Removes Pawl's taint from each chosen node that has not been handed to Karpenter. Returns their names. */
export async function releaseNodes(kube: Kube, chosen: (node: NodeFacts) => boolean): Promise<string[]> {
  const held = (await readKind(kube, KINDS.nodes)).filter((node) => node.held && chosen(node));
  const stranded = held.length === 0 ? [] : strandedNodes(held, await readClaims(kube));
  await eachOf(stranded, (name) => setTaint(kube, name, false));
  return stranded;
}
