/** TiDB Operator's objects. */
import { Pods, selectorText, some } from 'pawl';
import { DataClaims } from '../../domain/claims.ts';
import { READY, waitFor, type Failure, type Wait } from '../../domain/graph.ts';
import { isInUse, largestSize, whyNotModified } from '../../domain/growth.ts';
import {
  concernsPd,
  decideSize,
  mostReached,
  needsNodes,
  sizeOf,
  versionOf,
  type LiveDatabase,
  type Size,
} from '../../domain/holds.ts';
import { ownOrAbsent } from '../../domain/names.ts';
import { notRestarted, templateAfter, templateHash } from '../../domain/restarts.ts';
import { COMPONENTS, GROUP, perComponent } from '../../domain/schema.ts';
import { attributesClassName } from '../../domain/storage.ts';
import { historyOf } from '../../domain/versions.ts';
import { poolsLacking } from '../capacity.ts';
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
import type { Survey } from '../survey.ts';
import { defineTask, later } from '../task.ts';
import { ourVolumes, settingPolicy } from '../volumes.ts';

/** Sent in the same write as the change, so a crash cannot separate the two. */
const APPLIED_AT = `${GROUP}/applied-at`;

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

interface Decision {
  size: Size & { holds: (Wait | Failure)[] };
  startedVersion?: string;
  /** Why the database cannot be created yet. */
  unmade?: Wait | Failure;
}

async function decide(survey: Survey, live: LiveDatabase): Promise<Decision> {
  const { spec, status } = survey.cluster;
  const [wanted, asked, recorded] = [sizeOf(spec), versionOf(live), status?.db];
  const unproven = asked !== undefined && asked !== recorded?.startedVersion && asked !== recorded?.version;
  const pd = unproven || concernsPd(wanted, live) ? await survey.pd() : { unreachable: 'not asked' };
  const pods = Object.values(await survey.pods()).flat();
  const served = COMPONENTS.map((component) => live[component]?.servedVersion);
  const history = historyOf(asked, { recorded, served, pods, pd });
  const lacking = needsNodes(wanted, live) ? await poolsLacking(survey) : {};
  const size = decideSize(wanted, live, pd, { history, lacking });
  // Pods that start before every zone has nodes would crowd into the other zones, and their volumes keep them there.
  const [noNodes] = COMPONENTS.flatMap((component) => (live[component] ? [] : (lacking[component] ?? [])));
  const isNew = !asked && !history.started;
  // Ignore the operator's counts here. They can be briefly wrong, and a recorded version is permanent.
  const { started: startedVersion } = historyOf(asked, { recorded, served: [], pods, pd });
  return { size, startedVersion, unmade: isNew ? (size.holds[0] ?? noNodes) : undefined };
}

export const database = defineTask({
  async observe(survey) {
    const { cluster, operator } = survey;
    const objects = await survey.operatorObjects();
    if (!objects.every(Boolean)) await assertDataIntact(survey);
    const live = await survey.liveDatabase();
    const decision = await decide(survey, live);
    const pairs = operator
      .render(survey, decision.size, live)
      .map((desired, index) => ({ desired, live: objects[index] }));
    const found = await survey.byComponent(DataClaims);
    const claims = perComponent((component) => found[component].filter(isInUse));
    const forcing = cluster.status?.db?.version ? undefined : operator.forcing?.(objects);
    const appliedAt = objects
      .flatMap((each) => each?.metadata.annotations?.[APPLIED_AT] ?? [])
      .sort()
      .at(-1);
    const pods = await survey.pods();
    const hashes = perComponent((component) => templateHash(survey, component));
    return { ...decision, objects, live, pairs, claims, pods, hashes, forcing, appliedAt };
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

  ensure({ pairs, forcing, unmade }, { plane }) {
    // While the root object is being deleted, the operator would remove anything that is created again.
    if (unmade || allPresent(pairs) !== READY) return [];
    return pairs.flatMap((each, index) => {
      const apply = applying(plane, stamped(each, forcing));
      // Remove the force annotation, or the operator would restart a PD that has lost its quorum without checks.
      const stillForced = !forcing && each.live?.metadata.annotations?.[FORCED] !== undefined;
      // The root object comes first, because the groups rely on its feature gates.
      return differs(each) || stillForced ? [index === 0 ? apply : later(apply)] : [];
    });
  },

  ready({ objects, size, unmade, pairs, claims, pods, hashes, appliedAt }, survey) {
    const { cluster, operator, means } = survey;
    const obstacle = unmade ?? size.holds[0] ?? allPresent(pairs);
    if (obstacle !== READY) return obstacle;
    const fresh = Math.abs(Date.now() - Date.parse(appliedAt ?? '')) < means.settings.tidbSettleTime;
    const problem = operator.whyUnready(objects, size, !fresh);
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
      const writes = [...settingPolicy(survey, await ourVolumes(survey), 'Retain'), ...deletions.map(later)];
      return writes.length > 0 ? writes : awaitAbsence(left);
    }

    if (objects.some(Boolean) || (await namespaceIsAnothers(survey))) return [];
    const labelSelector = selectorText({ matchLabels: operator.podLabels() });
    const pods = await plane.list(Pods, { namespace: names.namespace, labelSelector });
    return awaitAbsence(pods.map((object) => ({ type: Pods, object })));
  }),
});
