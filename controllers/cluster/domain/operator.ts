/** What Pawl needs to know of a version of TiDB Operator. */
import { fieldOf, type Desired, type KubeObject, type ResourceType } from 'pawl';
import type { Blueprint } from './blueprint.ts';
import type { LiveDatabase, Size } from './holds.ts';
import type { BrObject } from './kinds.ts';
import type { Component } from './schema.ts';

export const DATABASE = 'db';

/** The operator's objects, in the order of `Operator.objects`. */
export type OperatorObjects = (KubeObject | undefined)[];

interface Named {
  type: ResourceType;
  name: string;
}

export interface Operator {
  name: string;
  /** The first is the root: deleting it has the operator remove the rest in a safe order. */
  objects: [Named, ...Named[]];
  pdService: string;
  /** The operator looks for TiDB's certificate under exactly this name. */
  tlsSecret: string;
  /** It restarts a pod that cannot start when the pod's template changes. */
  restartsBrokenPods: boolean;
  backups: ResourceType<BrObject>;
  restores: ResourceType<BrObject>;
  /** Under it, the operator stops a deleted log backup, or deletes a backup's files. */
  backupFinalizer: string;
  /** The CRD field that names a VolumeAttributesClass. Older CRDs lack it. `*` stands for a list's item. */
  attributesField: { type: ResourceType; path: string[] };
  /** The labels of a component's pods, or of all the database's. */
  podLabels(component?: Component): Record<string, string>;
  /** The labels by which it finds a claim that it did not make. */
  claimLabels(component: Component): Record<string, string>;
  /** The objects that give replicas their earlier names, if the operator would choose names at random. */
  successors?: (blueprint: Blueprint, replicas: { component: 'pd' | 'tikv'; pod: string }[]) => Desired[];
  /** The fields of the root object that stop every pod, if PD must be stopped before that object is deleted. */
  suspension?: { spec: object };
  read(objects: OperatorObjects): LiveDatabase;
  render(blueprint: Blueprint, size: Size, live: LiveDatabase): Desired[];
  /** The annotations that make the operator apply a correction to a PD that has never started. */
  forcing?(objects: OperatorObjects): Record<string, string> | undefined;
  /** `settled` means that the operator has had time to notice our last change. */
  whyUnready(objects: OperatorObjects, size: Size, settled: boolean): string | undefined;
}

/** If the ready and the updated replicas add up to more than the total, some replica is both. */
export function anUpdatedOneIsReady(replicas: number, ready = 0, updated = 0): boolean {
  return ready > 0 && updated > 0 && ready + updated > replicas;
}

interface FieldSchema {
  properties?: Partial<Record<string, FieldSchema>>;
  items?: FieldSchema;
  'x-kubernetes-preserve-unknown-fields'?: boolean;
}

/** Whether a CRD would keep the field at `path`. */
export function storesField(crd: KubeObject, { apiVersion }: ResourceType, path: string[]): boolean {
  const { versions } = fieldOf(crd, 'spec') as {
    versions: { name: string; schema?: { openAPIV3Schema: FieldSchema } }[];
  };
  let schema = versions.find(({ name }) => apiVersion.endsWith(`/${name}`))?.schema?.openAPIV3Schema;
  for (const field of path) {
    if (schema?.['x-kubernetes-preserve-unknown-fields']) return true;
    schema = field === '*' ? schema?.items : schema?.properties?.[field];
  }
  return schema !== undefined;
}
