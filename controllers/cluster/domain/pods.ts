/** What a component's pods need, in terms that both operators share. */
import { posix } from 'node:path';
import { ZONE_LABEL } from 'pawl';
import type { Blueprint, Placement } from './blueprint.ts';
import { assertNoTlsFiles, configText, parseConfig } from './config.ts';
import { isOn } from './features.ts';
import { AUDIT_TAG, IMAGE_TAG, POOL } from './names.ts';
import { withLocationLabels } from './pd-settings.ts';
import { pullSecretsOf, tikvAccountName } from './pod-access.ts';
import { needsArmToleration, poolLabel, tolerationsOf } from './pools.ts';
import { Refusal } from './refusal.ts';
import type { Component } from './schema.ts';

const GRACEFUL_WAIT_SECONDS = 30;
const HOST_LABEL = 'kubernetes.io/hostname';

export interface PodSettings {
  image: string;
  config: string;
  resources: { cpu: string; memory: string };
  priorityClassName?: string;
  imagePullSecrets?: object[];
  serviceAccount?: string;
  /** A hash of the certificate. The pods restart when it changes. */
  certificate?: string;
  terminationGracePeriodSeconds?: number;
  /** Set if the pods have node pools of their own. */
  placement?: { nodeSelector: object; tolerations: object[]; affinity: object };
  /** Set if the pods have no node pools and should prefer different zones and nodes. */
  affinity?: object;
  annotations?: Record<string, string>;
  volumes: object[];
  mounts: object[];
  sidecars: object[];
}

function auditImage({ cluster, revision }: Blueprint): string | undefined {
  const tag = cluster.metadata.annotations?.[AUDIT_TAG];
  if (!tag || !revision.auditImage) return undefined;
  if (!IMAGE_TAG.test(tag)) throw new Refusal('Invalid', `The annotation ${AUDIT_TAG} must be an image tag`);
  return `${revision.auditImage}:${tag}`;
}

function tidbSettings(blueprint: Blueprint, config: Record<string, unknown>): Partial<PodSettings> {
  const { cluster, certificate } = blueprint;
  const { filename } = (config as { log?: { file?: { filename?: unknown } } }).log?.file ?? {};
  const logs = posix.resolve('/', posix.dirname(typeof filename === 'string' ? filename : ''));
  const image = auditImage(blueprint);
  if (certificate) assertNoTlsFiles(blueprint, config);
  const mounts = [
    isOn(cluster, 'expose-replayer-path') && { name: 'replayer', mountPath: posix.join(logs, 'replayer') },
    isOn(cluster, 'expose-oom-path') && { name: 'oom-record', mountPath: posix.join(logs, 'oom_record') },
    image !== undefined && { name: 'audit-log', mountPath: '/var/log/tidb-audit' },
  ].filter((mount) => mount !== false);
  const graceful = { ...config, 'graceful-wait-before-shutdown': BigInt(GRACEFUL_WAIT_SECONDS) };
  return {
    certificate,
    mounts,
    volumes: mounts.map(({ name }) => ({ name, emptyDir: {} })),
    sidecars: image ? [{ name: 'audit-log', image, volumeMounts: mounts }] : [],
    ...(isOn(cluster, 'graceful-shutdown') && {
      config: configText(graceful),
      terminationGracePeriodSeconds: 2 * GRACEFUL_WAIT_SECONDS,
    }),
  };
}

function pooled(
  label: string,
  placement: Placement,
  podLabels: Record<string, string>,
): Partial<PodSettings> {
  const onePerNode = { topologyKey: HOST_LABEL, labelSelector: { matchLabels: podLabels } };
  return {
    annotations: { 'cluster-autoscaler.kubernetes.io/safe-to-evict': 'false' },
    placement: {
      nodeSelector: { [POOL]: label },
      tolerations: tolerationsOf(label, placement),
      affinity: { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [onePerNode] } },
    },
  };
}

/** PD can put copies in different zones only if the stores are in them. Only a preference, so one node still works. */
function apart(podLabels: Record<string, string>): Partial<PodSettings> {
  const terms = [ZONE_LABEL, HOST_LABEL].map((topologyKey) => ({
    weight: 100,
    podAffinityTerm: { topologyKey, labelSelector: { matchLabels: podLabels } },
  }));
  return { affinity: { podAntiAffinity: { preferredDuringSchedulingIgnoredDuringExecution: terms } } };
}

export function podSettings(
  blueprint: Blueprint,
  component: Component,
  podLabels: Record<string, string>,
): PodSettings {
  const { cluster, names, planeSpec, revision } = blueprint;
  const { cpu, memory, machineType } = cluster.spec[component];
  const config = parseConfig(blueprint, component);
  const hasPools = machineType !== undefined && planeSpec.provider !== 'kubernetes';
  const placement = blueprint.placements?.[component] ?? {
    slot: 'a',
    arm: needsArmToleration(blueprint, component),
  };
  const spreads = isOn(cluster, 'spread-replicas');
  const labelled = spreads && component === 'pd' && withLocationLabels(config);
  return {
    image: revision.images?.[component] ?? `pingcap/${component}`,
    config: labelled ? configText(labelled) : (revision.config?.[component] ?? ''),
    resources: { cpu: String(cpu), memory },
    priorityClassName: isOn(cluster, 'priority-class') ? names.base : undefined,
    imagePullSecrets: pullSecretsOf(cluster),
    serviceAccount: component === 'tikv' ? tikvAccountName(cluster) : undefined,
    volumes: [],
    mounts: [],
    sidecars: [],
    ...(hasPools ? pooled(poolLabel(names, component), placement, podLabels) : spreads && apart(podLabels)),
    ...(component === 'tidb' && tidbSettings(blueprint, config)),
  };
}
