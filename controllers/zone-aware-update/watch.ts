import {
  keyText,
  Nodes,
  Pods,
  StatefulSets,
  ZONE_LABEL,
  type Cache,
  type Digester,
  type Key,
  type Watches,
} from 'pawl';
import { budgetFacts, Budgets, SHARED_BUDGETS } from './domain/budget.ts';
import { digest, forecast, isExpected, restingReason, type Digest } from './domain/digest.ts';
import { ZoneAwareUpdates } from './domain/resource.ts';
import {
  podFacts,
  setFacts,
  setKeyOf,
  updateFacts,
  type PodFacts,
  type Snapshot,
  type UpdateFacts,
} from './domain/snapshot.ts';

export function watch(watches: Watches): Digester<Digest | undefined> {
  const driving = (set: Key): UpdateFacts[] => updatesBySet(keyText(set));
  const drivingPod = ({ namespace, owner }: PodFacts): Key[] => driving({ namespace, name: owner.name });

  const updates = watches.watch(ZoneAwareUpdates, {
    keep: updateFacts,
    affects: (update) => [update, ...driving(setKeyOf(update))],
  });
  const sets = watches.watch(StatefulSets, { keep: setFacts, affects: driving });
  const pods = watches.watch(Pods, { keep: podFacts, affects: drivingPod });
  const nodes = watches.watch(Nodes, {
    keep: ({ metadata }) => ({ name: metadata.name, zone: metadata.labels?.[ZONE_LABEL] || undefined }),
    affects: ({ name }) => podsByNode(name).flatMap(drivingPod),
  });
  const budgets = watches.watch(Budgets, {
    optional: true,
    advisory: true,
    labelSelector: SHARED_BUDGETS,
    keep: budgetFacts,
    affects: ({ namespace = '' }) => updatesIn(namespace),
  });
  const budgetsIn = budgets.index(({ namespace }) => namespace);
  const updatesIn = updates.index(({ namespace }) => namespace);
  const updatesBySet = updates.index((update) => keyText(setKeyOf(update)));
  const podsByOwner = pods.index(({ owner }) => owner.uid);
  const podsByNode = pods.index(({ node }) => node);
  addGauges(watches, updates);

  function fromCaches<R>(decide: (snapshot: Snapshot) => R): (key: Key) => R | undefined {
    return (key) => {
      const update = updates.get(key);
      if (!update) return undefined;
      const set = sets.get(setKeyOf(update));
      const zoned = (set ? podsByOwner(set.uid) : []).map((pod) => ({
        ...pod,
        zone: pod.node === undefined ? undefined : nodes.get({ name: pod.node })?.zone,
      }));
      return decide({
        now: Date.now(),
        update,
        rivals: driving(setKeyOf(update)),
        set,
        pods: zoned,
        budgets: budgetsIn(update.namespace ?? ''),
      });
    };
  }

  return {
    digest: fromCaches(digest),
    forecast: fromCaches(forecast),
    restingReason: fromCaches(restingReason),
    isExpected: (before, after) => before !== undefined && after !== undefined && isExpected(before, after),
  };
}

/** The gauges have upstream's names and labels, so existing dashboards and alerts keep working. */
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
