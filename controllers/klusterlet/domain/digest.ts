/** Decides which watch events make a Klusterlet look again. */
import { isDeepStrictEqual } from 'node:util';
import { Deployments, fieldOf, objectName, shortHash, type Deployment, type KubeObject } from 'pawl';
import { agentKeys } from './agents.ts';
import { desiredRbac } from './rbac.ts';
import type { Klusterlet } from './resource.ts';
import { hasStalled } from './status.ts';

export interface Digest {
  /** A fingerprint of each object that is this Klusterlet's alone. */
  objects: Record<string, string>;
  /** Those of them that its spec does not ask for, as a write that lands late can leave. */
  unwanted: string[];
  /** Whatever else a pass reads. */
  surroundings: unknown;
}

/** Changes with what a pass compares or reports, and with nothing else, such as a rollout's progress. */
export function fingerprint(object: KubeObject): string {
  const { uid, generation, labels, deletionTimestamp } = object.metadata;
  const aggregation = fieldOf(object, 'aggregationRule');
  const content = ['roleRef', 'subjects', 'imagePullSecrets'].map((name) => fieldOf(object, name));
  const available = (object as Partial<Deployment>).status?.availableReplicas;
  return shortHash(
    JSON.stringify([
      uid,
      generation,
      labels,
      deletionTimestamp,
      aggregation ?? fieldOf(object, 'rules'),
      content,
      available,
      hasStalled(object as Deployment),
    ]),
  );
}

export function wantedNames(klusterlet: Klusterlet): string[] {
  return [
    ...desiredRbac(klusterlet).map(({ type, metadata }) => objectName(type, metadata)),
    ...agentKeys(klusterlet).map((key) => objectName(Deployments, key)),
  ];
}

/** A new object that is wanted is our own write. Had it replaced a deleted one, that deletion was signalled. */
export function isExpected(before: Digest, after: Digest): boolean {
  const kept = Object.entries(before.objects).every(([name, print]) => after.objects[name] === print);
  const strayed = after.unwanted.some((name) => !before.unwanted.includes(name));
  return kept && !strayed && isDeepStrictEqual(before.surroundings, after.surroundings);
}
