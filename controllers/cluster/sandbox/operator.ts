/**
 * Stands in for both versions of TiDB Operator. It starts no pods. It makes the volumes and PD's Service, reports the
 * status, and copies those quirks of the real operators that affect Pawl.
 */
import { setTimeout as sleep } from 'node:timers/promises';
import { parse, stringify } from 'smol-toml';
import { Claims, isDeleting, type KubeObject } from 'pawl';
import { CoreClusters, GROUPS, TidbClusters, type Group, type TidbCluster } from '../domain/kinds.ts';
import { COMPONENTS, type Component } from '../domain/schema.ts';
import { run, type Databases, type Progress } from './replicas.ts';
import type { Simulation } from './simulation.ts';

const FINALIZER = 'core.pingcap.com/finalizer';
const FORCE_UPGRADE = 'tidb.pingcap.com/force-upgrade';
/** Operator v1 cannot decode a TidbCluster whose TOML has one. */
const DOTTED_KEY = /^[\w-]+\.[\w.-]+ *=/m;

interface Disk {
  storageClassName?: string;
  volumeAttributesClassName?: string;
}

type WholeTidbCluster = TidbCluster & {
  spec: Record<Component, Disk & { baseImage: string; config: string; requests: { storage?: string } }>;
};

type WholeGroup = Group & {
  spec: { template: { spec: { config: string; volumes?: (Disk & { storage?: string })[] } } };
};

function statusOf(condition: boolean): string {
  return condition ? 'True' : 'False';
}

class Operator {
  readonly databases: Databases = new Map();

  constructor(private readonly simulation: Simulation) {}

  /** Like the real operator, it has no status subresource, and it rewrites TiDB's configuration. */
  async v1(cluster: WholeTidbCluster, owner: string): Promise<void> {
    if (COMPONENTS.some((component) => DOTTED_KEY.test(cluster.spec[component].config))) return;
    if (!(await this.#takeUp(cluster, owner))) return;
    const wakes = this.simulation.wakes(owner);
    const { metadata, spec } = cluster;
    const { namespace = '', annotations, resourceVersion } = metadata;
    // It changes the pods of several PDs only while PD answers, unless it is told to force the change.
    const pd = this.databases.get(namespace)?.pd;
    const wedged = pd?.ready === 0 && spec.pd.replicas > 1 && annotations?.[FORCE_UPGRADE] !== 'true';
    const version = wedged ? pd.asked : spec.version;

    const status: Record<string, unknown> = {};
    const all: Progress[] = [];
    for (const component of COMPONENTS) {
      const { baseImage, replicas, requests, ...rest } = spec[component];
      const wanted = { ...rest, operator: 'v1', owner, namespace, component, version, replicas } as const;
      const progress = await run(this.simulation, this.databases, { ...wanted, size: requests.storage });
      const { ready, updated, started } = progress;
      all.push(progress);
      // Only PD's StatefulSet gets a version before PD runs it.
      const tag = component === 'pd' && ready > 0 ? version : started;
      status[component] = {
        phase: component === 'pd' && started && started !== version ? 'Upgrade' : 'Normal',
        image: tag && `${baseImage}:${tag}`,
        statefulSet: {
          replicas,
          readyReplicas: ready,
          updatedReplicas: component === 'pd' ? updated : replicas,
        },
      };
    }
    status.clusterID = all[0]?.started && '7000000000000000001';
    status.conditions = [{ type: 'Ready', status: statusOf(all.every(({ complete }) => complete)) }];

    const config = parse(spec.tidb.config, { integersAsBigInt: true }) as { log?: { file?: object } };
    config.log = { ...config.log, file: { 'max-backups': 3n, ...config.log?.file } };
    const tidb = { config: stringify(config, { numbersAsFloat: true }) };
    const patch = { metadata: { resourceVersion }, spec: { tidb }, status };
    this.#finish(await this.simulation.kube.patch(TidbClusters, metadata, patch), wakes);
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

  async group(component: Component, group: WholeGroup, owner: string): Promise<void> {
    if (!(await this.#takeUp(group, owner))) return;
    const { kube } = this.simulation;
    const wakes = this.simulation.wakes(owner);
    const { namespace = '', resourceVersion, creationTimestamp } = group.metadata;
    const { replicas, template } = group.spec;
    const { version, config, volumes } = template.spec;
    const disk: (Disk & { storage?: string }) | undefined = volumes?.[0];
    const wanted = { operator: 'v2', owner, namespace, component, version, replicas, config } as const;
    const progress = await run(this.simulation, this.databases, { ...disk, ...wanted, size: disk?.storage });
    const { ready, started, complete } = progress;

    const own = {
      features: ['FeatureModification'],
      ...(component === 'pd' && started && { bootstrapped: true }),
    };
    const patched = await kube.patch(GROUPS[component], group.metadata, {
      metadata: { resourceVersion },
      spec: own,
    });
    const condition = { status: statusOf(complete), message: '', lastTransitionTime: creationTimestamp };
    await kube.patchStatus(GROUPS[component], patched, {
      replicas,
      currentReplicas: replicas,
      readyReplicas: ready,
      // An instance counts as updated only once it has been ready with the change.
      updatedReplicas: started === version ? replicas : 0,
      selector: '',
      observedGeneration: patched.metadata.generation,
      version: started,
      conditions: ['Ready', 'Synced'].map((type) => ({ type, reason: type, ...condition })),
    });
    this.#finish(patched, wakes);
  }

  /** Resolves with false if the object is handled already, and otherwise with true after the scripted delay. */
  async #takeUp({ metadata: { uid, generation = 0 } }: KubeObject, owner: string): Promise<boolean> {
    if (this.simulation.handled.get(uid) === `${generation} ${this.simulation.wakes(owner)}`) return false;
    const { signal } = this.simulation;
    return sleep(Number(this.simulation.script(owner, 'operatorMs')) || 0, true, { signal });
  }

  #finish({ metadata: { uid, generation = 0 } }: KubeObject, wakes: number): void {
    this.simulation.handled.set(uid, `${generation} ${wakes}`);
  }
}

export function simulateOperator(simulation: Simulation): Databases {
  const operator = new Operator(simulation);
  const forget = ({ metadata: { namespace = '' } }: KubeObject): boolean =>
    operator.databases.delete(namespace);
  simulation.control(TidbClusters, async (object, owner, deleted) =>
    deleted ? forget(object) : operator.v1(object as WholeTidbCluster, owner),
  );
  simulation.control(CoreClusters, async (object, _, deleted) =>
    deleted ? forget(object) : operator.v2(object),
  );
  for (const component of COMPONENTS) {
    simulation.control(
      GROUPS[component],
      async (group, owner, deleted) => deleted || operator.group(component, group as WholeGroup, owner),
    );
  }
  return operator.databases;
}
