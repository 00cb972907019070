/** The checks that come before the tasks, in order. Like a task, they only read, and describe their writes. */
import { hasFinalizer, isDeleting, objectName, setFinalizer, timeText } from 'pawl';
import { frozenFeatures, missingAnnotations } from '../domain/features.ts';
import { failure, waitFor, type ControlStep, type Failure, type Wait } from '../domain/graph.ts';
import { awaitsLastBackup, needsLastBackup } from '../domain/last-backup.ts';
import { AWAKE_TIME, FINALIZER, holdOf, mayHaveThings, namesOf } from '../domain/names.ts';
import {
  Networks,
  networkState,
  networkWait,
  Revisions,
  type Network,
  type RevisionSpec,
} from '../domain/references.ts';
import { Refusal } from '../domain/refusal.ts';
import { Clusters, phaseOf, type Cluster, type Status } from '../domain/resource.ts';
import { PROVIDERS, type PlaneSpec } from '../domain/schema.ts';
import { statusUnchecked } from '../domain/status.ts';
import { findPlane, resolveAccess, type FoundPlane, type NoPlane } from './plane-access.ts';
import { Survey, type Means } from './survey.ts';
import { write, type Write } from './task.ts';

type Preflight =
  /** Nothing may be written, not even the status. */
  | { next: 'nothing'; cause: string; reason: string }
  /** `watched` means that the watcher sees whatever ends the obstacle, so the Cluster needs no polling. */
  | { next: 'report'; obstacle: Wait | Failure; watched?: true }
  /** `annotations` are the defaults that the write would store. */
  | { next: ControlStep; write: Write; annotations?: Record<string, string> }
  | { next: 'tasks'; survey: Survey };

export async function preflight(cluster: Cluster, means: Means): Promise<Preflight> {
  if (cluster.spec.paused) return { next: 'nothing', cause: 'Paused', reason: 'Paused: spec.paused is true' };
  try {
    return await (isDeleting(cluster) ? beforeDestroying(cluster, means) : beforeEnsuring(cluster, means));
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    return { next: 'report', obstacle: failure(error.reason, error.message, true) };
  }
}

function storing(next: ControlStep, what: string, cluster: Cluster, status: Status, means: Means): Preflight {
  return { next, write: write(what, () => means.control.patchStatus(Clusters, cluster, status)) };
}

async function beforeEnsuring(cluster: Cluster, means: Means): Promise<Preflight> {
  const name = cluster.spec.configRevisionRef?.name;
  const [revision, found] = await Promise.all([
    name ? means.control.get(Revisions, { name }) : undefined,
    findPlane(cluster, means.control),
  ]);
  if (!revision) {
    const message = name
      ? `ConfigRevision ${name} does not exist: create it, or change spec.configRevisionRef.name`
      : 'spec.configRevisionRef.name is not set: name a ConfigRevision';
    return { next: 'report', obstacle: failure('ConfigRevisionMissing', message, true), watched: true };
  }
  // The default flags depend on the provider, so nothing is stored until the Network exists.
  if (!found.planeSpec) return missingNetwork(cluster);
  return (
    unknownProvider(found.planeSpec) ??
    adoption(cluster, found.planeSpec, means) ??
    holding(cluster, found, means) ??
    enter(cluster, found, revision.spec, means)
  );
}

function missingNetwork({ spec }: Cluster): Preflight {
  return { next: 'report', obstacle: networkWait(spec.networkName ?? '', 'does not exist') };
}

/** A newer CRD may allow a provider that this release does not know. */
function unknownProvider({ provider }: PlaneSpec): Preflight | undefined {
  const reason = `This release does not know provider ${provider}`;
  return PROVIDERS.includes(provider) ? undefined : { next: 'nothing', cause: 'UnknownProvider', reason };
}

function adoption(cluster: Cluster, { provider }: PlaneSpec, means: Means): Preflight | undefined {
  const { metadata, status } = cluster;
  const { id } = namesOf(cluster);
  const { tidbGates: gates, tidbAuditTag: auditTag } = means.settings;
  const annotations = missingAnnotations(cluster, provider, { gates, auditTag });
  const finalizers = hasFinalizer(cluster, FINALIZER) ? [] : [FINALIZER];
  const added = [...finalizers, ...Object.keys(annotations)];
  if (added.length > 0) {
    const all = [...(metadata.finalizers ?? []), ...finalizers];
    const patch = { resourceVersion: metadata.resourceVersion, annotations, finalizers: all };
    const store = write(`add ${added.join(', ')} to the Cluster`, () =>
      means.control.patch(Clusters, metadata, { metadata: patch }),
    );
    return { next: 'prepare', write: store, annotations };
  }
  if (phaseOf(cluster) !== 'Pending' && status?.id && status.frozenFeatures) return undefined;
  const phase = phaseOf(cluster) === 'Pending' ? 'Creating' : phaseOf(cluster);
  const fixed = { phase, id, frozenFeatures: frozenFeatures(cluster) };
  return storing('prepare', 'fix the id and the frozen flags', cluster, fixed, means);
}

/**
 * Puts a finalizer on the Network and the kubeconfig Secret, which would otherwise go with their namespace while Pawl
 * still needs them to reach the data plane.
 */
function holding(
  cluster: Cluster,
  { held }: FoundPlane | NoPlane,
  { control }: Means,
): Preflight | undefined {
  const hold = holdOf(cluster);
  const loose = held.find(({ object }) => !hasFinalizer(object, hold));
  if (!loose) return undefined;
  const name = objectName(loose.type, loose.object.metadata);
  if (isDeleting(loose.object)) {
    const cause = loose.type === Networks ? 'NetworkNotReady' : 'KubeconfigMissing';
    return { next: 'report', obstacle: waitFor(cause, `${name} is being deleted`) };
  }
  const keep = write(`add ${hold} to ${name}`, () =>
    setFinalizer(control, loose.type, loose.object, hold, true),
  );
  return { next: 'prepare', write: keep };
}

async function enter(
  cluster: Cluster,
  found: FoundPlane,
  revision: RevisionSpec,
  means: Means,
): Promise<Preflight> {
  const { network, planeSpec } = found;
  const state = network ? networkState(network) : 'usable';
  if (network && state === 'asleep') return { next: 'wake-network', write: waking(network, means) };
  if (typeof state === 'object') return { next: 'report', obstacle: state };
  const access = await resolveAccess(cluster, found, means);
  if ('state' in access) return { next: 'report', obstacle: access };
  return { next: 'tasks', survey: new Survey(cluster, { planeSpec, revision, ...access }, means) };
}

function waking({ metadata }: Network, { control }: Means): Write {
  return write(`wake ${objectName(Networks, metadata)}`, async () => {
    // In a request of its own, since the status subresource drops changes to annotations.
    const annotations = { [AWAKE_TIME]: timeText(Date.now()) };
    const patch = { metadata: { resourceVersion: metadata.resourceVersion, annotations } };
    await control.patchStatus(Networks, await control.patch(Networks, metadata, patch), { phase: 'WakeUp' });
  });
}

async function beforeDestroying(cluster: Cluster, means: Means): Promise<Preflight> {
  const { spec, status } = cluster;
  if (!hasFinalizer(cluster, FINALIZER)) {
    return { next: 'nothing', cause: 'Deleting', reason: 'Waiting for finalizers that are not Pawl’s' };
  }
  if (spec.deletionProtection) {
    const message = 'Nothing is removed while spec.deletionProtection is true';
    return { next: 'report', obstacle: failure('DeletionProtected', message, true), watched: true };
  }
  if (status?.phase !== 'Deleting' || !status.dataRetention) {
    const dataRetention = status?.dataRetention ?? spec.dataRetention;
    const unchecked = statusUnchecked({ ...cluster, status: { ...status, phase: 'Deleting' } }, new Date());
    const deleting = { ...unchecked, dataRetention, lastBackupDue: needsLastBackup(cluster), tasks: [] };
    return storing('begin-deletion', 'fix the data retention', cluster, deleting, means);
  }
  // No data has been destroyed yet, so a person whose backup fails can still keep the volumes.
  if (spec.dataRetention === 'Retain' && status.lastBackupDue && awaitsLastBackup(cluster))
    return storing('begin-deletion', 'retain the data', cluster, { dataRetention: 'Retain' }, means);
  const found = await findPlane(cluster, means.control);
  if (!mayHaveThings(cluster)) return { next: 'release', write: releasing(cluster, found, means) };
  if (!found.planeSpec) return missingNetwork(cluster);
  return unknownProvider(found.planeSpec) ?? enter(cluster, found, {}, means);
}

function releasing(cluster: Cluster, { held }: FoundPlane | NoPlane, { control }: Means): Write {
  return write('remove the finalizers', async () => {
    // Release the Secret, then the Network, then the Cluster. A retry finds each object through the next.
    for (const { type, object } of held.toReversed())
      await setFinalizer(control, type, object, holdOf(cluster), false);
    await setFinalizer(control, Clusters, cluster, FINALIZER, false);
  });
}
