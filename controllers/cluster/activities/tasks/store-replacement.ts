/** Replaces the dead store that a person names. `database` adds the spare store that the status asks for. */
import { objectName, Pods, statusPatch, type KubeObject } from 'pawl';
import { DataClaims } from '../../domain/claims.ts';
import { waitFor, type Verdict } from '../../domain/graph.ts';
import { INSTANCES } from '../../domain/kinds.ts';
import { REPLACE_STORE } from '../../domain/names.ts';
import { poolsOf } from '../../domain/pools.ts';
import { nextMove, type Move, type Scene } from '../../domain/replacement.ts';
import { Clusters, type Replacement } from '../../domain/resource.ts';
import { whyNotAtRest } from '../sizing.ts';
import type { Survey } from '../survey.ts';
import { later, thenWait, write, type Task, type Write } from '../task.ts';

function recording({ cluster, means }: Survey, record: Replacement | undefined): Write {
  const patch = statusPatch(cluster.status ?? {}, { replacement: record }) ?? {};
  const what = record ? `the replacement of store ${record.store} as ${record.phase}` : 'no replacement';
  return write(`record ${what}`, async () => {
    if (record?.phase === 'Done')
      await means.announce('StoreReplaced', `Replaced store ${record.store} of ${record.pod}`);
    await means.control.patchStatus(Clusters, cluster, patch);
  });
}

function writesFor(survey: Survey, move: Exclude<Move, Verdict | { do: 'record' }>): Write[] {
  const { plane } = survey;
  if (move.do === 'offline')
    return [
      write(`set store ${move.store} Offline in PD`, () => survey.withPd((pd) => pd.offline(move.store))),
    ];
  if (move.do === 'delete instance') {
    const { metadata } = move.instance;
    return [
      write(`delete ${objectName(INSTANCES.tikv, metadata)}`, () => plane.delete(INSTANCES.tikv, metadata)),
    ];
  }
  const { claim, pod } = move;
  return [
    claim &&
      write(`delete ${objectName(DataClaims, claim.metadata)}`, () =>
        plane.delete(DataClaims, claim.metadata),
      ),
    // The claim goes first, or the next pod would start on the old disk.
    pod && later(write(`delete ${objectName(Pods, pod.metadata)}`, () => plane.delete(Pods, pod.metadata))),
  ].filter((each) => each !== undefined);
}

/** Operator v2 names a pod after its instance. */
async function readInstances({ names, operator, plane }: Survey): Promise<Scene['instanceOf']> {
  if (!operator.successors) return undefined;
  const instances = await plane.list(INSTANCES.tikv, { namespace: names.namespace });
  return (pod): KubeObject | undefined => instances.find(({ metadata }) => `tikv-${metadata.name}` === pod);
}

async function whyUnfinished(survey: Survey): Promise<string | undefined> {
  const { tikv } = await survey.liveDatabase();
  return (tikv?.replicas ?? 0) > survey.cluster.spec.tikv.replicas
    ? 'the spare store is still there'
    : whyNotAtRest(survey);
}

export const storeReplacement: Task = {
  applies: ({ cluster: { metadata, status } }) =>
    Boolean(metadata.annotations?.[REPLACE_STORE] ?? status?.replacement),

  async check(survey) {
    const { metadata, spec, status } = survey.cluster;
    // Read the claims before PD, so that a claim which a new store has is never taken for the dead store's.
    const { tikv: claims } = await survey.byComponent(DataClaims);
    const pd = await survey.pd();
    if ('unreachable' in pd) return waitFor('PDUnreachable', `PD does not answer: ${pd.unreachable}`);
    if (!pd.leader || !pd.stores) return waitFor('PDUnhealthy', 'PD lists no stores');
    const record = status?.replacement;
    const move = nextMove({
      request: metadata.annotations?.[REPLACE_STORE] || undefined,
      record,
      pd,
      replicas: spec.tikv.replicas,
      claims,
      pods: (await survey.pods()).tikv,
      instanceOf: await readInstances(survey),
      spreads: poolsOf(survey).some(({ component }) => component === 'tikv'),
      unrest: record?.phase === 'Finishing' ? await whyUnfinished(survey) : undefined,
    });
    if ('state' in move) return move;
    if (move.do === 'record') return [recording(survey, move.record)];
    const writes = writesFor(survey, move);
    const wait = waitFor('ReplacingStore', 'waiting for the last write to take effect');
    return writes.map((each, index) => (index === writes.length - 1 ? thenWait(each, wait) : each));
  },

  destroy: () => Promise.resolve([]),
};
