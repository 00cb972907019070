/** The settings that PD stores, which a restart does not change. */
import { hasCode, some } from 'pawl';
import type { PdApi } from '../../clients/pd.ts';
import { parseConfig } from '../../domain/config.ts';
import { failure, READY, waitFor } from '../../domain/graph.ts';
import { COPIES, planSettings, storedSettings, type PdSettings } from '../../domain/pd-settings.ts';
import { unlabelledStores } from '../../domain/pd.ts';
import { Refusal } from '../../domain/refusal.ts';
import { defineTask, write } from '../task.ts';

/** PD validates each setting against the others' present values, so a refused one is tried again after the rest. */
async function setEach(pd: PdApi, changes: PdSettings): Promise<void> {
  const refused: PdSettings = {};
  const reasons: string[] = [];
  for (const [name, value] of Object.entries(changes)) {
    await pd.set(name, value).catch((error: unknown) => {
      if (!hasCode(error, 400)) throw error;
      refused[name] = value;
      reasons.push(`${name} (${error.message})`);
    });
  }
  if (reasons.length === 0) return;
  if (reasons.length < Object.keys(changes).length) return setEach(pd, refused);
  throw new Refusal(
    'Refused',
    `PD refuses ${some(reasons)}: name a ConfigRevision with a value that it accepts`,
  );
}

export const pdSettings = defineTask({
  async observe(survey) {
    const { spec, status, metadata } = survey.cluster;
    const wanted = storedSettings(parseConfig(survey, 'pd'));
    const named = Object.keys(wanted);
    const dropped = (status?.pdSettings?.names ?? []).filter((name) => !named.includes(name));
    const current = spec.configRevisionRef?.name;
    const applied = status?.pdSettings?.revision ?? current;
    const report = (await survey.liveDatabase()).pd && (await survey.pd());
    // PD refuses a change to replication until the first store has joined.
    if (!report || 'unreachable' in report || !report.stores)
      return { record: { revision: applied, names: [...named, ...dropped].sort() } };

    const onlyReplication = [...named, ...dropped].every((name) => name.startsWith('replication.'));
    const live = onlyReplication
      ? { replication: report.replication }
      : await survey.withPd((pd) => pd.config());
    const defaults = dropped.length > 0 ? await survey.withPd((pd) => pd.defaults()) : {};
    const { changes, byHand } = planSettings({ wanted, dropped, live, defaults });
    const done = Object.keys(changes).length === 0;
    const record = {
      revision: done ? current : applied,
      names: [...named, ...dropped.filter((name) => name in changes)].sort(),
    };
    // Warn only for a Synced Cluster, because a new store gets its labels a moment after it joins.
    if (done && status?.syncedGeneration === metadata.generation)
      survey.warnings.push(...unlabelledStores(report));

    // Someone has raised max-replicas in PD. Lowering it deletes copies, so only a new revision may do that.
    const { [COPIES]: copies, ...harmless } = changes;
    const keepsCopies = Number(copies) < report.maxReplicas && applied === current;
    const surplus = keepsCopies ? `PD keeps ${report.maxReplicas} copies, not ${String(copies)}` : undefined;
    return { record, plan: { changes: keepsCopies ? harmless : changes, byHand, surplus } };
  },

  facts: ({ record }) => ({ pdSettings: record }),

  ensure({ plan }, survey) {
    const names = Object.keys(plan?.changes ?? {});
    if (!plan || names.length === 0) return [];
    return [write(`set ${some(names)} in PD`, () => survey.withPd((pd) => setEach(pd, plan.changes)))];
  },

  ready({ plan }) {
    if (!plan) return waitFor('DatabaseNotReady', 'PD does not serve yet');
    const { surplus, byHand } = plan;
    if (surplus) {
      const message = `${surplus}: name a new ConfigRevision with the ${COPIES} that you want`;
      return failure('PDSettingsDiffer', message, true);
    }
    const message = `PD keeps ${some(byHand)} from its first start: change it with pd-ctl to match the ConfigRevision`;
    return byHand.length > 0 ? failure('PDSettingsDiffer', message, true) : READY;
  },
});
