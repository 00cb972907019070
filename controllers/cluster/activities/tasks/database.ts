/** TiDB Operator's objects. */
import { isDeleting, objectName, Pods, selectorText, some, type KubeObject } from 'pawl';
import type { Blueprint } from '../../domain/blueprint.ts';
import { DataClaims } from '../../domain/claims.ts';
import { covers } from '../../domain/compare.ts';
import { READY, waitFor, type Wait } from '../../domain/graph.ts';
import { isInUse, largestSize, whyNotModified } from '../../domain/growth.ts';
import { mostReached } from '../../domain/holds.ts';
import { guardOf, isWaived, needsLastBackup, standingOf } from '../../domain/last-backup.ts';
import { decideMoves, strandedToFree, unnoticedStops, type Moves } from '../../domain/moves.ts';
import { ownOrAbsent } from '../../domain/names.ts';
import { storesIn } from '../../domain/pd.ts';
import { notRestarted, templateAfter, templateHash } from '../../domain/restarts.ts';
import { COMPONENTS, GROUP, perComponent, type PerComponent } from '../../domain/schema.ts';
import { attributesClassName } from '../../domain/storage.ts';
import { wantsTls } from '../../domain/tls.ts';
import type { DatabasePod } from '../../domain/versions.ts';
import { readBackups } from '../backup-jobs.ts';
import { readCapacity } from '../capacity.ts';
import { assertDataIntact } from '../data.ts';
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
import { APPLIED_AT, appliedAtOf, decide, isSettled, whyNotAtRest } from '../sizing.ts';
import type { Survey } from '../survey.ts';
import { defineTask, later, thenWait, write, type Removal, type Write } from '../task.ts';
import { ourVolumes, settingPolicy } from '../volumes.ts';
import { servedCertificate } from './tls.ts';

/** Shows that Pawl set the operator's force annotation, so that Pawl never removes one that a person set. */
const FORCED = `${GROUP}/forced`;

function stamped({ desired, live }: Pair, forcing: Record<string, string> | undefined): Pair {
  const annotations = {
    ...desired.metadata.annotations,
    ...(forcing && { ...forcing, [FORCED]: 'true' }),
    [APPLIED_AT]: new Date().toISOString(),
  };
  return { live, desired: { ...desired, metadata: { ...desired.metadata, annotations } } };
}

/** The task `backups` takes the backup. */
async function awaitLastBackup(survey: Survey): Promise<Wait | undefined> {
  const { cluster } = survey;
  const guard = guardOf(cluster, 'upgrade');
  if (!needsLastBackup(cluster) || isWaived(cluster, guard)) return undefined;
  const standing = standingOf(cluster, guard, (await readBackups(survey)).attempts, Date.now());
  if ('good' in standing) return undefined;
  const { wait } = standing;
  return { ...wait, message: `The upgrade to ${cluster.spec.version} has not begun: ${wait.message}` };
}

async function planMoves(survey: Survey): Promise<Moves> {
  const [live, pods] = [await survey.liveDatabase(), await survey.pods()];
  const { destinations } = await readCapacity(survey);
  const due = COMPONENTS.some(
    (each) => live[each] && live[each].placement?.slot !== destinations[each]?.slot,
  );
  if (!due) return decideMoves({ destinations, live, pods });
  const pd = await survey.pd();
  const { restartsBrokenPods } = survey.operator;
  const up = 'unreachable' in pd || restartsBrokenPods ? [] : storesIn(pd, (is) => is === 'Up');
  const unnoticed = unnoticedStops(up, pods.tikv);
  return decideMoves({
    destinations,
    live,
    pods,
    unrest: await whyNotAtRest(survey),
    unnoticed,
    restartsBrokenPods,
  });
}

/** After a move is turned back, operator v1 would wait for a day for such a pod to hand over its leaders. */
function freeingStranded(
  { operator, plane }: Survey,
  pods: PerComponent<DatabasePod[]>,
  moves: Moves,
): Write[] {
  const { placements, wait } = moves;
  if (operator.restartsBrokenPods || !wait) return [];
  const stranded = COMPONENTS.flatMap((each) => strandedToFree(pods[each], placements[each]?.slot));
  const deletions = deleting(
    plane,
    stranded.map((object) => ({ type: Pods, object })),
  );
  return deletions.map((each) => thenWait(each, wait));
}

async function stoppingPd(survey: Survey, root: KubeObject): Promise<Removal | undefined> {
  const { operator, plane } = survey;
  const [{ suspension }, { type }] = [operator, operator.objects[0]];
  const pods = suspension && !isDeleting(root) ? (await survey.pods()).pd : [];
  if (!suspension || pods.length === 0) return undefined;
  if (covers(root, suspension)) return awaitAbsence(pods.map((object) => ({ type: Pods, object })));
  return [
    write(`suspend ${objectName(type, root.metadata)}`, () => plane.patch(type, root.metadata, suspension)),
  ];
}

const NO_CERTIFICATE = waitFor('CertificateMissing', 'TiDB has no certificate yet');

export const database = defineTask({
  async observe(survey) {
    const { cluster, names, operator, planeSpec, revision } = survey;
    const objects = await survey.operatorObjects();
    if (!objects.every(Boolean)) await assertDataIntact(survey);
    const live = await survey.liveDatabase();
    const decision = await decide(survey);
    const moves = await planMoves(survey);
    const certificate = wantsTls(cluster) ? await servedCertificate(survey) : undefined;
    const uncertified = wantsTls(cluster) && !certificate ? NO_CERTIFICATE : undefined;
    // Every other change waits too, since a new ConfigRevision may only suit the new version.
    const held =
      decision.unmade ?? uncertified ?? (decision.beginsUpgrade ? await awaitLastBackup(survey) : undefined);
    const { placements, moving } = moves;
    const blueprint: Blueprint = { cluster, names, planeSpec, revision, placements, moving, certificate };
    const pairs = operator
      .render(blueprint, decision.size, live)
      .map((desired, index) => ({ desired, live: objects[index] }));
    const found = await survey.byComponent(DataClaims);
    const claims = perComponent((component) => found[component].filter(isInUse));
    const forcing = cluster.status?.db?.version ? undefined : operator.forcing?.(objects);
    const appliedAt = appliedAtOf(objects);
    const pods = await survey.pods();
    const hashes = perComponent((component) => templateHash(blueprint, component));
    return { ...decision, held, moves, objects, live, pairs, claims, pods, hashes, forcing, appliedAt };
  },

  facts({ live, claims, pods, hashes, startedVersion, appliedAt }, { cluster }) {
    if (!appliedAt) return undefined;
    const db = { ...cluster.status?.db, appliedAt };
    if (db.replicas) db.replicas = mostReached(db.replicas, live);
    if (startedVersion) db.startedVersion = startedVersion;
    for (const component of COMPONENTS) {
      const size = largestSize(claims[component]);
      if (size) db.volumeSizes = { ...db.volumeSizes, [component]: size };
      const template = templateAfter(db.templates?.[component], hashes[component], pods[component]);
      if (template) db.templates = { ...db.templates, [component]: template };
    }
    return { db };
  },

  ensure({ objects, pairs, forcing, held, pods, moves }, survey) {
    // While the root object is being deleted, the operator would remove anything that is created again.
    if (held || allPresent(pairs) !== READY) return [];
    const writes = pairs.flatMap((each, index) => {
      const apply = applying(survey.plane, stamped(each, forcing));
      // Remove the force annotation, or the operator would restart a PD that has lost its quorum without checks.
      const stillForced = !forcing && each.live?.metadata.annotations?.[FORCED] !== undefined;
      // The root object comes first, because the groups rely on its feature gates.
      return differs(each) || stillForced ? [index === 0 ? apply : later(apply)] : [];
    });
    return writes.length > 0 || !isSettled(objects, survey) ? writes : freeingStranded(survey, pods, moves);
  },

  ready({ objects, size, held, moves, pairs, claims, pods, hashes }, survey) {
    const { cluster, operator } = survey;
    const obstacle = held ?? size.holds[0] ?? moves.wait ?? allPresent(pairs);
    if (obstacle !== READY) return obstacle;
    const problem = operator.whyUnready(objects, size, isSettled(objects, survey));
    if (problem) return waitFor('DatabaseNotReady', problem);
    const old = COMPONENTS.flatMap((each) =>
      notRestarted(cluster.status?.db?.templates?.[each], hashes[each], pods[each]),
    );
    if (old.length > 0) return waitFor('DatabaseNotReady', `the operator has not restarted ${some(old)} yet`);
    for (const component of COMPONENTS) {
      const { storage } = cluster.spec[component];
      const attributesClass = attributesClassName(survey, component);
      const unmodified = storage && whyNotModified(claims[component], storage.size, attributesClass);
      if (unmodified) return waitFor('VolumesNotModified', unmodified);
    }
    return READY;
  },

  destroy: onPlane(async (survey) => {
    const { names, operator, plane } = survey;
    const objects = await survey.operatorObjects();
    const found = operator.objects.map(({ type }, index) => ({ type, object: objects[index] }));
    const left = await oursInNamespace(survey, found);
    if (left.length > 0) {
      const [root] = objects;
      const ownRoot = left.filter(({ object }) => object === root);
      // Our groups cannot go while someone else's root object exists. Report that, rather than wait for them.
      if (ownRoot.length === 0) ownOrAbsent(names, operator.objects[0].type, root);
      // The operator deletes the groups in a safe order. Pawl deletes them itself only if the root is gone.
      const deletions = deleting(plane, root ? ownRoot : left);
      // Set Retain first: operator v2 deletes claims with their pods, which under Delete would destroy the data. That
      // holds whoever began the deletion, and whoever owns the namespace.
      const retaining = settingPolicy(survey, await ourVolumes(survey), 'Retain');
      const stopping = root && ownRoot.length > 0 ? await stoppingPd(survey, root) : undefined;
      if (stopping) return retaining.length > 0 ? retaining : stopping;
      const writes = [...retaining, ...deletions.map(later)];
      return writes.length > 0 ? writes : awaitAbsence(left);
    }

    if (objects.some(Boolean) || (await namespaceIsAnothers(survey))) return [];
    const labelSelector = selectorText({ matchLabels: operator.podLabels() });
    const pods = await plane.list(Pods, { namespace: names.namespace, labelSelector });
    return awaitAbsence(pods.map((object) => ({ type: Pods, object })));
  }),
});
