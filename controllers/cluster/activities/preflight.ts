/** The rules that come before the tasks, in order. Like a task, it only reads, and describes its writes. */
import { hasFinalizer, isDeleting, objectName, setFinalizer, timeText } from 'pawl';
import { missingAnnotations, frozenFeatures } from '../domain/features.ts';
import { failure, waitFor, type Chore, type Failure, type Wait } from '../domain/graph.ts';
import { holdOf, mayHaveThings, namesOf } from '../domain/names.ts';
import { networkState, networkWait } from '../domain/network.ts';
import { Refusal } from '../domain/refusal.ts';
import {
  AWAKE_TIME,
  Clusters,
  FINALIZER,
  Networks,
  phaseOf,
  PROVIDERS,
  Revisions,
  type Cluster,
  type Network,
  type Revision,
  type Status,
  type Target,
} from '../domain/resource.ts';
import { statusUnchecked } from '../domain/status.ts';
import { Survey, type Means } from './survey.ts';
import { findTarget, resolveAccess, type Found } from './target.ts';
import { write, type Write } from './task.ts';

type Preflight =
  /** Nothing may be written, not even the status. */
  | { next: 'nothing'; cause: string; reason: string }
  /** `watched` means that only a change which the watcher sees can end it. */
  | { next: 'report'; obstacle: Wait | Failure; watched?: true }
  /** `annotations` are the defaults that the write would store. */
  | { next: 'chore'; chore: Chore; write: Write; annotations?: Record<string, string> }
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

function storing(
  chore: Chore,
  what: string,
  cluster: Cluster,
  status: Status,
  { control }: Means,
): Preflight {
  return { next: 'chore', chore, write: write(what, () => control.patchStatus(Clusters, cluster, status)) };
}

async function beforeEnsuring(cluster: Cluster, means: Means): Promise<Preflight> {
  const name = cluster.spec.configRevisionRef?.name;
  const [revision, found] = await Promise.all([
    name ? means.control.get(Revisions, { name }) : undefined,
    findTarget(cluster, means.control),
  ]);
  if (!revision) {
    const message = name
      ? `ConfigRevision ${name} does not exist: create it, or change spec.configRevisionRef.name`
      : 'spec.configRevisionRef.name is not set: name a ConfigRevision';
    return { next: 'report', obstacle: failure('ConfigRevisionMissing', message, true), watched: true };
  }
  // The defaults depend on the provider, so not even they are stored without one.
  if (!found.target) return missingNetwork(cluster);
  return (
    unknownProvider(found.target) ??
    adoption(cluster, found.target, means) ??
    holding(cluster, found, means) ??
    enter(cluster, { ...found, target: found.target }, revision.spec, means)
  );
}

function missingNetwork({ spec }: Cluster): Preflight {
  return { next: 'report', obstacle: networkWait(spec.networkName ?? '', 'does not exist') };
}

/** A newer release's CRD may allow one. */
function unknownProvider({ provider }: Target): Preflight | undefined {
  if (PROVIDERS.includes(provider)) return undefined;
  return {
    next: 'nothing',
    cause: 'UnknownProvider',
    reason: `This release does not know provider ${provider}`,
  };
}

function adoption(cluster: Cluster, { provider }: Target, means: Means): Preflight | undefined {
  const { metadata, status } = cluster;
  const { id } = namesOf(cluster);
  const { tidbGates: gates, tidbAuditTag: auditTag } = means.settings;
  const annotations = missingAnnotations(cluster, provider, { gates, auditTag });
  const finalizers = hasFinalizer(cluster, FINALIZER) ? [] : [FINALIZER];
  const added = [...finalizers, ...Object.keys(annotations)];
  if (added.length > 0) {
    const { resourceVersion } = metadata;
    const patch = {
      resourceVersion,
      annotations,
      finalizers: [...(metadata.finalizers ?? []), ...finalizers],
    };
    const store = write(`add ${added.join(', ')} to the Cluster`, () =>
      means.control.patch(Clusters, metadata, { metadata: patch }),
    );
    return { next: 'chore', chore: 'prepare', write: store, annotations };
  }
  if (phaseOf(cluster) !== 'Pending' && status?.id && status.frozenFeatures) return undefined;
  const phase = phaseOf(cluster) === 'Pending' ? 'Creating' : phaseOf(cluster);
  return storing(
    'prepare',
    'fix the id and the frozen flags',
    cluster,
    { phase, id, frozenFeatures: frozenFeatures(cluster) },
    means,
  );
}

/** Deleting a namespace deletes everything in it at once, and without these the data plane could not be reached. */
function holding(cluster: Cluster, { held }: Found, { control }: Means): Preflight | undefined {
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
  return { next: 'chore', chore: 'prepare', write: keep };
}

async function enter(
  cluster: Cluster,
  found: Found & { target: Target },
  revision: Revision['spec'],
  means: Means,
): Promise<Preflight> {
  const { network, target } = found;
  const state = network ? networkState(network) : 'usable';
  if (network && state === 'asleep')
    return { next: 'chore', chore: 'wake-network', write: waking(network, means) };
  if (typeof state === 'object') return { next: 'report', obstacle: state };
  const access = await resolveAccess(cluster, found, means);
  if ('state' in access) return { next: 'report', obstacle: access };
  return { next: 'tasks', survey: new Survey(cluster, { target, revision, ...access }, means) };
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
    return storing(
      'begin-deletion',
      'fix the data retention',
      cluster,
      {
        ...statusUnchecked({ ...cluster, status: { ...status, phase: 'Deleting' } }, new Date()),
        dataRetention,
        tasks: [],
      },
      means,
    );
  }
  const found = await findTarget(cluster, means.control);
  if (!mayHaveThings(cluster))
    return { next: 'chore', chore: 'release', write: releasing(cluster, found, means) };
  if (!found.target) return missingNetwork(cluster);
  return unknownProvider(found.target) ?? enter(cluster, { ...found, target: found.target }, {}, means);
}

function releasing(cluster: Cluster, { held }: Found, { control }: Means): Write {
  return write('remove the finalizers', async () => {
    // The Network names the Secret, and the Cluster names the Network, so each goes before what leads to it.
    for (const { type, object } of held.toReversed())
      await setFinalizer(control, type, object, holdOf(cluster), false);
    await setFinalizer(control, Clusters, cluster, FINALIZER, false);
  });
}
