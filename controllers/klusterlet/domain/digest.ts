/** Decides which watch events start a pass. */
import { isDeepStrictEqual } from 'node:util';
import { Deployments, fieldOf, objectName, shortHash, type Deployment, type KubeObject } from 'pawl';
import { agentKeys } from './agents.ts';
import { ROLE_ANNOTATION } from './drivers.ts';
import { desiredRbac } from './rbac.ts';
import type { Klusterlet } from './resource.ts';
import { hasStalled } from './status.ts';

export interface Digest {
  /** What an install makes: a fingerprint of each object that it owns alone, and its finalizer, release and namespace. */
  made: Record<string, unknown>;
  /** The names of the objects that the spec does not ask for. A delayed write can bring such an object back. */
  unwanted: string[];
  /** Everything else that a pass reads. */
  surroundings: unknown;
}

/** A hash of the fields that a pass compares or reports. It ignores the rest, such as a rollout's progress. */
export function fingerprint(object: KubeObject): string {
  const { uid, generation, labels, annotations, deletionTimestamp } = object.metadata;
  // Kubernetes fills in the rules of an aggregated role.
  const rules = fieldOf(object, 'aggregationRule') ?? fieldOf(object, 'rules');
  const content = ['roleRef', 'subjects', 'imagePullSecrets'].map((name) => fieldOf(object, name));
  content.push(annotations?.[ROLE_ANNOTATION]);
  const deployment = object as Deployment;
  const health = [deployment.status?.availableReplicas, hasStalled(deployment)];
  return shortHash(JSON.stringify([uid, generation, labels, deletionTimestamp, rules, content, ...health]));
}

export function wantedNames(klusterlet: Klusterlet): string[] {
  return [
    ...desiredRbac(klusterlet).map(({ type, metadata }) => objectName(type, metadata)),
    ...agentKeys(klusterlet).map((key) => objectName(Deployments, key)),
  ];
}

/**
 * Whether the only change is that wanted objects have appeared. Those are Pawl's own writes, and need no pass. If such an
 * object replaces a deleted object, the deletion has already started a pass.
 */
export function isExpected(before: Digest, after: Digest): boolean {
  const kept = Object.entries(before.made).every(
    ([name, was]) => was === undefined || isDeepStrictEqual(after.made[name], was),
  );
  const strayed = after.unwanted.some((name) => !before.unwanted.includes(name));
  return kept && !strayed && isDeepStrictEqual(before.surroundings, after.surroundings);
}
