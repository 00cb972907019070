import {
  ClusterRoleBindings,
  Deployments,
  RoleBindings,
  Roles,
  type Desired,
  type KubeObject,
  type Live,
  type ResourceType,
} from 'pawl';
import { AGENT_KINDS, agentKey } from './agents.ts';
import { kubeconfigKeys } from './kubeconfigs.ts';
import { handoverRole, rbacIn } from './rbac.ts';
import { agentNamespace, CREATED_BY, isHosted, type Agent, type Klusterlet } from './resource.ts';

export function asLive(type: ResourceType, objects: KubeObject[]): Live[] {
  return objects.map((object) => ({ type, object }));
}

/** Bindings that old releases of upstream made. They stay while the Klusterlet does, and go with it. */
export function retiredBindings({ metadata }: Klusterlet): Pick<Desired, 'type' | 'metadata'>[] {
  return ['execution', 'agent-addition'].map((suffix) => ({
    type: ClusterRoleBindings,
    metadata: { name: `open-cluster-management:${metadata.name}-work:${suffix}` },
  }));
}

/** Every object that this Klusterlet can own alone, with one agent or two, if its accounts are in `namespace`. */
export function possibleObjects(
  klusterlet: Klusterlet,
  namespace = agentNamespace(klusterlet),
): Pick<Desired, 'type' | 'metadata'>[] {
  const handover = { namespace, name: handoverRole(klusterlet) };
  return [
    ...AGENT_KINDS.map((kind) => ({ type: Deployments, metadata: agentKey(klusterlet, kind) })),
    ...rbacIn(namespace, { ...klusterlet, spec: {} }),
    ...[Roles, RoleBindings].map((type) => ({ type, metadata: handover })),
    ...retiredBindings(klusterlet),
    ...(isHosted(klusterlet) ? kubeconfigKeys(klusterlet, AGENT_KINDS) : []),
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
