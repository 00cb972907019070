// Kubernetes' real volume controllers, and a stand-in for a CSI driver whose default class deletes its volumes.
import { persist } from '../../../clients/async.ts';
import { unlessAbsent } from '../../../clients/kubernetes/transport.ts';
import { StorageClasses } from '../../../controllers/cluster/domain/kinds.ts';
import { Claims, Volumes } from '../../../domain/kubernetes.ts';
import { findProgram } from '../../../sandbox/programs.ts';
import { react } from '../../../sandbox/react.ts';
import { kube, sandbox, workspace } from '../../support/stack.ts';

const DRIVER = 'sandbox.pawl.dev';

async function provide({ metadata: key }) {
  const claim = await kube.get(Claims, key);
  if (!claim || claim.metadata.deletionTimestamp) return;
  const { metadata, spec, status } = claim;
  const { namespace, name, uid } = metadata;
  const [volume, capacity] = [{ name: spec.volumeName ?? `pvc-${uid}` }, spec.resources.requests];
  if (status.phase === 'Bound' && status.capacity.storage !== capacity.storage) {
    await kube.patch(Volumes, volume, { spec: { capacity } });
    await kube.patch(Claims, metadata, { status: { capacity } }, 'status');
  }
  if (spec.volumeName || (await kube.get(Volumes, volume))) return;
  await kube.create(Volumes, {
    metadata: { ...volume, annotations: { 'pv.kubernetes.io/provisioned-by': DRIVER } },
    spec: {
      capacity,
      accessModes: spec.accessModes,
      storageClassName: spec.storageClassName,
      persistentVolumeReclaimPolicy: 'Delete',
      claimRef: { apiVersion: 'v1', kind: 'PersistentVolumeClaim', namespace, name, uid },
      csi: { driver: DRIVER, volumeHandle: uid },
    },
  });
}

async function reclaim({ metadata, spec, status }) {
  if (status.phase === 'Released' && spec.persistentVolumeReclaimPolicy === 'Delete')
    await kube.delete(Volumes, metadata);
}

export async function runVolumes() {
  const { signal } = workspace;
  await kube.create(StorageClasses, {
    metadata: { name: 'standard', annotations: { 'storageclass.kubernetes.io/is-default-class': 'true' } },
    provisioner: DRIVER,
    allowVolumeExpansion: true,
  });
  workspace.start('volume-controllers', [
    await findProgram('kube-controller-manager', signal),
    `--kubeconfig=${sandbox.kubeconfig}`,
    // The API server's proxy needs a Service's Endpoints to exist.
    '--controllers=persistentvolume-binder,pvc-protection,pv-protection,endpoint',
    '--pvclaimbinder-sync-period=2s',
    '--leader-elect=false',
    '--secure-port=0',
  ]);
  const always = (act) => (object) =>
    void persist(() => act(object).catch(unlessAbsent), signal).catch(() => undefined);
  void react(kube, Claims, { signal }, always(provide));
  void react(kube, Volumes, { signal }, always(reclaim));
}
