/** What each version of TiDB Operator does with claims and volumes as a component grows and shrinks. */
import { randomUUID } from 'node:crypto';
import { isDeleting } from 'pawl';
import { DataClaims, DEFER_DELETING, replicaOf, STORE_ID, type DataClaim } from '../domain/claims.ts';
import type { Component } from '../domain/schema.ts';
import { provision } from './infrastructure.ts';
import type { Simulation } from './simulation.ts';

/** What an operator has been asked to run of one component. */
export interface Wanted {
  operator: 'v1' | 'v2';
  owner: string;
  namespace: string;
  component: Component;
  version: string;
  replicas: number;
  config: string;
  size?: string;
  storageClassName?: string;
  volumeAttributesClassName?: string;
}

export interface Member {
  pod: string;
  /** As PD knows it. */
  name: string;
  id: string;
}

let lastId = 0;

/** Operator v2 names its replicas at random. Here the name begins with the index, so that they keep their order. */
function stemOf({ operator, component }: Wanted, index: number): string {
  return operator === 'v1'
    ? `${component}-db-${component}-${index}`
    : `data-${component}-${component}-${String(index).padStart(3, '0')}`;
}

async function create(simulation: Simulation, wanted: Wanted, index: number): Promise<Member> {
  const { operator, owner, namespace, component, storageClassName, size } = wanted;
  const name = stemOf(wanted, index) + (operator === 'v1' ? '' : randomUUID().slice(0, 3));
  const id = String(++lastId);
  const labels = {
    'app.kubernetes.io/instance': 'db',
    'app.kubernetes.io/component': component,
    ...(operator === 'v2' && { 'pingcap.com/cluster': 'db', 'pingcap.com/component': component }),
    ...(component === 'tikv' && { [STORE_ID]: id }),
  };
  // Only operator v1 touches volumes. It labels them, and gives them the TidbCluster's `pvReclaimPolicy`.
  const volume = operator === 'v1' ? { labels, policy: 'Retain' } : {};
  await provision(simulation, owner, { namespace, name, labels }, storageClassName, { size, volume });
  return memberOf(name, id);
}

function memberOf(claimName: string, id = ''): Member {
  const { pod = '', nameInPd = '' } = replicaOf(claimName) ?? {};
  return { pod, name: nameInPd, id };
}

async function retire({ kube }: Simulation, { operator }: Wanted, { metadata }: DataClaim): Promise<void> {
  if (operator === 'v2') return kube.delete(DataClaims, metadata);
  if (metadata.annotations?.[DEFER_DELETING]) return;
  await kube.patch(DataClaims, metadata, {
    metadata: { annotations: { [DEFER_DELETING]: new Date().toISOString() } },
  });
}

/** Resolves with the replicas that are left. */
export async function keepClaims(simulation: Simulation, wanted: Wanted): Promise<Member[]> {
  const { namespace, component, replicas } = wanted;
  if (component === 'tidb') return [];
  const claims = (await simulation.kube.list(DataClaims, { namespace })).filter(
    ({ metadata }) => replicaOf(metadata.name)?.component === component,
  );
  const living = Array.from({ length: replicas }, (_, index) =>
    claims.find(
      ({ metadata: { name } }) =>
        (wanted.operator === 'v1' ? name : name.slice(0, -3)) === stemOf(wanted, index),
    ),
  );
  await Promise.all(
    claims.filter((each) => !living.includes(each)).map((each) => retire(simulation, wanted, each)),
  );
  return Promise.all(
    living.map(async (claim, index) => {
      if (!claim) return create(simulation, wanted, index);
      const { metadata } = claim;
      if (!metadata.annotations?.[DEFER_DELETING])
        return memberOf(metadata.name, metadata.labels?.[STORE_ID]);
      // A removed store can never join again, so its successor gets a new claim.
      if (!isDeleting(claim)) await simulation.kube.delete(DataClaims, metadata);
      if (await simulation.kube.get(DataClaims, metadata))
        throw new Error(`${metadata.name} has not gone yet`);
      return create(simulation, wanted, index);
    }),
  );
}
