/**
 * Stands in for both versions of TiDB Operator. It starts no pods: it makes the volumes and PD's Service, reports
 * the status, and has the real operators' habits that Pawl must live with.
 */
import { setTimeout as sleep } from 'node:timers/promises';
import { parse, stringify } from 'smol-toml';
import { covers } from '../../domain/cluster/compare.ts';
import {
  CoreClusters,
  GROUPS,
  Services,
  TidbClusters,
  type Group,
  type TidbCluster,
} from '../../domain/cluster/kinds.ts';
import { COMPONENTS, perComponent, type Component } from '../../domain/cluster/resource.ts';
import { Claims, isDeleting, resourceType, type KubeObject } from '../../domain/kubernetes.ts';
import { createIfAbsent, provision } from './infrastructure.ts';
import type { Simulation } from './simulation.ts';

const FINALIZER = 'core.pingcap.com/finalizer';
const Endpoints = resourceType('v1', 'Endpoints', 'endpoints');

/** What runs in a namespace, for PD to tell. */
export type Running = Map<string, { owner: string } & Partial<Record<Component, number>>>;

interface Wanted {
  replicas: number;
  storageClassName?: string;
}

class Operator {
  readonly running: Running = new Map();

  constructor(private readonly simulation: Simulation) {}

  /** Like the real one, it writes the status into the object itself, and TiDB's configuration in its own words. */
  async v1(cluster: TidbCluster, owner: string): Promise<void> {
    const { metadata, spec } = cluster as TidbCluster & {
      spec: Record<Component, { baseImage: string; config: string }>;
    };
    const status = {
      conditions: [{ type: 'Ready', status: 'True' }],
      ...perComponent((component) => {
        const { baseImage, replicas } = spec[component];
        return {
          phase: 'Normal',
          image: `${baseImage}:${spec.version}`,
          statefulSet: { replicas, readyReplicas: replicas },
        };
      }),
    };
    const config = parse(spec.tidb.config, { integersAsBigInt: true }) as { log?: { file?: object } };
    config.log = { ...config.log, file: { 'max-backups': 3n, ...config.log?.file } };
    const tidb = { config: stringify(config, { numbersAsFloat: true }) };
    if (covers(cluster.status, status) && tidb.config === spec.tidb.config) return;

    await this.#pause(owner);
    await Promise.all(
      COMPONENTS.map((component) => this.#run(cluster, owner, component, spec[component], 'db-pd')),
    );
    const { resourceVersion } = metadata;
    await this.simulation.kube.patch(TidbClusters, metadata, {
      metadata: { resourceVersion },
      spec: { tidb },
      status,
    });
  }

  /** Deleting the root deletes the groups, and their claims with them. */
  async v2(root: KubeObject): Promise<void> {
    const { kube } = this.simulation;
    const { namespace, finalizers } = root.metadata;
    if (!isDeleting(root)) {
      if (!finalizers)
        await kube.patch(CoreClusters, root.metadata, { metadata: { finalizers: [FINALIZER] } });
      return;
    }
    for (const type of [...Object.values(GROUPS), Claims]) {
      const found = await kube.list<KubeObject>(type, { namespace });
      await Promise.all(found.map(({ metadata }) => kube.delete(type, metadata)));
    }
    await kube.patch(CoreClusters, root.metadata, { metadata: { finalizers: null } });
  }

  async group(component: Component, group: Group, owner: string): Promise<void> {
    const { kube } = this.simulation;
    const { metadata, spec } = group;
    if (group.status?.observedGeneration === metadata.generation) return;
    await this.#pause(owner);
    const { replicas, template } = spec;
    await this.#run(group, owner, component, { replicas, ...template.spec.volumes?.[0] }, 'pd-pd');

    const own = { features: ['FeatureModification'], ...(component === 'pd' && { bootstrapped: true }) };
    const { resourceVersion } = metadata;
    const seen = await kube.patch(GROUPS[component], metadata, { metadata: { resourceVersion }, spec: own });
    const condition = { status: 'True', message: '', lastTransitionTime: metadata.creationTimestamp };
    await kube.patchStatus(GROUPS[component], seen, {
      ...{
        replicas,
        currentReplicas: replicas,
        readyReplicas: replicas,
        updatedReplicas: replicas,
        selector: '',
      },
      observedGeneration: seen.metadata.generation,
      version: template.spec.version,
      conditions: ['Ready', 'Synced'].map((type) => ({ type, reason: type, ...condition })),
    });
  }

  #pause(owner: string): Promise<void> {
    const { signal } = this.simulation;
    return sleep(Number(this.simulation.script(owner, 'operatorMs')) || 0, undefined, { signal });
  }

  async #run(
    { metadata }: KubeObject,
    owner: string,
    component: Component,
    wanted: Wanted,
    pdService: string,
  ): Promise<void> {
    const { simulation, running } = this;
    const { namespace = '' } = metadata;
    const had = running.get(namespace)?.[component] ?? 0;
    if (component === 'pd' && had === 0) {
      const key = { namespace, name: pdService };
      await createIfAbsent(simulation, Services, {
        metadata: key,
        spec: { ports: [{ name: 'client', port: 2379 }] },
      });
      await createIfAbsent(simulation, Endpoints, { metadata: key });
    }
    const claims = Array.from(
      { length: component === 'tidb' ? 0 : wanted.replicas },
      (_, index) => `${component}-${index}`,
    );
    await Promise.all(
      claims
        .slice(had)
        .map((name) => provision(simulation, owner, { namespace, name }, wanted.storageClassName)),
    );
    running.set(namespace, { ...running.get(namespace), owner, [component]: wanted.replicas });
  }
}

export function simulateOperator(simulation: Simulation): Running {
  const operator = new Operator(simulation);
  const forget = ({ metadata: { namespace = '' } }: KubeObject): boolean =>
    operator.running.delete(namespace);
  simulation.control(TidbClusters, async (object, owner, deleted) =>
    deleted ? forget(object) : operator.v1(object, owner),
  );
  simulation.control(CoreClusters, async (object, _, deleted) =>
    deleted ? forget(object) : operator.v2(object),
  );
  for (const component of COMPONENTS) {
    simulation.control(
      GROUPS[component],
      async (group, owner, deleted) => deleted || operator.group(component, group, owner),
    );
  }
  return operator.running;
}
