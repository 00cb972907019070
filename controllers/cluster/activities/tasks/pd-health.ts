import { isDeleting, isReady } from 'pawl';
import { READY, waitFor, type Verdict } from '../../domain/graph.ts';
import { healthOf, type ReplicaCounts } from '../../domain/health.ts';
import { storeName, whyUnhealthy, type PdAnswer } from '../../domain/pd.ts';
import { deadStores } from '../../domain/replacement.ts';
import { perComponent } from '../../domain/schema.ts';
import { defineTask } from '../task.ts';

function verdictOn(answer: PdAnswer, { pd, tikv }: ReplicaCounts): Verdict {
  if ('unreachable' in answer) return waitFor('PDUnreachable', `PD does not answer: ${answer.unreachable}`);
  const problem = whyUnhealthy(answer, { pd: pd.replicas, tikv: tikv.replicas });
  return problem ? waitFor('PDUnhealthy', problem) : READY;
}

export const pdHealth = defineTask({
  async observe(survey) {
    // Use the counts that the operator was given. They differ from the spec's while a change is held back.
    const live = await survey.liveDatabase();
    if (!live.pd || !live.tikv) return undefined;
    const pods = await survey.pods();
    const counts = perComponent((component) => {
      const { replicas = 0, readyReplicas = 0 } = live[component] ?? {};
      // An operator that is down leaves its last status behind, so the pods must agree.
      const ready = pods[component].filter((pod) => isReady(pod) && !isDeleting(pod)).length;
      return { replicas, ready: pods[component].length > 0 ? Math.min(ready, readyReplicas) : readyReplicas };
    });
    return { answer: await survey.pd(), counts };
  },

  facts(found) {
    if (!found || 'unreachable' in found.answer) return undefined;
    const dead = deadStores(found.answer.stores ?? []).map((each) => ({
      id: each.id ?? '',
      pod: storeName(each),
    }));
    return { deadStores: dead.length > 0 ? dead : undefined };
  },

  ready(found) {
    if (!found) {
      const absent = waitFor('DatabaseNotReady', 'the database has not been created yet');
      return { ...absent, health: { outage: { reason: absent.cause, message: absent.message }, faults: [] } };
    }
    const health = healthOf(found.counts, found.answer);
    const verdict = verdictOn(found.answer, found.counts);
    const problem = health.outage ?? health.faults.find(({ reason }) => reason === 'TiDBDegraded');
    // A waiting Cluster is polled, so its recovery shows soon.
    return {
      ...(verdict === READY && problem ? waitFor('DatabaseNotReady', problem.message) : verdict),
      health,
    };
  },
});
