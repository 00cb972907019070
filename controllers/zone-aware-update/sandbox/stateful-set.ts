/** A StatefulSet for rollouts to work on. */
import { Claims, StatefulSets, Volumes, ZONE_LABEL, type Key, type Kube } from 'pawl';
import { ZONES } from 'pawl/testing';

export interface SetOptions extends Key {
  namespace: string;
  replicas: number;
  /** Annotations for the pods; see `SIMULATE`. */
  simulate?: Record<string, string>;
  /** Merged over the StatefulSet's spec. */
  spec?: object;
}

export function zoneOfOrdinal(ordinal: number): string {
  return ZONES[ordinal % ZONES.length] ?? '';
}

const storage = { storage: '1Gi' };
const claimSpec = { accessModes: ['ReadWriteOnce'], storageClassName: '', resources: { requests: storage } };

/** As in a cloud, a zonal volume is what makes the real scheduler put each replacement back in its zone. */
async function createVolume(kube: Kube, { namespace, name }: SetOptions, ordinal: number): Promise<void> {
  const claimName = `data-${name}-${ordinal}`;
  const volumeName = `${namespace}-${claimName}`;
  const inZone = { key: ZONE_LABEL, operator: 'In', values: [zoneOfOrdinal(ordinal)] };
  const volume = {
    metadata: { name: volumeName },
    spec: {
      capacity: storage,
      accessModes: claimSpec.accessModes,
      local: { path: '/simulated' },
      claimRef: { namespace, name: claimName },
      nodeAffinity: { required: { nodeSelectorTerms: [{ matchExpressions: [inZone] }] } },
    },
  };
  const claim = {
    metadata: { namespace, name: claimName, annotations: { 'pv.kubernetes.io/bind-completed': 'yes' } },
    spec: { ...claimSpec, volumeName },
  };
  await Promise.all([kube.apply(Volumes, volume), kube.apply(Claims, claim)]);
}

/** An OnDelete StatefulSet at image `app:v1`, with its pods spread over the zones by ordinal. */
export async function createZonalSet(kube: Kube, options: SetOptions): Promise<void> {
  const { namespace, name, replicas, simulate, spec } = options;
  await Promise.all(Array.from({ length: replicas }, (_, ordinal) => createVolume(kube, options, ordinal)));
  const labels = { app: name };
  const set = {
    metadata: { namespace, name },
    spec: {
      replicas,
      podManagementPolicy: 'Parallel',
      updateStrategy: { type: 'OnDelete' },
      selector: { matchLabels: labels },
      template: {
        metadata: { labels, annotations: simulate },
        spec: { containers: [{ name: 'app', image: 'app:v1' }] },
      },
      volumeClaimTemplates: [{ metadata: { name: 'data' }, spec: claimSpec }],
      ...spec,
    },
  };
  await kube.create(StatefulSets, set);
}

/** Starts a rollout. A null in `simulate` removes that annotation. */
export async function setImage(
  kube: Kube,
  key: Key,
  image: string,
  simulate?: Record<string, string | null>,
): Promise<void> {
  const template = { metadata: { annotations: simulate }, spec: { containers: [{ name: 'app', image }] } };
  await kube.patch(StatefulSets, key, { spec: { template } });
}
