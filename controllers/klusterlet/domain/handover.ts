/** Decides how to change the namespace or mode of agents that have joined a hub, without losing their credentials. */
import { keyText, Secrets, type Changes, type Secret } from 'pawl';
import { agentKey, agentKeys } from './agents.ts';
import { holdsCredentials, whyAnothers } from './credentials.ts';
import { bootstrapSecrets } from './features.ts';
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

export function carriedNames({ spec }: Klusterlet): string[] {
  return [...new Set([HUB_SECRET, BOOTSTRAP_SECRET, PULL_SECRET, ...bootstrapSecrets(spec)])];
}

/** The Klusterlet's own agents that its spec no longer asks for. */
export function predecessorsOf(klusterlet: Klusterlet, owned: Agent[]): Agent[] {
  const wanted = agentKeys(klusterlet).map(keyText);
  return owned.filter(({ metadata }) => !metadata.deletionTimestamp && !wanted.includes(keyText(metadata)));
}

/**
 * Copies each Secret that the new namespace lacks from the old namespace that has the newest. `secrets` come from the
 * new and the old namespaces. A pull secret with the owner label is skipped, because Pawl copies that from its source.
 */
export function carriedSecrets(klusterlet: Klusterlet, secrets: Secret[]): Changes {
  const namespace = agentNamespace(klusterlet);
  const apply = carriedNames(klusterlet).flatMap((name) => {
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

/** Whether an old namespace holds hub credentials. */
export function leavesCredentials(klusterlet: Klusterlet, secrets: Secret[]): boolean {
  return secrets.some(
    (each) =>
      each.metadata.name === HUB_SECRET &&
      each.metadata.namespace !== agentNamespace(klusterlet) &&
      holdsCredentials(each),
  );
}

/** Whether a Singleton is replacing a registration agent, and the hub Secret is still the registration agent's. */
export function awaitsApproval(
  klusterlet: Klusterlet,
  predecessors: Agent[],
  secret: Secret | undefined,
): boolean {
  const { name } = agentKey(klusterlet, 'registration');
  return (
    isSingleton(klusterlet) &&
    predecessors.some(({ metadata }) => metadata.name === name) &&
    holdsCredentials(secret) &&
    whyAnothers(klusterlet, secret) !== undefined
  );
}
