import { isDeepStrictEqual } from 'node:util';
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
import { ZoneDisruptionBudgets, type BudgetStatus } from './domain/resource.ts';
import {
  budgetFacts,
  covers,
  podFacts,
  setFacts,
  type BudgetFacts,
  type PodFacts,
} from './domain/snapshot.ts';
import { outcomeOf, tally, type Tally } from './domain/tally.ts';

interface Digest {
  /** What a pass would write. */
  wanted: { status: BudgetStatus; uncertain: boolean; shared: true };
  stored: { status: BudgetStatus; uncertain: boolean; shared: boolean };
}

export function watch(watches: Watches): Digester<Digest | undefined> {
  function counting(pod: PodFacts): Key[] {
    const key = { namespace: pod.namespace, name: pod.set ?? '' };
    const relatives = [pod, sets.get(key) ?? pod, ...podsBySet(keyText(key))];
    return budgetsIn(pod.namespace ?? '').filter((budget) => relatives.some((each) => covers(budget, each)));
  }

  const budgets = watches.watch(ZoneDisruptionBudgets, {
    labelSelector: watches.scope.selector,
    keep: budgetFacts,
    affects: (budget) => [budget],
  });
  const sets = watches.watch(StatefulSets, {
    keep: setFacts,
    affects: ({ namespace = '' }) => budgetsIn(namespace),
  });
  const pods = watches.watch(Pods, { keep: podFacts, affects: counting });
  const nodes = watches.watch(Nodes, {
    keep: ({ metadata }) => ({ name: metadata.name, zone: metadata.labels?.[ZONE_LABEL] || undefined }),
    affects: ({ name }) => podsByNode(name).flatMap(counting),
  });
  const budgetsIn = budgets.index(({ namespace }) => namespace);
  const setsIn = sets.index(({ namespace }) => namespace);
  const podsIn = pods.index(({ namespace }) => namespace);
  const podsBySet = pods.index(({ namespace, set }) => set && keyText({ namespace, name: set }));
  const podsByNode = pods.index(({ node }) => node);
  addGauges(watches, budgets);

  function counted(budget: BudgetFacts): Tally {
    const { namespace = '' } = budget;
    const zoned = podsIn(namespace).map((pod) =>
      pod.node !== undefined && covers(budget, pod)
        ? { ...pod, zone: nodes.get({ name: pod.node })?.zone }
        : pod,
    );
    return tally({ now: Date.now(), budget, sets: setsIn(namespace), pods: zoned });
  }

  return {
    digest(key) {
      const budget = budgets.get(key);
      if (!budget || budget.problem) return undefined;
      const { status, uncertain } = counted(budget);
      return {
        wanted: { status, uncertain, shared: true },
        stored: { status: budget.status, uncertain, shared: budget.shared },
      };
    },
    restingReason(key) {
      const budget = budgets.get(key);
      if (!budget?.shared || budget.problem) return undefined;
      const found = counted(budget);
      const { cause, reason, recheckMs } = outcomeOf(found, Date.now());
      const isCalm = cause === 'Healthy' && recheckMs === undefined;
      return isCalm && isDeepStrictEqual(found.status, budget.status) ? reason : undefined;
    },
    // A pass's own write needs no further pass.
    isExpected: (before, after) =>
      isDeepStrictEqual(before?.wanted, after?.wanted) && isDeepStrictEqual(after?.wanted, after?.stored),
  };
}

const PER_ZONE = [
  ['zdb_status_current_healthy', 'currentHealthy', 'Healthy pods in a zone.'],
  [
    'zdb_status_current_unhealthy',
    'currentUnhealthy',
    'Pods in a zone that are down, missing or about to be deleted.',
  ],
  ['zdb_status_desired_healthy', 'desiredHealthy', 'How many pods of a zone must stay healthy.'],
  ['zdb_status_expected_pods', 'expectedPods', 'Pods in a zone, including missing ones.'],
  ['zdb_status_disruptions_allowed', 'disruptionsAllowed', 'How many more pods of a zone may be disrupted.'],
] as const;

/** The gauges have upstream's names and labels, so existing dashboards and alerts keep working. */
function addGauges(watches: Watches, budgets: Cache<BudgetFacts>): void {
  function gauge(
    name: string,
    help: string,
    labels: string[],
    samples: (budget: BudgetFacts) => [string[], number][],
  ): void {
    watches.gauge(name, help, ['namespace', 'zdb', ...labels], (key) => {
      const budget = budgets.get(key);
      return (budget ? samples(budget) : []).map(([rest, value]) => [
        [key.namespace ?? '', key.name, ...rest],
        value,
      ]);
    });
  }
  for (const [name, field, help] of PER_ZONE)
    gauge(name, help, ['zone'], ({ status }) =>
      Object.entries(status[field]).map(([zone, pods]) => [[zone], pods]),
    );
  gauge('zdb_status_zones_unhealthy', 'Zones that have an unhealthy pod.', [], ({ status }) => [
    [[], Object.values(status.currentUnhealthy).filter((pods) => pods > 0).length],
  ]);
  gauge('zdb_dryrun_enabled', '1 in a dry run.', [], ({ dryRun }) => [[[], Number(dryRun)]]);
}
