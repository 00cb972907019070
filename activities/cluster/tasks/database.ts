/** TiDB Operator's objects. */
import { READY, waitFor } from '../../../domain/cluster/graph.ts';
import { concernsPd, decideSize, mostReached, sizeOf } from '../../../domain/cluster/holds.ts';
import { assertOurs, tagsOf } from '../../../domain/cluster/names.ts';
import { GROUP } from '../../../domain/cluster/resource.ts';
import { Pods, selectorText } from '../../../domain/kubernetes.ts';
import { objectName } from '../../../domain/objects.ts';
import {
  allPresent,
  applying,
  awaitAbsence,
  deleting,
  differs,
  namespaceIsAnothers,
  onPlane,
  oursInNamespace,
  type Pair,
} from '../objects.ts';
import { defineTask, later } from '../task.ts';
import { ourVolumes, settingPolicy } from '../volumes.ts';

/** Sent with the change itself, so that no crash can separate the two. */
const APPLIED_AT = `${GROUP}/applied-at`;

function stamped({ desired, live }: Pair): Pair {
  const annotations = { ...desired.metadata.annotations, [APPLIED_AT]: new Date().toISOString() };
  return { live, desired: { ...desired, metadata: { ...desired.metadata, annotations } } };
}

export const database = defineTask({
  async observe(survey) {
    const { cluster, operator } = survey;
    const objects = await survey.operatorObjects();
    const [wanted, live] = [sizeOf(cluster.spec), await survey.liveDatabase()];
    const size = decideSize(
      wanted,
      live,
      concernsPd(wanted, live) ? await survey.pd() : { unreachable: 'not asked' },
    );
    const pairs = operator
      .render(survey, size, live)
      .map((desired, index) => ({ desired, live: objects[index] }));
    const times = objects.flatMap((object) => object?.metadata.annotations?.[APPLIED_AT] ?? []);
    return { objects, live, size, pairs, appliedAt: times.sort().at(-1) };
  },

  facts({ live, appliedAt }, { cluster }) {
    const db = cluster.status?.db;
    const reached = db?.replicas && { replicas: mostReached(db.replicas, live) };
    return appliedAt ? { db: { ...db, ...reached, appliedAt } } : undefined;
  },

  ensure(found, { plane }) {
    // While someone is deleting the root, the operator removes whatever would be made again.
    if (allPresent(found.pairs) !== READY) return [];
    return found.pairs.flatMap((each, index) => {
      const apply = applying(plane, stamped(each));
      // The root's feature gates come before the groups that rely on them.
      return differs(each) ? [index === 0 ? apply : later(apply)] : [];
    });
  },

  ready({ objects, size, pairs, appliedAt }, { operator, means }) {
    const obstacle = size.holds[0] ?? allPresent(pairs);
    if (obstacle !== READY) return obstacle;
    const fresh = Math.abs(Date.now() - Date.parse(appliedAt ?? '')) < means.settings.tidbSettleTime;
    const problem = operator.whyUnready(objects, size, !fresh);
    return problem ? waitFor('DatabaseNotReady', problem) : READY;
  },

  destroy: onPlane(async (survey) => {
    const { names, operator, plane } = survey;
    const objects = await survey.operatorObjects();
    const found = operator.objects.map(({ type }, index) => ({ type, object: objects[index] }));
    const left = await oursInNamespace(survey, found);
    if (left.length > 0) {
      const [root] = objects;
      const ownRoot = left.filter(({ object }) => object === root);
      // Our groups cannot go while another's root stays, and to wait for them would hide why.
      if (root && ownRoot.length === 0)
        assertOurs(names, objectName(operator.objects[0].type, root.metadata), tagsOf(root));
      // Groups are deleted only if they have lost their root, and so the operator that would do it in order.
      const deletions = deleting(plane, root ? ownRoot : left);
      // Operator v2 deletes claims with their pods, which under another policy would take the data too. That is
      // so whoever began the deletion, and whatever marks the namespace has.
      const writes = [...settingPolicy(survey, await ourVolumes(survey), 'Retain'), ...deletions.map(later)];
      return writes.length > 0 ? writes : awaitAbsence(left);
    }

    if (objects.some(Boolean) || (await namespaceIsAnothers(survey))) return [];
    const labelSelector = selectorText({ matchLabels: operator.podLabels() });
    const pods = await plane.list(Pods, { namespace: names.namespace, labelSelector });
    return awaitAbsence(pods.map((object) => ({ type: Pods, object })));
  }),
});
