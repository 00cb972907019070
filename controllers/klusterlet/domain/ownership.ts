import {
  Deployments,
  RoleBindings,
  Roles,
  type Desired,
  type KubeObject,
  type Live,
  type ResourceType,
} from 'pawl';
import { AGENT_KINDS, agentKey } from './agents.ts';
import { desiredRbac, handoverRole } from './rbac.ts';
import { agentNamespace, CREATED_BY, type Agent, type Klusterlet } from './resource.ts';

export function asLive(type: ResourceType, objects: KubeObject[]): Live[] {
  return objects.map((object) => ({ type, object }));
}

/** Every object that this Klusterlet can own alone, in either mode, in its present namespace. */
export function possibleObjects(klusterlet: Klusterlet): Pick<Desired, 'type' | 'metadata'>[] {
  const namespace = agentNamespace(klusterlet);
  const handover = { namespace, name: handoverRole(klusterlet) };
  return [
    ...AGENT_KINDS.map((kind) => ({ type: Deployments, metadata: agentKey(klusterlet, kind) })),
    ...desiredRbac({ ...klusterlet, spec: { namespace } }),
    ...[Roles, RoleBindings].map((type) => ({ type, metadata: handover })),
  ];
}

/**
 * The objects that this Klusterlet may delete. Each must have a name that the Klusterlet uses, because anyone can copy
 * a label. Each must also lack another Klusterlet's label, because two Klusterlets can use the same name.
 */
export function ownedBy(klusterlet: Klusterlet, live: Live[]): Live[] {
  const { name: owner } = klusterlet.metadata;
  const names = new Set(
    possibleObjects(klusterlet).map(({ type, metadata }) => `${type.kind} ${metadata.name}`),
  );
  return live.filter(
    ({ type, object: { metadata } }) =>
      names.has(`${type.kind} ${metadata.name}`) && (metadata.labels?.[CREATED_BY] ?? owner) === owner,
  );
}

export function agentsAmong(klusterlet: Klusterlet, deployments: Live[]): Agent[] {
  return ownedBy(klusterlet, deployments).map(({ object }) => object as Agent);
}
