import { rolloutSteps } from '../activities/zone-aware-update/steps.ts';
import { keyText, Nodes, Pods, StatefulSets, ZONE_LABEL, type Key } from '../domain/kubernetes.ts';
import { digest, forecast, isExpected, type Digest } from '../domain/zone-aware-update/digest.ts';
import { crd, ZoneAwareUpdates } from '../domain/zone-aware-update/resource.ts';
import { settings } from '../domain/zone-aware-update/settings.ts';
import {
  podFacts,
  setFacts,
  targetOf,
  updateFacts,
  type PodFacts,
  type Snapshot,
  type UpdateFacts,
} from '../domain/zone-aware-update/snapshot.ts';
import { defineController, defineReconciler, type Digester, type Watches } from './controller.ts';
import type { Cache } from './watcher/cache.ts';

export const zoneAwareUpdate = defineController({
  name: 'zone-aware-update',
  reconcilers: [defineReconciler({ resource: ZoneAwareUpdates, steps: rolloutSteps, watch })],
  crds: [crd],
  permissions: () => [
    { type: StatefulSets, verbs: ['get'] },
    { type: StatefulSets, subresource: 'status', verbs: ['patch'] },
    { type: Pods, verbs: ['list', 'delete'] },
    { type: Nodes, verbs: ['get'] },
  ],
  settings,
  workflows: new URL('../workflows/zone-aware-update.js', import.meta.url),
});

function watch(watches: Watches): Digester<Digest | undefined> {
  const driving = (set: Key): UpdateFacts[] => updatesByTarget(keyText(set));
  const drivingPod = ({ namespace, owner }: PodFacts): Key[] => driving({ namespace, name: owner.name });

  const updates = watches.watch(ZoneAwareUpdates, {
    keep: updateFacts,
    affects: (update) => [update, ...driving(targetOf(update))],
  });
  const sets = watches.watch(StatefulSets, { keep: setFacts, affects: driving });
  const pods = watches.watch(Pods, { keep: podFacts, affects: drivingPod });
  const nodes = watches.watch(Nodes, {
    keep: ({ metadata }) => ({ name: metadata.name, zone: metadata.labels?.[ZONE_LABEL] || undefined }),
    affects: ({ name }) => podsByNode(name).flatMap(drivingPod),
  });
  const updatesByTarget = updates.index((update) => keyText(targetOf(update)));
  const podsByOwner = pods.index(({ owner }) => owner.uid);
  const podsByNode = pods.index(({ node }) => node);
  addGauges(watches, updates);

  function fromCaches<R>(decide: (snapshot: Snapshot) => R): (key: Key) => R | undefined {
    return (key) => {
      const update = updates.get(key);
      if (!update) return undefined;
      const set = sets.get(targetOf(update));
      const zoned = (set ? podsByOwner(set.uid) : []).map((pod) => ({
        ...pod,
        zone: pod.node === undefined ? undefined : nodes.get({ name: pod.node })?.zone,
      }));
      return decide({ now: Date.now(), update, rivals: driving(targetOf(update)), set, pods: zoned });
    };
  }

  return {
    digest: fromCaches(digest),
    forecast: fromCaches(forecast),
    isExpected: (before, after) => before !== undefined && after !== undefined && isExpected(before, after),
  };
}

/** Upstream's names and labels, so that existing dashboards and alerts carry on. */
function addGauges(watches: Watches, updates: Cache<UpdateFacts>): void {
  function gauge(
    name: string,
    help: string,
    labels: string[],
    samples: (update: UpdateFacts) => [string[], number][],
  ): void {
    watches.gauge(name, help, ['namespace', 'zau', ...labels], (key) => {
      const update = updates.get(key);
      return (update ? samples(update) : []).map(([rest, value]) => [
        [key.namespace ?? '', key.name, ...rest],
        value,
      ]);
    });
  }
  function single(name: string, help: string, value: (update: UpdateFacts) => number | boolean): void {
    gauge(name, help, [], (update) => [[[], Number(value(update))]]);
  }
  single('zau_status_update_step', 'Batches deleted in this rollout.', ({ status }) => status.updateStep);
  single('zau_status_deleted_replicas', 'Pods in the last batch.', ({ status }) => status.deletedReplicas);
  single('zau_dryrun_enabled', '1 in a dry run.', ({ spec }) => spec.dryRun ?? false);
  single(
    'zau_paused_rollout',
    '1 while an alarm or query holds the rollout.',
    ({ status }) => status.pausedRollout,
  );
  gauge('zau_status_old_replicas', 'Old pods in a zone, before the last batch.', ['zone'], ({ status }) =>
    Object.entries(status.oldReplicas).map(([zone, pods]) => [[zone], pods]),
  );
}
