/** The namespaces and pull secrets, which several Klusterlets may share. */
import {
  isSuspended,
  Namespaces,
  Secrets,
  toApply,
  toPrune,
  type Changes,
  type Desired,
  type KubeObject,
  type Live,
  type Secret,
} from 'pawl';
import { installedIn, phaseOf } from './phase.ts';
import {
  ADDON_NAMESPACE,
  AGENT_NAMESPACE_LABEL,
  agentNamespace,
  CREATED_BY,
  FINALIZER,
  PULL_SECRET,
  type Klusterlet,
} from './resource.ts';

/** A Klusterlet that has a claim on its namespaces. */
export interface Tenant {
  name: string;
  /** Where its agents should run, and where they still do. */
  namespaces: string[];
}

/** None for one that was refused before it installed anything, or is being deleted and not suspended. */
export function tenantOf(klusterlet: Klusterlet): Tenant | undefined {
  const { name, deletionTimestamp, finalizers } = klusterlet.metadata;
  if (deletionTimestamp && !isSuspended(klusterlet)) return undefined;
  if (phaseOf(klusterlet) === 'unsupported' && !finalizers?.includes(FINALIZER)) return undefined;
  return { name, namespaces: [agentNamespace(klusterlet), ...installedIn(klusterlet)] };
}

export function isUsedBy(namespace: string, tenant: Tenant): boolean {
  return namespace === ADDON_NAMESPACE || tenant.namespaces.includes(namespace);
}

export function namespacesOf(klusterlet: Klusterlet): string[] {
  return [...new Set([agentNamespace(klusterlet), ADDON_NAMESPACE])];
}

/** A label that names another user of the namespace stays, or the two would overwrite each other for ever. */
function labelFor(
  klusterlet: Klusterlet,
  namespace: string,
  current: string | undefined,
  tenants: Tenant[],
): string {
  return (
    tenants.find((tenant) => tenant.name === current && isUsedBy(namespace, tenant))?.name ??
    klusterlet.metadata.name
  );
}

export function desiredNamespaces(klusterlet: Klusterlet, live: KubeObject[], tenants: Tenant[]): Desired[] {
  return namespacesOf(klusterlet).map((name) => {
    const current = live.find(({ metadata }) => metadata.name === name)?.metadata.labels;
    const keys = name === agentNamespace(klusterlet) ? [CREATED_BY, AGENT_NAMESPACE_LABEL] : [CREATED_BY];
    const labels = Object.fromEntries(
      keys.map((key) => [key, labelFor(klusterlet, name, current?.[key], tenants)]),
    );
    const annotations = { 'workload.openshift.io/allowed': 'management' };
    return { type: Namespaces, metadata: { name, labels, annotations }, content: {} };
  });
}

/** `secrets` are all that have the pull secret's name. With no source, only copies that bear our label go. */
export function pullSecretChanges(
  klusterlet: Klusterlet,
  namespaces: string[],
  secrets: Secret[],
  sourceNamespace: string,
  tenants: Tenant[],
): Changes {
  const inNamespace = (namespace: string): Secret | undefined =>
    secrets.find(({ metadata }) => metadata.namespace === namespace);
  const targets = namespaces.filter((namespace) => namespace !== sourceNamespace);
  const copies = targets
    .flatMap((namespace) => inNamespace(namespace) ?? [])
    .map((object) => ({ type: Secrets, object }));
  const source = inNamespace(sourceNamespace);
  if (!source)
    return toPrune(
      [],
      copies.filter(({ object }) => object.metadata.labels?.[CREATED_BY]),
    );

  const desired = targets.map((namespace): Desired => {
    // Every Klusterlet serves the add-ons' namespaces, so the label of any stays.
    const current = inNamespace(namespace)?.metadata.labels?.[CREATED_BY];
    const owner = tenants.find(({ name }) => name === current)?.name ?? klusterlet.metadata.name;
    return {
      type: Secrets,
      metadata: { namespace, name: PULL_SECRET, labels: { [CREATED_BY]: owner } },
      content: { type: source.type, data: source.data },
      mustRecreate: (live) => (live as Secret).type !== source.type || (live as Secret).immutable === true,
    };
  });
  // An apply cannot remove a key that was applied as `stringData`, which nobody owns. The next round copies again.
  const hasMore = ({ object }: { object: Secret }): boolean =>
    Object.keys(object.data ?? {}).some((key) => source.data?.[key] === undefined);
  const { remove } = toPrune([], copies.filter(hasMore));
  const { apply } = toApply(desired, copies);
  return { apply: apply.filter(({ live }) => !remove.some(({ object }) => object === live)), remove };
}

/** The copies in `addons`, and those with this Klusterlet's label, that would no longer follow their source. */
export function strandedCopies(
  klusterlet: Klusterlet,
  addons: string[],
  secrets: Secret[],
  sourceNamespace: string,
): Live[] {
  return secrets
    .filter(({ metadata: { namespace = '', labels } }) => {
      const holder = labels?.[CREATED_BY];
      // Those in its own namespaces go or stay with the namespace.
      if (!holder || [sourceNamespace, ...namespacesOf(klusterlet)].includes(namespace)) return false;
      return holder === klusterlet.metadata.name || addons.includes(namespace);
    })
    .map((object) => ({ type: Secrets, object }));
}

/**
 * The namespaces that this Klusterlet has left, by moving or by being deleted, and that nobody else uses.
 * `labelled` are those with either of our labels: one that has neither was never ours to delete.
 */
export function abandonedNamespaces(
  klusterlet: Klusterlet,
  labelled: KubeObject[],
  everyone: Klusterlet[],
  protect: string,
): Live[] {
  const { name: owner, deletionTimestamp } = klusterlet.metadata;
  const tenants = [...everyone.filter(({ metadata }) => metadata.name !== owner), klusterlet].flatMap(
    (each) => tenantOf(each) ?? [],
  );
  const holderOf = ({ metadata }: KubeObject): string | undefined => metadata.labels?.[AGENT_NAMESPACE_LABEL];
  const present = labelled.filter(({ metadata }) => !metadata.deletionTimestamp && metadata.name !== protect);
  // A hosted agent's namespace is labelled here although its Klusterlet is in another cluster.
  const known = [owner, ...everyone.map(({ metadata }) => metadata.name)];
  const wasHome = (each: KubeObject): boolean =>
    installedIn(klusterlet).includes(each.metadata.name) ||
    (each.metadata.name === agentNamespace(klusterlet) && known.includes(holderOf(each) ?? owner));
  const left = present.filter(
    (each) =>
      each.metadata.name !== ADDON_NAMESPACE &&
      (holderOf(each) === owner || (deletionTimestamp && wasHome(each))),
  );
  const hostedElsewhere = present.some(
    (each) => !left.includes(each) && !known.includes(holderOf(each) ?? owner),
  );
  const addon = hostedElsewhere ? [] : present.filter(({ metadata }) => metadata.name === ADDON_NAMESPACE);
  return [...left, ...addon]
    .filter(({ metadata }) => !tenants.some((tenant) => isUsedBy(metadata.name, tenant)))
    .map((object) => ({ type: Namespaces, object }));
}
