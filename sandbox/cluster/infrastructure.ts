/** Stands in for a CSI driver, a load balancer controller and Crossplane. */
import { hasCode } from '../../clients/kubernetes/transport.ts';
import { loadBalancerAddress, NodePools, Services, StorageClasses } from '../../domain/cluster/kinds.ts';
import {
  Claims,
  isDeleting,
  isTrue,
  Volumes,
  type Key,
  type ResourceType,
  type Volume,
} from '../../domain/kubernetes.ts';
import { fieldOf } from '../../domain/objects.ts';
import type { Simulation } from './simulation.ts';

/** Claims and volumes do not carry Pawl's marks, so they get one of the sandbox's. */
const MADE_FOR = 'sandbox.pawl.dev/made-for';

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

function volumeName({ namespace = '', name }: Key): string {
  return `${namespace}-${name}`;
}

/** A claim with a volume bound to it. With no class, the volume goes with its claim, as by most default classes. */
export async function provision(
  simulation: Simulation,
  owner: string,
  claim: Key,
  className?: string,
): Promise<void> {
  const storageClass = className ? await simulation.kube.get(StorageClasses, { name: className }) : undefined;
  const annotations = { [MADE_FOR]: owner };
  const name = volumeName(claim);
  const [accessModes, storage] = [['ReadWriteOnce'], { storage: '1Gi' }];
  const claimSpec = { accessModes, resources: { requests: storage }, volumeName: name };
  await createIfAbsent(simulation, Claims, { metadata: { ...claim, annotations } as Key, spec: claimSpec });
  const spec = {
    accessModes,
    capacity: storage,
    csi: { driver: 'sandbox.pawl.dev', volumeHandle: name },
    claimRef: claim,
    persistentVolumeReclaimPolicy: storageClass ? fieldOf(storageClass, 'reclaimPolicy') : 'Delete',
  };
  await createIfAbsent(simulation, Volumes, { metadata: { name, annotations } as Key, spec });
}

export function simulateInfrastructure(simulation: Simulation): void {
  const { kube } = simulation;

  async function reclaim(volume: Volume | undefined): Promise<void> {
    if (volume?.spec.persistentVolumeReclaimPolicy !== 'Delete') return;
    const { namespace, name = '' } = volume.spec.claimRef ?? {};
    if (!(await kube.get(Claims, { namespace, name }))) await kube.deleteUnchanged(Volumes, volume);
  }
  const reclaimNamed = async (name: string): Promise<void> => reclaim(await kube.get(Volumes, { name }));
  simulation.control(Volumes, async (volume, _, deleted) => deleted || reclaim(volume), MADE_FOR);
  simulation.control(
    Claims,
    async ({ metadata }, _, deleted) => deleted && reclaimNamed(volumeName(metadata)),
    MADE_FOR,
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
    await kube.patch(NodePools, pool.metadata, { spec: { forProvider: { config: { diskSizeGb: 100 } } } });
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
