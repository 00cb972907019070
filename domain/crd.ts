import { apiGroup, type ResourceType } from './kubernetes.ts';

export type Schema = Record<string, unknown>;

export interface Crd {
  apiVersion: string;
  kind: string;
  metadata: { name: string; annotations?: Record<string, string> };
  spec: object;
}

interface CrdParts {
  description: string;
  spec: Record<string, Schema>;
  status: Record<string, Schema>;
  /** What holds between fields, such as `required`, for the spec and for the object as a whole. */
  constraints?: { spec?: Schema; root?: Schema };
  /** JSON paths that a list's `fieldSelector` may name. */
  selectable?: string[];
  /** Shown by `kubectl get`, before the columns that every Pawl resource has. */
  columns: { name: string; type: string; jsonPath: string }[];
}

/** The schema of a whole resource, with `fields` such as `spec`. */
export function rootSchema(description: string, fields: Record<string, Schema>, rest: Schema = {}): Schema {
  const header = { apiVersion: { type: 'string' }, kind: { type: 'string' }, metadata: { type: 'object' } };
  return { type: 'object', description, properties: { ...header, ...fields }, ...rest };
}

const commonStatus = (settled: string): Record<string, Schema> => ({
  observedGeneration: {
    type: 'integer',
    format: 'int64',
    // The default keeps a resource that Pawl has not seen yet from looking healthy, and tells Pawl that
    // this CRD stores conditions.
    default: -1,
    description: 'The generation that the conditions describe.',
  },
  conditions: {
    type: 'array',
    description: `${settled}, and while it is False either Reconciling or Stalled.`,
    'x-kubernetes-list-type': 'map',
    'x-kubernetes-list-map-keys': ['type'],
    items: {
      type: 'object',
      required: ['type', 'status'],
      properties: {
        type: { type: 'string' },
        status: { type: 'string', enum: ['True', 'False', 'Unknown'] },
        reason: { type: 'string' },
        message: { type: 'string' },
        observedGeneration: { type: 'integer', format: 'int64' },
        lastTransitionTime: { type: 'string', format: 'date-time' },
      },
    },
  },
});

function commonColumns(settled: string): object[] {
  const condition = `.status.conditions[?(@.type=="${settled}")]`;
  return [
    { name: settled, type: 'string', jsonPath: `${condition}.status` },
    { name: 'Reason', type: 'string', jsonPath: `${condition}.reason` },
    { name: 'Age', type: 'date', jsonPath: '.metadata.creationTimestamp' },
    { name: 'Message', type: 'string', jsonPath: `${condition}.message`, priority: 1 },
  ];
}

export function crdName(type: ResourceType): string {
  return `${type.plural}.${apiGroup(type)}`;
}

/** A CRD of one version, for a kind that has no workflow and so no common status. */
export function crdOf(type: ResourceType, version: object): Crd {
  const { kind, plural, shortNames } = type;
  const [group = '', name] = type.apiVersion.split('/');
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: crdName(type) },
    spec: {
      group,
      scope: type.namespaced ? 'Namespaced' : 'Cluster',
      names: { kind, listKind: `${kind}List`, plural, singular: kind.toLowerCase(), shortNames },
      versions: [{ name, served: true, storage: true, ...version }],
    },
  };
}

/** A CRD with a controller's own fields, and the status and columns that all of Pawl's have. */
export function defineCrd(type: ResourceType, parts: CrdParts): Crd {
  const { description, spec, status, constraints, selectable, columns } = parts;
  const { settledCondition = 'Ready' } = type;
  const fields = {
    spec: { type: 'object', properties: spec, ...constraints?.spec },
    status: { type: 'object', default: {}, properties: { ...status, ...commonStatus(settledCondition) } },
  };
  return crdOf(type, {
    subresources: { status: {} },
    selectableFields: selectable?.map((jsonPath) => ({ jsonPath })),
    additionalPrinterColumns: [...columns, ...commonColumns(settledCondition)],
    schema: { openAPIV3Schema: rootSchema(description, fields, constraints?.root) },
  });
}

/** Annotates a CRD so that Helm and Argo CD never delete it, which would delete every resource of its kind. */
export function kept(crd: Crd): Crd {
  const annotations = {
    'helm.sh/resource-policy': 'keep',
    'argocd.argoproj.io/sync-options': 'Delete=false,Prune=false',
  };
  return { ...crd, metadata: { ...crd.metadata, annotations } };
}

/** A schemaless CRD, which stands in for another project's. */
export function standInCrd(type: ResourceType, { status = false } = {}): Crd {
  return crdOf(type, {
    subresources: status ? { status: {} } : undefined,
    schema: { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } },
  });
}

/** Several controllers may declare the same CRD. */
export function distinct(crds: Crd[]): Crd[] {
  return [...new Map(crds.map((crd) => [crd.metadata.name, crd])).values()];
}
