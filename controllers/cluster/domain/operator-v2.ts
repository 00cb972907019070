/** TiDB Operator 2.0: a Cluster, and a group for each component. */
import { isTrue, ZONE_LABEL, type Desired } from 'pawl';
import type { Blueprint } from './blueprint.ts';
import type { Replica } from './claims.ts';
import { inNamespace, owned } from './compare.ts';
import { configForV2 } from './config.ts';
import { BOOTSTRAP_CONFIG, JWKS_SECRET } from './credentials.ts';
import { isOn } from './features.ts';
import { sizeOf, type LiveDatabase, type Size } from './holds.ts';
import { BR_V2, CoreClusters, GROUPS, INSTANCES, type Group } from './kinds.ts';
import { anUpdatedOneIsReady, DATABASE, type Operator, type OperatorObjects } from './operator.ts';
import { podSettings, type PodSettings } from './pods.ts';
import { placementOf } from './pools.ts';
import { COMPONENTS, perComponent, type Component } from './schema.ts';
import { attributesClassName, storageClassName } from './storage.ts';

function podLabels(component?: Component): Record<string, string> {
  return { 'pingcap.com/cluster': DATABASE, ...(component && { 'pingcap.com/component': component }) };
}

function groupOf(objects: OperatorObjects, component: Component): Group | undefined {
  return objects[1 + COMPONENTS.indexOf(component)] as Group | undefined;
}

function podOverlay(component: Component, pod: PodSettings): object {
  const spread = {
    topologyKey: ZONE_LABEL,
    maxSkew: 1,
    whenUnsatisfiable: 'DoNotSchedule',
    labelSelector: { matchLabels: podLabels(component) },
  };
  // The operator restarts no pod for a new annotation.
  const env = pod.certificate ? [{ name: 'PAWL_CERTIFICATE', value: pod.certificate }] : undefined;
  return {
    metadata: pod.annotations && { annotations: pod.annotations },
    spec: {
      priorityClassName: pod.priorityClassName,
      imagePullSecrets: pod.imagePullSecrets,
      serviceAccountName: pod.serviceAccount,
      terminationGracePeriodSeconds: pod.terminationGracePeriodSeconds,
      ...(pod.placement && { ...pod.placement, topologySpreadConstraints: [spread] }),
      ...(pod.affinity && { affinity: pod.affinity }),
      // An overlay's containers are merged with the operator's by name.
      containers: [{ name: component, volumeMounts: pod.mounts, env }, ...pod.sidecars],
      volumes: pod.volumes,
    },
  };
}

function templateSpec(
  blueprint: Blueprint,
  component: Component,
  size: Size,
  attributesClass?: string,
): object {
  const { spec } = blueprint.cluster;
  const { storage } = spec[component];
  const pod = podSettings(blueprint, component, podLabels(component));
  const volume = storage && {
    name: 'data',
    mounts: [{ type: 'data' }],
    storage: storage.size,
    storageClassName: storageClassName(blueprint, component),
    volumeAttributesClassName: attributesClass,
  };
  const security = {
    authToken: component === 'tidb' && spec.tokenAuth ? { jwks: { name: JWKS_SECRET } } : undefined,
    tls: pod.certificate ? { mysql: { enabled: true } } : undefined,
  };
  return {
    version: size.version,
    image: pod.image,
    config: configForV2(blueprint, component, pod.config),
    resources: pod.resources,
    volumes: volume && [volume],
    security: security.authToken || security.tls ? security : undefined,
    overlay: { pod: podOverlay(component, pod) },
  };
}

function claimLabels(component: Component): Record<string, string> {
  return {
    ...podLabels(component),
    'pingcap.com/group': component,
    'pingcap.com/managed-by': 'tidb-operator',
  };
}

function gatesOf({ cluster }: Blueprint, classes: (string | undefined)[]): string[] {
  const gates = {
    // This gate must be on from the start, or no other gate could be changed later.
    FeatureModification: true,
    VolumeAttributesClass: isOn(cluster, 'volume-attributes-class') || classes.some(Boolean),
    DisablePDDefaultReadinessProbe: isOn(cluster, 'disable-v2-pd-readiness-probe'),
  };
  return Object.entries(gates).flatMap(([name, on]) => (on ? name : []));
}

/** A group takes over the instances that have its labels, and updates them under their own names. */
function successors(blueprint: Blueprint, replicas: Pick<Replica, 'component' | 'pod'>[]): Desired[] {
  const { cluster, names } = blueprint;
  const size = sizeOf(cluster.spec);
  return replicas.map(({ component, pod }) => {
    // Without it, a PD waits for a running PD to join. With its data, it ignores the members that this gives it.
    const founder = { 'pd.core.pingcap.com/initial-cluster-num': String(size.replicas.pd) };
    const metadata = {
      ...inNamespace(names, pod.slice(component.length + 1)),
      labels: claimLabels(component),
      annotations: component === 'pd' ? founder : undefined,
    };
    const spec = {
      ...templateSpec(blueprint, component, size, attributesClassName(blueprint, component)),
      cluster: { name: DATABASE },
      subdomain: `${component}-${component}-peer`,
      features: gatesOf(blueprint, []),
    };
    return owned(names, INSTANCES[component], metadata, { spec });
  });
}

/** `status.version` is set only once every instance has been ready in that version. */
function servedVersion({ metadata, spec, status }: Group): string | undefined {
  if (!status || status.observedGeneration !== metadata.generation) return undefined;
  const { replicas = spec.replicas, readyReplicas, updatedReplicas } = status;
  return anUpdatedOneIsReady(replicas, readyReplicas, updatedReplicas)
    ? spec.template.spec.version
    : undefined;
}

export const operatorV2: Operator = {
  name: 'TiDB Operator v2',
  objects: [
    { type: CoreClusters, name: DATABASE },
    ...COMPONENTS.map((name) => ({ type: GROUPS[name], name })),
  ],
  pdService: 'pd-pd',
  tlsSecret: 'tidb-tidb-server-secret',
  restartsBrokenPods: true,
  ...BR_V2,
  backupFinalizer: 'pingcap.com/finalizer',
  attributesField: {
    type: GROUPS.tikv,
    path: ['spec', 'template', 'spec', 'volumes', '*', 'volumeAttributesClassName'],
  },
  podLabels,
  claimLabels,
  successors,
  // Otherwise it races to remove each member from PD, and a removed member can never start on its volume again.
  suspension: { spec: { suspendAction: { suspendCompute: true } } },

  read(objects) {
    const live: LiveDatabase = {};
    for (const component of COMPONENTS) {
      const group = groupOf(objects, component);
      if (!group) continue;
      const { spec, status } = group;
      live[component] = {
        version: spec.template.spec.version,
        replicas: spec.replicas,
        readyReplicas: status?.readyReplicas ?? 0,
        servedVersion: servedVersion(group),
        attributesClass: spec.template.spec.volumes?.[0]?.volumeAttributesClassName,
        placement: placementOf(spec.template.spec.overlay?.pod?.spec?.tolerations),
        replicasFixed: component === 'pd' && !spec.bootstrapped,
        recallsStores: true,
      };
    }
    return live;
  },

  render(blueprint, size, live) {
    const { names } = blueprint;
    // A volume that has named a class can never go back to naming none.
    const classes = perComponent(
      (each) => attributesClassName(blueprint, each) ?? live[each]?.attributesClass,
    );
    const featureGates = gatesOf(blueprint, Object.values(classes)).map((name) => ({ name }));
    const root = { bootstrapSQL: { name: BOOTSTRAP_CONFIG }, featureGates };
    return [
      owned(names, CoreClusters, inNamespace(names, DATABASE), { spec: root }),
      ...COMPONENTS.map((component) => {
        const labels = { ...podLabels(component), 'pingcap.com/group': component };
        const template = { spec: templateSpec(blueprint, component, size, classes[component]) };
        const spec = { cluster: { name: DATABASE }, replicas: size.replicas[component], template };
        return owned(names, GROUPS[component], { ...inNamespace(names, component), labels }, { spec });
      }),
    ];
  },

  whyUnready(objects, { version, replicas }) {
    for (const component of COMPONENTS) {
      const { metadata, status } = groupOf(objects, component) ?? {};
      const wanted = replicas[component];
      if (!status || status.observedGeneration !== metadata?.generation)
        return `the operator has not seen the last change to ${component} yet`;
      const { readyReplicas = 0, updatedReplicas = 0, conditions } = status;
      if (readyReplicas !== wanted) return `${component} has ${readyReplicas} of ${wanted} ready replicas`;
      if (updatedReplicas !== wanted)
        return `${component} has ${updatedReplicas} of ${wanted} updated replicas`;
      if (status.version !== version) return `${component} does not run ${version} yet`;
      const unmet = ['Ready', 'Synced'].find((type) => !isTrue(conditions, type));
      if (unmet) return `${component} is not ${unmet}`;
    }
    return undefined;
  },
};
