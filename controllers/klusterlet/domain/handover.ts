/** Replacing agents that have joined a hub, on a change of namespace or mode, without losing their credentials. */
import { Secrets, type Changes, type Secret } from 'pawl';
import { agentKeys, agentName } from './agents.ts';
import { holdsCredentials, whyAnothers } from './credentials.ts';
import {
  agentNamespace,
  BOOTSTRAP_SECRET,
  CREATED_BY,
  HUB_SECRET,
  isSingleton,
  PULL_SECRET,
  type Agent,
  type Klusterlet,
} from './resource.ts';

export const CARRIED_SECRETS = [HUB_SECRET, BOOTSTRAP_SECRET, PULL_SECRET];

/** Those of a Klusterlet's own agents that its spec no longer asks for. */
export function predecessorsOf(klusterlet: Klusterlet, owned: Agent[]): Agent[] {
  const wanted = agentKeys(klusterlet);
  return owned.filter(
    ({ metadata }) =>
      !metadata.deletionTimestamp &&
      !wanted.some(({ namespace, name }) => namespace === metadata.namespace && name === metadata.name),
  );
}

/**
 * Copies into the agents' namespace the newest of each Secret that it lacks. `secrets` are those of that namespace
 * and of the ones being left. A pull secret with our label is left to follow its source.
 */
export function carriedSecrets(klusterlet: Klusterlet, secrets: Secret[]): Changes {
  const namespace = agentNamespace(klusterlet);
  const apply = CARRIED_SECRETS.flatMap((name) => {
    const named = secrets.filter(({ metadata }) => metadata.name === name);
    const live = named.find(({ metadata }) => metadata.namespace === namespace);
    if (name === HUB_SECRET ? holdsCredentials(live) : live) return [];
    const [source] = named
      .filter((each) => (name === PULL_SECRET ? !each.metadata.labels?.[CREATED_BY] : holdsCredentials(each)))
      .sort((a, b) => b.metadata.creationTimestamp.localeCompare(a.metadata.creationTimestamp));
    if (!source) return [];
    const content = { type: (live ?? source).type, data: source.data };
    return { desired: { type: Secrets, metadata: { namespace, name }, content, onlyAsRead: true }, live };
  });
  return { apply, remove: [] };
}

/** Whether a namespace that is being left has hub credentials. */
export function leavesCredentials(klusterlet: Klusterlet, secrets: Secret[]): boolean {
  return secrets.some(
    (each) =>
      each.metadata.name === HUB_SECRET &&
      each.metadata.namespace !== agentNamespace(klusterlet) &&
      holdsCredentials(each),
  );
}

/** Whether the hub Secret is still that of the registration agent, which a Singleton is to replace. */
export function awaitsApproval(
  klusterlet: Klusterlet,
  predecessors: Agent[],
  secret: Secret | undefined,
): boolean {
  const name = agentName(klusterlet, 'registration');
  return (
    isSingleton(klusterlet) &&
    predecessors.some(({ metadata }) => metadata.name === name) &&
    holdsCredentials(secret) &&
    whyAnothers(klusterlet, secret) !== undefined
  );
}
