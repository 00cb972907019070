/** The eviction webhook. It counts the pods itself, so it does not depend on the workflow or on an up-to-date status. */
import { Counter } from 'prom-client';
import {
  allOf,
  keyText,
  messageOf,
  Pods,
  unlessAbsent,
  type Admit,
  type Verdict,
  type WebhookTools,
} from 'pawl';
import { evictionOf, exemption, type Answer, type Eviction } from '../domain/eviction.ts';
import { SHARED_LABEL, ZoneDisruptionBudgets } from '../domain/resource.ts';
import { budgetFacts, covers } from '../domain/snapshot.ts';
import { Rounds } from './rounds.ts';

function verdictOf(answer: Answer): Verdict {
  // On 429, and on no other code, `kubectl drain` waits and tries again.
  if (answer.reason === 'DeniedByZdb') return { allowed: false, code: 429, message: answer.refusal };
  if (answer.reason === 'DryRun')
    return { allowed: true, warnings: [`Allowed only in a dry run: ${answer.refusal}`] };
  return { allowed: true };
}

export function startEvictions({ kube, log, metrics, scope }: WebhookTools): Admit {
  const rounds = new Rounds(kube);
  const answers = new Counter({
    name: 'zdb_eviction_status_reason',
    help: 'Evictions that were allowed or denied, by the reason.',
    labelNames: ['status', 'reason'],
    registers: [metrics],
  });

  function failed(reason: 'GetPodError' | 'GetZdbError', error: unknown, dryRun: boolean): Answer {
    if (dryRun) return { reason: 'DryRun', refusal: messageOf(error) };
    answers.inc({ status: 'denied', reason });
    throw error;
  }

  async function answer(namespace: string, eviction: Eviction, signal: AbortSignal): Promise<Answer> {
    const client = kube.withSignal(signal);
    const [pod, budgets] = await Promise.allSettled([
      client.get(Pods, { namespace, name: eviction.name }),
      client.list(ZoneDisruptionBudgets, { namespace, labelSelector: scope.selector }).catch(unlessAbsent),
    ]);
    if (pod.status === 'rejected') return failed('GetPodError', pod.reason, eviction.dryRun);
    const exempt = exemption(eviction, pod.value);
    if (exempt) return exempt;
    if (budgets.status === 'rejected') return failed('GetZdbError', budgets.reason, eviction.dryRun);

    const labels = pod.value?.metadata.labels;
    const covering = (budgets.value ?? []).map(budgetFacts).filter((budget) => covers(budget, { labels }));
    if (covering.length === 0) return { reason: 'NoZdb' };
    const dryRun = eviction.dryRun || covering.every((budget) => budget.dryRun);
    const names = covering.map(({ name }) => name);
    // Rollouts heed only a labelled budget, and no pass may have run for this one.
    const unshared = eviction.dryRun ? [] : covering.filter((budget) => !budget.shared && !budget.dryRun);
    const label = { metadata: { labels: { [SHARED_LABEL]: 'true' } } };
    return allOf(
      unshared.map((budget) => client.patch(ZoneDisruptionBudgets, budget, label).catch(unlessAbsent)),
    )
      .then(() => rounds.ask(namespace, names, eviction, signal))
      .catch((error: unknown) => failed('GetZdbError', error, dryRun));
  }

  return async (request, signal) => {
    const given = await answer(request.namespace ?? '', evictionOf(request), signal);
    const verdict = verdictOf(given);
    const status = verdict.allowed ? 'allowed' : 'denied';
    answers.inc({ status, reason: given.reason });
    const fields = { pod: keyText(request), user: request.userInfo.username, ...given };
    log[given.reason === 'NoZdb' ? 'debug' : 'info'](fields, `${status} an eviction`);
    return verdict;
  };
}
