import { isDeepStrictEqual } from 'node:util';
import { allOf, PermanentError, Pods, StatefulSets, type Conclusion, type Outcome, type Step } from 'pawl';
import { gateBefore } from '../domain/approval.ts';
import { describeBatch, nextBatch, recordBatch, review, type Batch, type Planned } from '../domain/batch.ts';
import { outageNote } from '../domain/outage.ts';
import { outlook } from '../domain/outlook.ts';
import { plan } from '../domain/plan.ts';
import {
  OUTAGE_ANNOTATION,
  ZoneAwareUpdates,
  type RolloutStatus,
  type ZoneAwareUpdate,
} from '../domain/resource.ts';
import type { RolloutSettings } from '../domain/settings.ts';
import { updateFacts, type Snapshot, type ZonedPod } from '../domain/snapshot.ts';
import {
  batchStatus,
  finishedStatus,
  pausedStatus,
  newRevisionStatus,
  upToDate,
  type Rollout,
} from '../domain/status.ts';
import { reserve } from './budgets.ts';
import { findPause, Gates, type Gate } from './gates.ts';
import { Observer } from './observe.ts';

/** How soon to plan again when a batch is no longer safe. The cause may be a gate, and no watch sees a gate open. */
const REPLAN_MS = 500;

/** A pod that is slow to start sends no signal, so one pass looks after this long, and says what the pod is doing. */
const SLOW_START_MS = 60_000;

type RolloutStep = Step<ZoneAwareUpdate>;

export type RolloutSteps = {
  /** Chooses the next batch, or ends the pass with the reason why there is none. Deletes nothing. */
  planBatch: (step: RolloutStep, settledAt?: string) => Promise<Planned | Conclusion>;
  /** Deletes as much of a batch as is still safe, and counts the batch once. After a wrong forecast, it plans instead. */
  deleteBatch: (step: RolloutStep, batch: Batch) => Promise<Planned | Conclusion>;
};

export function rolloutSteps(settings: RolloutSettings): RolloutSteps {
  const observer = new Observer();
  const gates = new Gates(settings.rolloutPrometheusUrl);

  function waiting(
    { set }: Snapshot,
    { cause, reason }: { cause: string; reason: string },
    recheckMs?: number,
  ): Outcome {
    const deadlineMs = settings.rolloutDeadline + (cause === 'WaitingForPods' ? (set?.minReadyMs ?? 0) : 0);
    return { state: 'Waiting', cause, reason, recheckMs, deadlineMs };
  }

  const steps: RolloutSteps = {
    async planBatch(step, settledAt) {
      // The watcher found nothing to do at this version. If its caches were behind, it signals again as they catch up.
      const update = updateFacts(step.resource);
      if (settledAt === update.version) return step.conclude(upToDate(update, update.status));

      const observed = await observer.observe(step.kube, step.resource);
      const next = plan(observed);
      if (next.type === 'invalid') throw new PermanentError(next.problem);
      if (next.type === 'wait') {
        // The watcher cannot tell that a budget's status is behind its pods, so it may not see that wait end.
        const poll = next.cause === 'WaitingForBudget' ? settings.rolloutGateInterval : undefined;
        const recheckMs = next.until === undefined ? poll : Math.max(1, next.until - Date.now());
        const status = next.rollout && newRevisionStatus(next.rollout);
        if (next.rollout && status) await noteOutage(step, outageNote(next.rollout));
        return step.conclude(
          { ...waiting(observed, next, recheckMs), ...(next.rollout && outlook(next.rollout)) },
          status,
        );
      }

      const { rollout } = next;
      if (next.type !== 'replace') {
        const status = finishedStatus(rollout);
        // Under OnDelete, Kubernetes never moves currentRevision itself.
        if (observed.statefulSet && rollout.set.currentRevision !== status.currentRevision) {
          await step.kube.patchStatus(StatefulSets, observed.statefulSet, {
            currentRevision: status.currentRevision,
          });
        }
        await noteOutage(step, undefined);
        return step.conclude(upToDate(update, status), ifChanged(rollout, status));
      }

      const pause = next.skipsGates ? undefined : await findPause(gates.of(rollout.update), step.signal);
      if (pause) {
        await noteOutage(step, outageNote(rollout));
        return step.conclude(
          { ...waiting(rollout, pause, settings.rolloutGateInterval), ...outlook(rollout) },
          ifChanged(rollout, pausedStatus(rollout)),
        );
      }

      const batch = nextBatch(next);
      const description = describeBatch(batch);
      if (!rollout.update.spec.dryRun)
        return (await approvalFor(step, batch, rollout)) ?? { batch, description };
      await noteOutage(step, outageNote(rollout));
      return step.conclude(
        {
          state: 'Settled',
          cause: 'DryRun',
          reason: `Dry run: would delete ${description}`,
          ...outlook(rollout),
        },
        ifChanged(rollout, batchStatus(rollout, batch, batch.pods)),
      );
    },

    async deleteBatch(step, batch) {
      const gatesOf = (): Gate[] => (batch.skipsGates ? [] : gates.of(updateFacts(step.resource)));
      const checked = gatesOf();
      const pause = findPause(checked, step.signal);
      const snapshot = await observer.observeAfter(pause, step, batch);
      const { gone, due } = review(batch, snapshot);

      const held = due.length > 0 && gone.length === 0 && (await approvalFor(step, batch, snapshot));
      if (held) return held;
      const open = !(await pause) && gatesOf().every(({ id }) => checked.some((gate) => gate.id === id));
      const uids = new Set(due.map(({ uid }) => uid));
      const pods = snapshot.pods.filter(({ uid }) => uids.has(uid));
      const cleared = open && (batch.repair || (await reserve(step.kube, snapshot, batch.zone ?? '', pods)));
      const doomed = cleared ? due : [];
      if (cleared) await allOf(pods.map((pod) => deletePod(step, pod)));
      if (doomed.length > 0) step.log.info(`deleted ${describeBatch({ ...batch, pods: doomed })}`);

      const deleted = batch.pods.filter((pod) => gone.includes(pod) || doomed.includes(pod));
      const status = recordBatch(batch, deleted, snapshot);
      if (batch.foreseen && doomed.length === 0 && !status) return steps.planBatch(step);
      // Ready pods are deleted only when every other pod is ready, so such a batch means that any outage is over.
      const { set } = snapshot;
      if (set && status) await noteOutage(step, batch.repair ? outageNote({ ...snapshot, set }) : undefined);

      const description = describeBatch(batch);
      const outcome =
        deleted.length === batch.pods.length
          ? waiting(
              snapshot,
              {
                cause: 'WaitingForPods',
                reason: `Deleted ${description}; waiting for replacements`,
              },
              SLOW_START_MS,
            )
          : waiting(
              snapshot,
              { cause: 'Replanning', reason: `Planning again: no longer safe to delete ${description}` },
              REPLAN_MS,
            );
      const begun = deleted.length > 0 ? { ...batch, pods: deleted } : undefined;
      return step.conclude({ ...outcome, ...outlook(snapshot, begun) }, status);
    },
  };
  return steps;
}

async function approvalFor(
  step: RolloutStep,
  batch: Batch,
  snapshot: Snapshot,
): Promise<Conclusion | undefined> {
  const gate = gateBefore(batch, snapshot);
  return gate && step.awaitApproval({ ...gate, ...outlook(snapshot) });
}

/** An unready pod is not deleted if it has changed since the read: it may be ready now. The step fails and is retried. */
function deletePod(
  { kube }: RolloutStep,
  { namespace, name, uid, ready, version = '' }: ZonedPod,
): Promise<void> {
  if (ready) return kube.delete(Pods, { namespace, name, uid });
  return kube.deleteUnchanged(Pods, {
    metadata: { namespace, name, uid, resourceVersion: version },
  });
}

/** Call this before writing the status. Once the status has the new revision, no pod is added to the annotation. */
async function noteOutage(step: RolloutStep, note: string | undefined): Promise<void> {
  const { metadata } = step.resource;
  if (metadata.annotations?.[OUTAGE_ANNOTATION] === note) return;
  await step.kube.patch(ZoneAwareUpdates, metadata, {
    metadata: {
      resourceVersion: metadata.resourceVersion,
      annotations: { [OUTAGE_ANNOTATION]: note ?? null },
    },
  });
  await step.reread();
}

/** Compares with the defaults filled in. Upstream omits zero values, and that alone is no reason to write a status. */
function ifChanged({ update }: Rollout, status: RolloutStatus): RolloutStatus | undefined {
  return isDeepStrictEqual(update.status, status) ? undefined : status;
}
