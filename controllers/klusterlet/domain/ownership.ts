import { Deployments, RoleBindings, Roles, type Desired, type Live } from 'pawl';
import { AGENT_KINDS, agentName } from './agents.ts';
import { desiredRbac, handoverRole } from './rbac.ts';
import { agentNamespace, CREATED_BY, type Klusterlet } from './resource.ts';

/** Every object that this Klusterlet has to itself in either mode, in its present namespace. */
export function possibleObjects(klusterlet: Klusterlet): Pick<Desired, 'type' | 'metadata'>[] {
  const namespace = agentNamespace(klusterlet);
  return [
    ...AGENT_KINDS.map((kind) => ({
      type: Deployments,
      metadata: { namespace, name: agentName(klusterlet, kind) },
    })),
    ...desiredRbac({ ...klusterlet, spec: { namespace } }),
    ...[Roles, RoleBindings].map((type) => ({
      type,
      metadata: { namespace, name: handoverRole(klusterlet) },
    })),
  ];
}

/**
 * What may be deleted. A label can be copied onto anything, so the name must be one of ours too; and a name can
 * coincide, so the label must not be another Klusterlet's.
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
