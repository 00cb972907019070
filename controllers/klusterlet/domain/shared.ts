/** The namespaces, pull secrets and TLS profiles, which several Klusterlets may share. */
import {
  ConfigMaps,
  fieldOf,
  isSuspended,
  Namespaces,
  Secrets,
  toPrune,
  type Changes,
  type Desired,
  type KubeObject,
  type Live,
  type Secret,
} from 'pawl';
import { labelsOf, toSync } from './labels.ts';
import { asLive } from './ownership.ts';
import { phaseOf } from './phase.ts';
import {
  ADDON_NAMESPACE,
  AGENT_NAMESPACE_LABEL,
  agentNamespace,
  CREATED_BY,
  FINALIZER,
  installedIn,
  isHosted,
  PULL_SECRET,
  TLS_PROFILE,
  wantsAddonNamespace,
  type Klusterlet,
} from './resource.ts';

export const NOTHING: Changes = { apply: [], remove: [] };

/** A Klusterlet that needs its namespaces to stay. */
export interface Tenant {
  name: string;
  /** The namespaces that it asks for in this cluster, and those where its agents still run. */
  namespaces: string[];
  /** A shared object has the labels of the one tenant that its owner label names. */
  labels: Record<string, string>;
}

/** A Klusterlet is no tenant if Pawl refused it before installing anything, or if it is being deleted and not suspended. */
export function tenantOf(klusterlet: Klusterlet): Tenant | undefined {
  const { name, deletionTimestamp, finalizers } = klusterlet.metadata;
  if (deletionTimestamp && !isSuspended(klusterlet)) return undefined;
  if (phaseOf(klusterlet) === 'unsupported' && !finalizers?.includes(FINALIZER)) return undefined;
  return {
    name,
    namespaces: [...namespacesOf(klusterlet), ...installedIn(klusterlet)],
    labels: labelsOf(klusterlet),
  };
}

export function isUsedBy(namespace: string, tenant: Tenant): boolean {
  return tenant.namespaces.includes(namespace);
}

/** The namespaces that a Klusterlet asks for in this cluster. */
export function namespacesOf(klusterlet: Klusterlet): string[] {
  const addons = wantsAddonNamespace(klusterlet) && !isHosted(klusterlet) ? [ADDON_NAMESPACE] : [];
  return [...new Set([agentNamespace(klusterlet), ...addons])];
}

/** `manager` is the Klusterlet that manages the namespace's cluster through the accounts in that namespace. */
export function namespaceWith(name: string, owners: Record<string, string>, manager?: string): Desired {
  const labels = manager ? { ...owners, [AGENT_NAMESPACE_LABEL]: manager } : owners;
  const annotations = { 'workload.openshift.io/allowed': 'management' };
  return { type: Namespaces, metadata: { name, labels, annotations }, content: {} };
}

export function desiredNamespaces(klusterlet: Klusterlet, live: KubeObject[], tenants: Tenant[]): Desired[] {
  const own = { name: klusterlet.metadata.name, labels: labelsOf(klusterlet) };
  return namespacesOf(klusterlet).map((name) => {
    const current = live.find(({ metadata }) => metadata.name === name)?.metadata.labels;
    // A label that names another tenant of the namespace is kept, or two Klusterlets would overwrite it for ever.
    const ownerIn = (label: string): typeof own =>
      tenants.find((tenant) => tenant.name === current?.[label] && isUsedBy(name, tenant)) ?? own;
    const manages = name === agentNamespace(klusterlet) && !isHosted(klusterlet);
    return namespaceWith(
      name,
      ownerIn(CREATED_BY).labels,
      manages ? ownerIn(AGENT_NAMESPACE_LABEL).name : undefined,
    );
  });
}

/** Every Klusterlet copies into the add-ons' namespaces, so a label that names any tenant is kept. */
function copyLabels(
  klusterlet: Klusterlet,
  copy: KubeObject | undefined,
  tenants: Tenant[],
): Record<string, string> {
  const current = copy?.metadata.labels?.[CREATED_BY];
  return tenants.find(({ name }) => name === current)?.labels ?? labelsOf(klusterlet);
}

/** `secrets` are the Secrets with the pull secret's name in the destinations' cluster. With no source, only the copies with the owner label are deleted. */
export function pullSecretChanges(
  klusterlet: Klusterlet,
  destinations: string[],
  secrets: Secret[],
  source: Secret | undefined,
  tenants: Tenant[],
): Changes {
  const inNamespace = (namespace: string): Secret | undefined =>
    secrets.find(({ metadata }) => metadata.namespace === namespace);
  const copies = destinations.flatMap((namespace) => inNamespace(namespace) ?? []);
  const labelled = copies.filter(({ metadata }) => metadata.labels?.[CREATED_BY]);
  if (!source) return toPrune([], asLive(Secrets, labelled));

  const desired = destinations.map((namespace): Desired => {
    const labels = copyLabels(klusterlet, inNamespace(namespace), tenants);
    return {
      type: Secrets,
      metadata: { namespace, name: PULL_SECRET, labels },
      content: { type: source.type, data: source.data },
      mustRecreate: (live) => (live as Secret).type !== source.type || (live as Secret).immutable === true,
    };
  });
  // A copy with an extra key is deleted, and the next round copies it again. Server-side apply cannot remove a key
  // that was written as `stringData`, because no field manager owns that key.
  const hasExtraKey = ({ data = {} }: Secret): boolean =>
    Object.keys(data).some((key) => source.data?.[key] === undefined);
  const { remove } = toPrune([], asLive(Secrets, copies.filter(hasExtraKey)));
  const { apply } = toSync(desired, asLive(Secrets, copies));
  return { apply: apply.filter(({ live }) => !remove.some(({ object }) => object === live)), remove };
}

/** `profiles` are all the ConfigMaps with the TLS profile's name. With no source, only labelled copies are deleted. */
export function tlsProfileChanges(
  klusterlet: Klusterlet,
  namespaces: string[],
  profiles: KubeObject[],
  sourceNamespace: string,
  tenants: Tenant[],
): Changes {
  const inNamespace = (namespace: string): KubeObject | undefined =>
    profiles.find(({ metadata }) => metadata.namespace === namespace);
  const destinations = namespaces.filter((namespace) => namespace !== sourceNamespace);
  const copies = destinations.flatMap((namespace) => inNamespace(namespace) ?? []);
  const source = inNamespace(sourceNamespace);
  const labelled = copies.filter(({ metadata }) => metadata.labels?.[CREATED_BY]);
  if (!source) return toPrune([], asLive(ConfigMaps, labelled));

  const desired = destinations.map((namespace) => ({
    type: ConfigMaps,
    metadata: {
      namespace,
      name: TLS_PROFILE,
      labels: copyLabels(klusterlet, inNamespace(namespace), tenants),
    },
    content: { data: fieldOf(source, 'data') },
  }));
  return toSync(desired, asLive(ConfigMaps, copies));
}

/** The copies of the pull secret that nothing would update once this last Klusterlet has gone. */
export function strandedCopies(
  klusterlet: Klusterlet,
  addons: string[],
  secrets: Secret[],
  sourceNamespace: string,
): Live[] {
  const stranded = secrets.filter(({ metadata: { namespace = '', labels } }) => {
    const holder = labels?.[CREATED_BY];
    // A copy in one of the Klusterlet's own namespaces is deleted with that namespace, or stays with it.
    if (!holder || [sourceNamespace, ...namespacesOf(klusterlet)].includes(namespace)) return false;
    return holder === klusterlet.metadata.name || addons.includes(namespace);
  });
  return asLive(Secrets, stranded);
}

/** Whether the Klusterlet may have left a namespace. If not, `abandonedNamespaces` is empty for any other Klusterlets. */
export function mayHaveLeft(klusterlet: Klusterlet, labelled: KubeObject[]): boolean {
  const own = tenantOf(klusterlet);
  if (!own || klusterlet.metadata.deletionTimestamp) return true;
  return labelled.some(
    ({ metadata }) => metadata.labels?.[AGENT_NAMESPACE_LABEL] === own.name && !isUsedBy(metadata.name, own),
  );
}

/**
 * The namespaces that this Klusterlet has left, by moving or by being deleted, and that nobody else uses.
 * `labelled` are the namespaces with either of the two owner labels. Pawl never deletes any other namespace.
 */
export function abandonedNamespaces(
  klusterlet: Klusterlet,
  labelled: KubeObject[],
  everyone: Klusterlet[],
  operatorNamespace: string,
): Live[] {
  const { name: owner, deletionTimestamp } = klusterlet.metadata;
  // Hosted agents never move.
  if (isHosted(klusterlet) && !deletionTimestamp) return [];
  const tenants = [...everyone.filter(({ metadata }) => metadata.name !== owner), klusterlet].flatMap(
    (each) => tenantOf(each) ?? [],
  );
  const holderOf = ({ metadata }: KubeObject): string | undefined => metadata.labels?.[AGENT_NAMESPACE_LABEL];
  const present = labelled.filter(
    ({ metadata }) => !metadata.deletionTimestamp && metadata.name !== operatorNamespace,
  );
  // Any other name in a label is that of a hosted Klusterlet that manages this cluster, wherever it is stored.
  const known = [owner, ...everyone.filter((each) => !isHosted(each)).map(({ metadata }) => metadata.name)];
  const isOwn = ({ metadata }: KubeObject): boolean => metadata.labels?.[CREATED_BY] === owner;
  const wasHome = (each: KubeObject): boolean =>
    installedIn(klusterlet).includes(each.metadata.name) ||
    (each.metadata.name === owner && isOwn(each)) ||
    (each.metadata.name === agentNamespace(klusterlet) && known.includes(holderOf(each) ?? owner));
  const hosted = isHosted(klusterlet);
  const candidates = present.filter(
    (each) =>
      each.metadata.name !== ADDON_NAMESPACE &&
      (holderOf(each) === owner || (deletionTimestamp && wasHome(each))),
  );
  // Hosted agents have one namespace here. Any other belongs to a hosted namesake that manages this cluster.
  const left = candidates.filter(({ metadata }) => !hosted || metadata.name === owner);
  const hostedElsewhere =
    left.length < candidates.length ||
    present.some((each) => !left.includes(each) && !known.includes(holderOf(each) ?? owner));
  const addon = present
    .filter(({ metadata }) => metadata.name === ADDON_NAMESPACE)
    .filter((each) => !hostedElsewhere && wantsAddonNamespace(klusterlet) && (!hosted || isOwn(each)));
  return [...left, ...addon]
    .filter(({ metadata }) => !tenants.some((tenant) => isUsedBy(metadata.name, tenant)))
    .map((object) => ({ type: Namespaces, object }));
}
