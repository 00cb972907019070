/** The fields of volumes and volume claims that consolidation uses, and what they mean for a pod. */
import { keyText, ZONE_LABEL, type KubeObject } from 'pawl';
import type { PodFacts } from './pod.ts';
import type { NodeTerm } from './selectors.ts';

export interface VolumeObject extends KubeObject {
  spec: { csi?: { driver: string }; nodeAffinity?: { required?: { nodeSelectorTerms: NodeTerm[] } } };
}

export interface VolumeFacts {
  name: string;
  driver?: string;
  nodeTerms: NodeTerm[][];
}

/** In-tree volumes count against the limit of the CSI driver that now attaches them. */
const MIGRATED = Object.entries({
  awsElasticBlockStore: 'ebs.csi.aws.com',
  gcePersistentDisk: 'pd.csi.storage.gke.io',
  azureDisk: 'disk.csi.azure.com',
});

export function volumeFacts({ metadata: { name, labels = {} }, spec }: VolumeObject): VolumeFacts {
  // Older volumes state their place in labels, with `__` between several zones.
  const labelled = [ZONE_LABEL, 'topology.kubernetes.io/region'].flatMap((key) => {
    const values = (labels[key] ?? labels[key.replace('topology', 'failure-domain.beta')])?.split('__');
    return values ? [[{ matchExpressions: [{ key, operator: 'In', values }] }]] : [];
  });
  const required = spec.nodeAffinity?.required?.nodeSelectorTerms;
  return {
    name,
    driver: spec.csi?.driver ?? MIGRATED.find(([source]) => source in spec)?.[1],
    nodeTerms: required ? [required, ...labelled] : labelled,
  };
}

export interface VolumeClaimObject extends KubeObject {
  spec: { volumeName?: string };
}

export interface VolumeClaimFacts {
  namespace?: string;
  name: string;
  volume?: string;
  /** The node that the scheduler chose when it asked for the volume. It stays on the claim once that is bound. */
  selectedNode?: string;
}

export function volumeClaimFacts({ metadata, spec }: VolumeClaimObject): VolumeClaimFacts {
  const { namespace, name, annotations = {} } = metadata;
  return {
    namespace,
    name,
    volume: spec.volumeName,
    selectedNode: annotations['volume.kubernetes.io/selected-node'],
  };
}

interface PodVolumes {
  volumes: VolumeFacts[];
  /** The name of the pod's first unbound claim. */
  unbound?: string;
  /** Whether one of the pod's claims does not exist. */
  missing: boolean;
  /** The `selectedNode` of each of the pod's claims. */
  selected: string[];
  /** The node that a volume is still being provisioned for. The scheduler will choose no other node. */
  provisioningOn?: string;
}

export type VolumeLookup = (pod: PodFacts) => PodVolumes;

const NO_VOLUMES: PodVolumes = { volumes: [], missing: false, selected: [] };

export function volumeLookup(volumeClaims: VolumeClaimFacts[], volumes: VolumeFacts[]): VolumeLookup {
  const byName = new Map(volumes.map((volume) => [volume.name, volume]));
  const byKey = new Map(volumeClaims.map((claim) => [keyText(claim), claim]));
  return ({ namespace, needs }) => {
    if (needs.volumeClaims.length === 0) return NO_VOLUMES;
    const uses = needs.volumeClaims.map((name) => {
      const claim = byKey.get(keyText({ namespace, name }));
      return { name, claim, volume: byName.get(claim?.volume ?? '') };
    });
    const unbound = uses.filter(({ volume }) => !volume);
    return {
      volumes: uses.flatMap(({ volume }) => volume ?? []),
      unbound: unbound[0]?.name,
      missing: uses.some(({ claim }) => !claim),
      selected: uses.flatMap(({ claim }) => claim?.selectedNode ?? []),
      provisioningOn: unbound.find(({ claim }) => claim?.selectedNode)?.claim?.selectedNode,
    };
  };
}
