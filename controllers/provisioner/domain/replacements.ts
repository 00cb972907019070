/** Recognises the pods that replace evicted pods. */
import type { Underway } from './command.ts';
import { staysWithNode, type PodFacts } from './pod.ts';

const MAX_OWNERS = 1_000;
const ownerTag = ({ owner }: PodFacts): string | undefined => owner?.uid.slice(-10);

const newest = (pods: PodFacts[]): number => pods.reduce((at, { createdAt }) => Math.max(at, createdAt), 0);

/** What `isTracked` needs to recognise the replacements of `pods`. `all` is every pod in the cluster. */
export function tracking(
  pods: PodFacts[],
  all: PodFacts[],
): Pick<Underway, 'owners' | 'newestAt' | 'pendingAt'> {
  const owners = new Set(pods.flatMap((pod) => (staysWithNode(pod) ? [] : (ownerTag(pod) ?? []))));
  const peers = all.filter((pod) => owners.has(ownerTag(pod) ?? ''));
  return {
    owners: [...owners].slice(0, MAX_OWNERS),
    newestAt: newest([...pods, ...peers]),
    pendingAt: newest(peers.filter(({ pending }) => pending)),
  };
}

export function isTracked({ owners = [], pendingAt = 0 }: Underway, pod: PodFacts): boolean {
  return pod.createdAt > pendingAt && owners.includes(ownerTag(pod) ?? '');
}
