/** The namespaces, pull secrets and TLS profiles, which several Klusterlets may share. */
import {
  ConfigMaps,
  fieldOf,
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
import { asLive } from './ownership.ts';
import { installedIn, phaseOf } from './phase.ts';
import {
  ADDON_NAMESPACE,
  AGENT_NAMESPACE_LABEL,
  agentNamespace,
  CREATED_BY,
  FINALIZER,
  PULL_SECRET,
  TLS_PROFILE,
  type Klusterlet,
} from './resource.ts';

/** A Klusterlet that needs its namespaces to stay. */
export interface Tenant {
  name: string;
  /** Where its agents should run, and where they still run. */
  namespaces: string[];
}

/** A Klusterlet is no tenant if Pawl refused it before installing anything, or if it is being deleted and not suspended. */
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

export function desiredNamespaces(klusterlet: Klusterlet, live: KubeObject[], tenants: Tenant[]): Desired[] {
  return namespacesOf(klusterlet).map((name) => {
    const current = live.find(({ metadata }) => metadata.name === name)?.metadata.labels;
    // A label that names another tenant of the namespace is kept, or two Klusterlets would overwrite it for ever.
    const ownerIn = (label: string): string =>
      tenants.find((tenant) => tenant.name === current?.[label] && isUsedBy(name, tenant))?.name ??
      klusterlet.metadata.name;
    const keys = name === agentNamespace(klusterlet) ? [CREATED_BY, AGENT_NAMESPACE_LABEL] : [CREATED_BY];
    const labels = Object.fromEntries(keys.map((key) => [key, ownerIn(key)]));
    const annotations = { 'workload.openshift.io/allowed': 'management' };
    return { type: Namespaces, metadata: { name, labels, annotations }, content: {} };
  });
}

/** Every Klusterlet copies into the add-ons' namespaces, so a label that names any tenant is kept. */
function copyLabels(
  klusterlet: Klusterlet,
  copy: KubeObject | undefined,
  tenants: Tenant[],
): Record<string, string> {
  const current = copy?.metadata.labels?.[CREATED_BY];
  return { [CREATED_BY]: tenants.find(({ name }) => name === current)?.name ?? klusterlet.metadata.name };
}

/** `secrets` are all the Secrets with the pull secret's name. With no source, only the copies with the owner label are deleted. */
export function pullSecretChanges(
  klusterlet: Klusterlet,
  namespaces: string[],
  secrets: Secret[],
  sourceNamespace: string,
  tenants: Tenant[],
): Changes {
  const inNamespace = (namespace: string): Secret | undefined =>
    secrets.find(({ metadata }) => metadata.namespace === namespace);
  const destinations = namespaces.filter((namespace) => namespace !== sourceNamespace);
  const copies = destinations.flatMap((namespace) => inNamespace(namespace) ?? []);
  const source = inNamespace(sourceNamespace);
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
  const { apply } = toApply(desired, asLive(Secrets, copies));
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
  return toApply(desired, asLive(ConfigMaps, copies));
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
  const tenants = [...everyone.filter(({ metadata }) => metadata.name !== owner), klusterlet].flatMap(
    (each) => tenantOf(each) ?? [],
  );
  const holderOf = ({ metadata }: KubeObject): string | undefined => metadata.labels?.[AGENT_NAMESPACE_LABEL];
  const present = labelled.filter(
    ({ metadata }) => !metadata.deletionTimestamp && metadata.name !== operatorNamespace,
  );
  // A label can name an unknown Klusterlet: a hosted Klusterlet is stored in another cluster, and labels a namespace here.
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
