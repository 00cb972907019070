/** Kubernetes objects as they are on the wire, with only the fields that Pawl reads. */

import type { Definition } from './definition.ts';

export type Labels = Record<string, string>;

/** Identifies an object of some kind. A cluster-scoped object has no namespace. */
export interface Key {
  namespace?: string;
  name: string;
}

interface Metadata extends Key {
  uid: string;
  resourceVersion: string;
  generation?: number;
  creationTimestamp: string;
  deletionTimestamp?: string;
  labels?: Labels;
  annotations?: Record<string, string>;
  managedFields?: { manager?: string; operation?: string; time?: string; fieldsV1?: object }[];
  finalizers?: string[];
  ownerReferences?: OwnerReference[];
}

interface OwnerReference {
  apiVersion?: string;
  kind: string;
  name: string;
  uid: string;
  controller?: boolean;
}

/** What every Kubernetes object has. */
export interface KubeObject {
  metadata: Metadata;
}

export interface Condition {
  type: string;
  status: 'True' | 'False' | 'Unknown';
  reason?: string;
  message?: string;
  lastTransitionTime?: string;
  observedGeneration?: number;
}

/** Where a kind is served. `T` ties requests for it to the shape of its objects. */
export interface ResourceType<T extends KubeObject = KubeObject> {
  apiVersion: string;
  kind: string;
  plural: string;
  namespaced: boolean;
  /** Its objects hold 64-bit integers. Those past 2^53 are read as bigints, and written back exactly. */
  lossless?: boolean;
  shortNames?: string[];
  /** Its resources have workflows but no objects. A singleton has just one. */
  virtual?: 'named' | 'singleton';
  /** Names the condition that is True while a resource is Settled, for a kind where Ready means something else. */
  settledCondition?: string;
  /** The reason of every Event about a Stuck resource. By default the reason is the outcome's `cause`. */
  stuckEvent?: string;
  /** Set by `defineResource`. */
  definition?: Definition;
  /** Never set: it only carries `T`. */
  shape?: T;
}

export interface LabelSelector {
  matchLabels?: Labels;
  matchExpressions?: {
    key: string;
    operator: 'In' | 'NotIn' | 'Exists' | 'DoesNotExist';
    values?: string[];
  }[];
}

export interface Pod extends KubeObject {
  spec: { nodeName?: string; containers: { name: string; image: string }[] };
  status?: { phase?: string; conditions?: Condition[] };
}

export interface StatefulSet extends KubeObject {
  spec: {
    replicas: number;
    selector: LabelSelector;
    ordinals?: { start?: number };
    minReadySeconds?: number;
    podManagementPolicy?: string;
    updateStrategy: { type: string };
  };
  status?: {
    observedGeneration?: number;
    replicas?: number;
    readyReplicas?: number;
    currentRevision?: string;
    updateRevision?: string;
  };
}

export interface Deployment extends KubeObject {
  spec: { replicas: number; selector: LabelSelector };
  status?: { availableReplicas?: number };
}

export interface Service extends KubeObject {
  spec: { type?: string; clusterIP?: string; ports?: { name?: string; port: number }[] };
  status?: { loadBalancer?: { ingress?: { hostname?: string; ip?: string }[] } };
}

export interface Secret extends KubeObject {
  type: string;
  immutable?: boolean;
  data?: Record<string, string>;
}

export interface Volume extends KubeObject {
  spec: { persistentVolumeReclaimPolicy?: string; claimRef?: { namespace?: string; name?: string } };
}

/**
 * A kind that someone else defines. `T` lists the fields that you read.
 *
 * @example
 * type Ingress = KubeObject & { spec: { ingressClassName?: string } };
 * const Ingresses = resourceType<Ingress>('networking.k8s.io/v1', 'Ingress', 'ingresses');
 */
export function resourceType<T extends KubeObject>(
  apiVersion: string,
  kind: string,
  plural: string,
  scope: 'Namespaced' | 'Cluster' = 'Namespaced',
): ResourceType<T> {
  return { apiVersion, kind, plural, namespaced: scope === 'Namespaced' };
}

/** The key of a singleton's one resource. */
export const SINGLETON: Key = { name: '' };

/** A kind that the API server knows nothing of. Its reconciler says which resources exist. */
export function virtualKind(
  kind: string,
  { singleton = false, aliases }: { singleton?: boolean; aliases?: string[] } = {},
): ResourceType {
  const plural = `${kind.toLowerCase()}s`;
  const virtual = singleton ? 'singleton' : 'named';
  return { apiVersion: '', kind, plural, namespaced: false, shortNames: aliases, virtual };
}

export const Pods = resourceType<Pod>('v1', 'Pod', 'pods');
export const StatefulSets = resourceType<StatefulSet>('apps/v1', 'StatefulSet', 'statefulsets');
export const Deployments = resourceType<Deployment>('apps/v1', 'Deployment', 'deployments');
export const Secrets = resourceType<Secret>('v1', 'Secret', 'secrets');
export const Services = resourceType<Service>('v1', 'Service', 'services');
export const ConfigMaps = resourceType<KubeObject & { data?: Record<string, string> }>(
  'v1',
  'ConfigMap',
  'configmaps',
);
export const Claims = resourceType('v1', 'PersistentVolumeClaim', 'persistentvolumeclaims');
export const Volumes = resourceType<Volume>('v1', 'PersistentVolume', 'persistentvolumes', 'Cluster');
export const ServiceAccounts = resourceType('v1', 'ServiceAccount', 'serviceaccounts');
export const Events = resourceType('v1', 'Event', 'events');
export const Nodes = resourceType('v1', 'Node', 'nodes', 'Cluster');
export const Namespaces = resourceType('v1', 'Namespace', 'namespaces', 'Cluster');
export const Crds = resourceType<KubeObject & { status?: { conditions?: Condition[] | null } }>(
  'apiextensions.k8s.io/v1',
  'CustomResourceDefinition',
  'customresourcedefinitions',
  'Cluster',
);

export const RBAC_GROUP = 'rbac.authorization.k8s.io';
const RBAC = `${RBAC_GROUP}/v1`;
export const Roles = resourceType(RBAC, 'Role', 'roles');
export const RoleBindings = resourceType(RBAC, 'RoleBinding', 'rolebindings');
export const ClusterRoles = resourceType(RBAC, 'ClusterRole', 'clusterroles', 'Cluster');
export const ClusterRoleBindings = resourceType(RBAC, 'ClusterRoleBinding', 'clusterrolebindings', 'Cluster');

/** Something that RBAC allows or refuses. */
export interface Action {
  verb: string;
  type: ResourceType;
  subresource?: string;
  namespace?: string;
  name?: string;
}

/** "patch statefulsets.apps/status". */
export function actionText({ verb, type, subresource }: Action): string {
  const resource = [type.plural, apiGroup(type)].filter(Boolean).join('.');
  return `${verb} ${resource}${subresource ? `/${subresource}` : ''}`;
}

/** The name under which workers write. */
export const FIELD_MANAGER = 'pawl';

export const ZONE_LABEL = 'topology.kubernetes.io/zone';

/** `namespace/name`, or the name alone for a cluster-scoped object. */
export function keyText({ namespace, name }: Key): string {
  return namespace ? `${namespace}/${name}` : name;
}

/** Empty for the core group. */
export function apiGroup({ apiVersion }: ResourceType): string {
  return apiVersion.slice(0, Math.max(0, apiVersion.indexOf('/')));
}

/** Reads own properties only, since a label may be called `constructor`. */
export function labelOf(labels: Labels, key: string): string | undefined {
  return Object.hasOwn(labels, key) ? labels[key] : undefined;
}

export function isDeleting({ metadata }: KubeObject): boolean {
  return metadata.deletionTimestamp !== undefined;
}

export function hasFinalizer({ metadata }: KubeObject, finalizer: string): boolean {
  return metadata.finalizers?.includes(finalizer) ?? false;
}

/** The reference to the owner that manages an object, if one does. */
export function controllerOf({ metadata }: KubeObject): OwnerReference | undefined {
  return metadata.ownerReferences?.find(({ controller }) => controller);
}

/** Whether a pod has ended for good. */
export function isFinished({ status }: { status?: { phase?: string } }): boolean {
  return status?.phase === 'Succeeded' || status?.phase === 'Failed';
}

/** Whether the condition of this type is present and True. */
export function isTrue(conditions: Condition[] | null | undefined, type: string): boolean {
  return conditions?.some((each) => each.type === type && each.status === 'True') ?? false;
}

/** Whether a pod is running and has the condition Ready. */
export function isReady({ status }: Pod): boolean {
  return status?.phase === 'Running' && isTrue(status.conditions, 'Ready');
}

/**
 * One value of a Secret, decoded from base64. Pawl masks a Secret's values in the messages of the step that read it.
 *
 * @example
 * const login = await step.kube.get(Secrets, { namespace: 'db', name: 'login' });
 * const password = login && secretText(login, 'password');
 */
export function secretText({ data }: Secret, key: string): string | undefined {
  return data?.[key] && Buffer.from(data[key], 'base64').toString();
}

/** A selector in the form that `labelSelector=` takes. */
export function selectorText({ matchLabels = {}, matchExpressions = [] }: LabelSelector): string {
  const labels = Object.entries(matchLabels).map(([key, value]) => `${key}=${value}`);
  const expressions = matchExpressions.map(({ key, operator, values = [] }) => {
    if (operator === 'Exists') return key;
    if (operator === 'DoesNotExist') return `!${key}`;
    return `${key} ${operator.toLowerCase()} (${values.join(',')})`;
  });
  return [...labels, ...expressions].join(',');
}
