/** What a hosted Klusterlet keeps in its managed cluster, which other Klusterlets may also manage. */
import { isDeleting, Namespaces, type Desired, type KubeObject, type Live } from 'pawl';
import { labelsOf } from './labels.ts';
import { asLive } from './ownership.ts';
import {
  ADDON_NAMESPACE,
  AGENT_NAMESPACE_LABEL,
  CREATED_BY,
  managedNamespace,
  wantsAddonNamespace,
  type Klusterlet,
} from './resource.ts';
import { namespaceWith } from './shared.ts';

/** The managed cluster's namespaces and service accounts that have any Klusterlet's label. */
export interface Occupancy {
  namespaces: KubeObject[];
  accounts: KubeObject[];
}

/** The other Klusterlets may be stored in any cluster, so they are known only by their service accounts. */
function neighbours(
  { metadata: { name } }: Klusterlet,
  { accounts }: Occupancy,
  namespace: string,
): string[] {
  return accounts
    .filter(({ metadata }) => namespace === ADDON_NAMESPACE || metadata.namespace === namespace)
    .flatMap(({ metadata }) => metadata.labels?.[CREATED_BY] ?? [])
    .filter((owner) => owner !== name);
}

/** A namespace that a neighbour has labelled is left to that neighbour, with the pull secret in it. */
export function managedNamespaces(klusterlet: Klusterlet, occupancy: Occupancy): Desired[] {
  const home = managedNamespace(klusterlet);
  const isNeighbours = (name: string): boolean => {
    const labels = occupancy.namespaces.find(({ metadata }) => metadata.name === name)?.metadata.labels;
    return neighbours(klusterlet, occupancy, name).includes(labels?.[CREATED_BY] ?? '');
  };
  return [...new Set([home, ...(wantsAddonNamespace(klusterlet) ? [ADDON_NAMESPACE] : [])])]
    .filter((name) => !isNeighbours(name))
    .map((name) =>
      namespaceWith(name, labelsOf(klusterlet), name === home ? klusterlet.metadata.name : undefined),
    );
}

/** The namespaces that this Klusterlet has left, by moving or by being deleted, and that no neighbour uses. */
export function leftNamespaces(
  klusterlet: Klusterlet,
  occupancy: Occupancy,
  operatorNamespace: string,
): Live[] {
  const { name: owner, deletionTimestamp } = klusterlet.metadata;
  const present = occupancy.namespaces.filter((each) => !isDeleting(each));
  const holderOf = ({ metadata }: KubeObject): string | undefined => metadata.labels?.[AGENT_NAMESPACE_LABEL];
  const isLast = present.every((each) => (holderOf(each) ?? owner) === owner);
  const isLeft = (each: KubeObject): boolean =>
    each.metadata.name === ADDON_NAMESPACE
      ? Boolean(deletionTimestamp) && wantsAddonNamespace(klusterlet) && isLast
      : holderOf(each) === owner &&
        (Boolean(deletionTimestamp) || each.metadata.name !== managedNamespace(klusterlet));
  const isFree = ({ metadata: { name } }: KubeObject): boolean =>
    name !== operatorNamespace && neighbours(klusterlet, occupancy, name).length === 0;
  return asLive(Namespaces, present.filter(isLeft).filter(isFree));
}
