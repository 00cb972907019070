/** Stands in for a CSI driver, a load balancer controller and Crossplane. */
import { randomUUID } from 'node:crypto';
import {
  Claims,
  fieldOf,
  hasCode,
  isDeleting,
  isTrue,
  Services,
  Volumes,
  type Key,
  type ResourceType,
  type Volume,
} from 'pawl';
import { DataClaims } from '../domain/claims.ts';
import { loadBalancerAddress, NodePools, StorageClasses } from '../domain/kinds.ts';
import { OWNER } from '../domain/names.ts';
import type { Simulation } from './simulation.ts';

/** Claims and volumes have no owner tags, so this annotation names their Cluster. */
export const MADE_FOR = 'sandbox.pawl.dev/made-for';

export async function createIfAbsent(
  { kube }: Simulation,
  type: ResourceType,
  object: { metadata: Key } & Record<string, unknown>,
): Promise<void> {
  await kube.create(type, object).catch((error: unknown) => {
    // 403: the namespace is being deleted.
    if (!hasCode(error, 403, 409)) throw error;
  });
}

interface Disk {
  size?: string;
  /** What an operator changes on the volume. */
  volume?: { labels?: Record<string, string>; policy?: string };
}

/** A claim with a new volume bound to it. With no class, the volume goes with its claim, as by most default classes. */
export async function provision(
  simulation: Simulation,
  owner: string,
  claim: Key & { labels?: Record<string, string> },
  className?: string,
  { size = '1Gi', volume = {} }: Disk = {},
): Promise<void> {
  const { kube } = simulation;
  const storageClass = className ? await kube.get(StorageClasses, { name: className }) : undefined;
  const annotations = { [MADE_FOR]: owner };
  const name = `${claim.namespace ?? ''}-${claim.name}-${randomUUID().slice(0, 8)}`;
  const [accessModes, capacity] = [['ReadWriteOnce'], { storage: size }];
  const claimSpec = {
    accessModes,
    resources: { requests: capacity },
    storageClassName: className,
    volumeName: name,
  };
  await createIfAbsent(simulation, Claims, { metadata: { ...claim, annotations } as Key, spec: claimSpec });
  const made = await kube.get(DataClaims, claim);
  if (made?.spec.volumeName !== name) return;
  const spec = {
    accessModes,
    capacity,
    storageClassName: className,
    csi: { driver: 'sandbox.pawl.dev', volumeHandle: name },
    claimRef: { namespace: claim.namespace, name: claim.name, uid: made.metadata.uid },
    persistentVolumeReclaimPolicy:
      volume.policy ?? (storageClass ? fieldOf(storageClass, 'reclaimPolicy') : 'Delete'),
  };
  await createIfAbsent(simulation, Volumes, {
    metadata: { name, annotations, labels: volume.labels } as Key,
    spec,
  });
  await kube.patch(Claims, claim, { status: { phase: 'Bound', accessModes, capacity } }, 'status');
}

export function simulateInfrastructure(simulation: Simulation): void {
  const { kube } = simulation;

  async function reclaim(volume: Volume | undefined): Promise<void> {
    if (volume?.spec.persistentVolumeReclaimPolicy !== 'Delete') return;
    const { namespace, name = '' } = volume.spec.claimRef ?? {};
    const claim = await kube.get(DataClaims, { namespace, name });
    if (claim?.spec.volumeName !== volume.metadata.name) await kube.deleteUnchanged(Volumes, volume);
  }
  const reclaimNamed = async (name: string): Promise<void> => reclaim(await kube.get(Volumes, { name }));
  simulation.control(Volumes, async (volume, _, deleted) => deleted || reclaim(volume), MADE_FOR);
  // Pawl itself makes the claims of reused volumes.
  for (const annotation of [MADE_FOR, OWNER])
    simulation.control(
      DataClaims,
      async ({ spec }, _, deleted) => deleted && spec.volumeName && reclaimNamed(spec.volumeName),
      annotation,
    );

  simulation.control(Services, async (service, _, deleted) => {
    const { metadata, spec } = service;
    if (deleted || spec.type !== 'LoadBalancer' || loadBalancerAddress(service)) return;
    const ingress = [{ hostname: `${metadata.namespace ?? ''}.lb.invalid` }];
    await kube.patch(Services, metadata, { status: { loadBalancer: { ingress } } }, 'status');
  });

  simulation.control(NodePools, async (pool, _, deleted) => {
    if (deleted || isDeleting(pool) || isTrue(pool.status?.conditions, 'Ready')) return;
    // Crossplane fills in what the spec left out.
    const { diskSizeGb = 100 } = pool.spec.forProvider.config ?? {};
    await kube.patch(NodePools, pool.metadata, { spec: { forProvider: { config: { diskSizeGb } } } });
    const lastTransitionTime = pool.metadata.creationTimestamp;
    const conditions = ['Synced', 'Ready'].map((type) => ({
      type,
      status: 'True',
      reason: type,
      lastTransitionTime,
    }));
    await kube.patch(NodePools, pool.metadata, { status: { conditions } }, 'status');
  });
}
