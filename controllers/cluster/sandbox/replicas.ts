/** What becomes of a component's replicas under either operator. */
import { parse } from 'smol-toml';
import { Claims, hasCode, parseQuantity, resourceType, Services } from 'pawl';
import { DataClaims } from '../domain/claims.ts';
import { isInUse } from '../domain/growth.ts';
import type { PerComponent } from '../domain/schema.ts';
import { keepClaims, type Member, type Wanted } from './claims.ts';
import { keepDeadInstance } from './dead-stores.ts';
import { createIfAbsent } from './infrastructure.ts';
import { firstConfig, type PdConfig } from './pd-config.ts';
import type { Simulation } from './simulation.ts';

const Endpoints = resourceType('v1', 'Endpoints', 'endpoints');

export interface Progress {
  members: Member[];
  /** The version in the operator's template. */
  asked: string;
  /** The last version that started. */
  started?: string;
  ready: number;
  updated: number;
  complete: boolean;
}

type Database = { owner: string; config?: PdConfig; removed?: string[] } & Partial<PerComponent<Progress>>;

/** What runs in each namespace. The simulated PD reports it. */
export type Databases = Map<string, Database>;

/**
 * The API server refuses a larger request unless the class can expand, and both operators only log that. A claim
 * with no class stands for one of a default class that can.
 */
async function modifyClaims({ kube }: Simulation, wanted: Wanted): Promise<void> {
  const { namespace, component, size: storage, volumeAttributesClassName: attributes } = wanted;
  const labelSelector = `app.kubernetes.io/component=${component}`;
  const claims = await kube.list(DataClaims, { namespace, labelSelector });
  for (const { metadata, spec, status } of claims.filter(isInUse)) {
    const report = (fields: object): Promise<unknown> =>
      kube.patch(Claims, metadata, { status: fields }, 'status');
    if (attributes && status?.currentVolumeAttributesClassName !== attributes)
      await report({ currentVolumeAttributesClassName: attributes });
    if ((parseQuantity(status?.capacity?.storage) ?? 0n) >= (parseQuantity(storage) ?? 0n)) continue;
    try {
      if (spec.storageClassName)
        await kube.patch(Claims, metadata, { spec: { resources: { requests: { storage } } } });
      await report({ capacity: { storage } });
    } catch (error) {
      if (!hasCode(error, 403)) throw error;
    }
  }
}

async function createPdService(simulation: Simulation, { operator, namespace }: Wanted): Promise<void> {
  const metadata = { namespace, name: operator === 'v1' ? 'db-pd' : 'pd-pd' };
  await createIfAbsent(simulation, Services, { metadata, spec: { ports: [{ name: 'client', port: 2379 }] } });
  await createIfAbsent(simulation, Endpoints, { metadata });
}

/** A version with no image takes down the first PD that gets it, and goes no further. At creation nothing starts. */
function countsOf(
  simulation: Simulation,
  wanted: Wanted,
  before?: string,
): Omit<Progress, 'members' | 'asked'> {
  const { owner, component, version, replicas } = wanted;
  if (version !== simulation.script(owner, 'missingVersion')) {
    const limit = component === 'tidb' ? simulation.script(owner, 'tidbReady') : undefined;
    const ready = Math.min(replicas, Number(limit ?? replicas));
    return { started: version, ready, updated: replicas, complete: ready === replicas };
  }
  if (!before) return { ready: 0, updated: replicas, complete: false };
  const updated = component === 'pd' ? 1 : 0;
  return { started: before, ready: replicas - updated, updated, complete: false };
}

export async function run(simulation: Simulation, databases: Databases, wanted: Wanted): Promise<Progress> {
  const { owner, namespace, component, version } = wanted;
  const database = databases.get(namespace) ?? { owner };
  databases.set(namespace, database);
  if (component === 'pd' && !database.pd) await createPdService(simulation, wanted);
  const members = await keepClaims(simulation, wanted);
  await keepDeadInstance(simulation, wanted, members);
  if (component !== 'tidb') await modifyClaims(simulation, wanted);
  const progress = { ...countsOf(simulation, wanted, database[component]?.started), members, asked: version };
  // A later file changes none of what PD has stored.
  if (component === 'pd' && progress.started) database.config ??= firstConfig(parse(wanted.config));
  return (database[component] = progress);
}
