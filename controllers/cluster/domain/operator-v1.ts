/** TiDB Operator 1.6: one TidbCluster. */
import { isTrue, ZONE_LABEL } from 'pawl';
import type { Blueprint } from './blueprint.ts';
import { inNamespace, owned } from './compare.ts';
import { configForV1 } from './config.ts';
import { BOOTSTRAP_CONFIG } from './credentials.ts';
import type { LiveDatabase, Size } from './holds.ts';
import { BR_V1, TidbClusters, type TidbCluster } from './kinds.ts';
import { anUpdatedOneIsReady, DATABASE, type Operator } from './operator.ts';
import { podSettings } from './pods.ts';
import { placementOf } from './pools.ts';
import { COMPONENTS, GROUP, perComponent, type Component } from './schema.ts';
import { attributesClassName, storageClassName } from './storage.ts';
import { versionIn } from './versions.ts';

/** The operator pauses DDL while it upgrades TiDB. It removes this annotation once TiDB has resumed DDL. */
const DDL_PAUSED = 'tidb.pingcap.com/smooth-upgrade-ddl-paused';

function podLabels(component?: Component): Record<string, string> {
  return {
    'app.kubernetes.io/instance': DATABASE,
    ...(component && { 'app.kubernetes.io/component': component }),
  };
}

function componentSpec(blueprint: Blueprint, component: Component, size: Size, live: LiveDatabase): object {
  const { spec } = blueprint.cluster;
  const { storage } = spec[component];
  const pod = podSettings(blueprint, component, podLabels(component));
  return {
    baseImage: pod.image,
    replicas: size.replicas[component],
    // Failover adds pods beyond the replica count, for which the pools have no nodes.
    maxFailoverCount: 0,
    config: configForV1(blueprint, component, pod.config),
    requests: { ...pod.resources, storage: storage?.size },
    limits: pod.resources,
    priorityClassName: pod.priorityClassName,
    terminationGracePeriodSeconds: pod.terminationGracePeriodSeconds,
    annotations: pod.certificate
      ? { ...pod.annotations, [`${GROUP}/certificate`]: pod.certificate }
      : pod.annotations,
    imagePullSecrets: pod.imagePullSecrets,
    serviceAccount: pod.serviceAccount,
    ...(pod.placement && { ...pod.placement, topologySpreadConstraints: [{ topologyKey: ZONE_LABEL }] }),
    ...(pod.affinity && { affinity: pod.affinity }),
    ...(storage && {
      storageClassName: storageClassName(blueprint, component),
      volumeAttributesClassName:
        attributesClassName(blueprint, component) ?? live[component]?.attributesClass,
    }),
    ...(component === 'tidb' && {
      bootstrapSQLConfigMapName: BOOTSTRAP_CONFIG,
      tokenBasedAuthEnabled: spec.tokenAuth,
      tlsClient: pod.certificate ? { enabled: true } : undefined,
      // Sent even when empty: the operator rewrites these lists, and leaving one out would then not remove it.
      additionalVolumes: pod.volumes,
      additionalVolumeMounts: pod.mounts,
      additionalContainers: pod.sidecars,
    }),
  };
}

function annotationsOf(
  { certificate, moving }: Blueprint,
  { replicas }: Size,
): Record<string, string> | undefined {
  const wanted = {
    // Otherwise PD's pods would restart, and then wait for a client certificate for their dashboard.
    'tidb.tidb.pingcap.com/skip-tls-when-connect-tidb': certificate,
    // Otherwise the operator looks only at the pods that it has restarted. A single PD could never pass its check.
    'tidb.pingcap.com/tikv-check-all-stores-up-before-upgrade': moving,
    'tidb.pingcap.com/pd-check-quorum-before-upgrade': moving && replicas.pd > 1,
  };
  const names = Object.entries(wanted).flatMap(([name, on]) => (on ? name : []));
  return names.length > 0 ? Object.fromEntries(names.map((name) => [name, 'true'])) : undefined;
}

/** `image` is that of the StatefulSet's template, whether or not any pod has it yet. */
function servedVersion({ spec, status }: TidbCluster, component: Component): string | undefined {
  const { phase, image, statefulSet = {} } = status?.[component] ?? {};
  const { replicas = spec[component].replicas, readyReplicas, updatedReplicas } = statefulSet;
  const complete = phase === 'Normal' && readyReplicas === replicas;
  return complete || anUpdatedOneIsReady(replicas, readyReplicas, updatedReplicas)
    ? versionIn(image)
    : undefined;
}

export const operatorV1: Operator = {
  name: 'TiDB Operator v1',
  objects: [{ type: TidbClusters, name: DATABASE }],
  pdService: `${DATABASE}-pd`,
  tlsSecret: `${DATABASE}-tidb-server-secret`,
  restartsBrokenPods: false,
  ...BR_V1,
  backupFinalizer: 'tidb.pingcap.com/backup-protection',
  attributesField: { type: TidbClusters, path: ['spec', 'tikv', 'volumeAttributesClassName'] },
  podLabels,
  claimLabels: (component) => ({
    ...podLabels(component),
    'app.kubernetes.io/name': 'tidb-cluster',
    'app.kubernetes.io/managed-by': 'tidb-operator',
  }),

  read([object]) {
    if (!object) return {};
    const { spec, status } = object as TidbCluster;
    return perComponent((component) => ({
      version: spec.version,
      replicas: spec[component].replicas,
      readyReplicas: status?.[component]?.statefulSet?.readyReplicas ?? 0,
      unremoved: Math.max(0, (status?.[component]?.statefulSet?.replicas ?? 0) - spec[component].replicas),
      servedVersion: servedVersion(object as TidbCluster, component),
      attributesClass: spec[component].volumeAttributesClassName,
      placement: placementOf(spec[component].tolerations),
      restarting: status?.[component]?.phase === 'Upgrade',
    }));
  },

  render(blueprint, size, live) {
    const spec = {
      version: size.version,
      pvReclaimPolicy: 'Retain',
      configUpdateStrategy: 'RollingUpdate',
      ...perComponent((component) => componentSpec(blueprint, component, size, live)),
    };
    const metadata = {
      ...inNamespace(blueprint.names, DATABASE),
      annotations: annotationsOf(blueprint, size),
    };
    return [owned(blueprint.names, TidbClusters, metadata, { spec })];
  },

  // The operator changes PD's pods only while PD answers. `clusterID` is set once PD has answered for the first time.
  forcing([object]) {
    if (!object) return undefined;
    const { spec, status } = object as TidbCluster;
    const ready = status?.pd?.statefulSet?.readyReplicas ?? 0;
    const neverUp = !status?.clusterID && ready * 2 <= spec.pd.replicas;
    return neverUp ? { 'tidb.pingcap.com/force-upgrade': 'true' } : undefined;
  },

  whyUnready([object], { version, replicas }, settled) {
    const { metadata, status } = object as TidbCluster;
    for (const component of COMPONENTS) {
      const { phase, image, statefulSet } = status?.[component] ?? {};
      const ready = statefulSet?.readyReplicas ?? 0;
      if (ready !== replicas[component])
        return `${component} has ${ready} of ${replicas[component]} ready replicas`;
      if (!image?.endsWith(`:${version}`)) return `${component} does not run ${version} yet`;
      if (phase !== 'Normal') return `${component} is in phase ${phase ?? 'none'}`;
    }
    if (!isTrue(status?.conditions, 'Ready')) return 'the TidbCluster is not Ready';
    if (metadata.annotations?.[DDL_PAUSED] === 'true')
      return 'the operator has not resumed schema changes after the upgrade yet';
    // This operator has no observedGeneration, so a status from before our change looks like one from after.
    return settled ? undefined : 'the operator may not have seen the last change yet';
  },
};
