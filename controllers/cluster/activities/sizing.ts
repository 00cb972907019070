/** Reads what decides the size and version that the operator may be given now, and whether it has reached them. */
import type { Failure, Wait } from '../domain/graph.ts';
import { concernsPd, decideSize, sizeOf, versionOf, type Size } from '../domain/holds.ts';
import type { OperatorObjects } from '../domain/operator.ts';
import { whyUnhealthy } from '../domain/pd.ts';
import { COMPONENTS, GROUP, perComponent } from '../domain/schema.ts';
import { compareVersions, historyOf } from '../domain/versions.ts';
import { readCapacity } from './capacity.ts';
import type { Survey } from './survey.ts';

/** Sent in the same write as the change, so a crash cannot separate the two. */
export const APPLIED_AT = `${GROUP}/applied-at`;

export function appliedAtOf(objects: OperatorObjects): string | undefined {
  return objects
    .flatMap((each) => each?.metadata.annotations?.[APPLIED_AT] ?? [])
    .sort()
    .at(-1);
}

/** Whether the operator has had time to notice the last change. */
export function isSettled(objects: OperatorObjects, { means }: Survey): boolean {
  return !(Math.abs(Date.now() - Date.parse(appliedAtOf(objects) ?? '')) < means.settings.tidbSettleTime);
}

interface Decision {
  size: Size & { holds: (Wait | Failure)[] };
  startedVersion?: string;
  /** Why the database cannot be created yet. */
  unmade?: Wait | Failure;
  /** Applying `size` would begin an upgrade of a healthy database. A correction of a failed upgrade is not one. */
  beginsUpgrade: boolean;
}

export async function decide(survey: Survey): Promise<Decision> {
  const { cluster } = survey;
  const live = await survey.liveDatabase();
  const [wanted, asked, recorded] = [
    sizeOf(cluster.spec, cluster.status),
    versionOf(live),
    cluster.status?.db,
  ];
  const unproven = asked !== undefined && asked !== recorded?.startedVersion && asked !== recorded?.version;
  const pd = unproven || concernsPd(wanted, live) ? await survey.pd() : { unreachable: 'not asked' };
  const pods = Object.values(await survey.pods()).flat();
  const served = COMPONENTS.map((component) => live[component]?.servedVersion);
  const history = historyOf(asked, { recorded, served, pods, pd });
  const { lacking } = await readCapacity(survey);
  const size = decideSize(wanted, live, pd, { history, lacking });
  // Pods that start before every zone has nodes would crowd into the other zones, and their volumes keep them there.
  const [noNodes] = COMPONENTS.flatMap((component) => (live[component] ? [] : (lacking[component] ?? [])));
  const isNew = !asked && !history.started;
  // Ignore the operator's counts here. They can be briefly wrong, and a recorded version is permanent.
  const { started: startedVersion } = historyOf(asked, { recorded, served: [], pods, pd });
  const rises = asked !== undefined && compareVersions(size.version, asked) > 0;
  return {
    size,
    startedVersion,
    unmade: isNew ? (size.holds[0] ?? noNodes) : undefined,
    beginsUpgrade: rises && !history.stalled && history.started === asked,
  };
}

/** Says why, unless the operator has done all that it was asked for, and PD finds the result healthy. */
export async function whyNotAtRest(survey: Survey): Promise<string | undefined> {
  const [objects, live] = [await survey.operatorObjects(), await survey.liveDatabase()];
  const version = versionOf(live);
  if (!version || !objects.every(Boolean)) return 'the database has not been created yet';
  const replicas = perComponent((component) => live[component]?.replicas ?? 0);
  const unready = survey.operator.whyUnready(objects, { version, replicas }, isSettled(objects, survey));
  if (unready) return unready;
  const pd = await survey.pd();
  return 'unreachable' in pd ? `PD does not answer: ${pd.unreachable}` : whyUnhealthy(pd, replicas);
}
