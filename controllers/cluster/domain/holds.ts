/** The changes to a running database that must wait, or never happen. A held field keeps its live value. */
import { some } from 'pawl';
import type { Placement } from './blueprint.ts';
import { failure, waitFor, type Failure, type Wait } from './graph.ts';
import { storesIn, whyUnhealthy, type PdAnswer } from './pd.ts';
import { OLDEST_VERSION, type Spec, type Status } from './resource.ts';
import { COMPONENTS, perComponent, type PerComponent } from './schema.ts';
import { compareVersions, newest, type VersionHistory } from './versions.ts';

interface LiveComponent {
  version: string;
  replicas: number;
  readyReplicas: number;
  /** A version in which the operator's status shows a ready replica. */
  servedVersion?: string;
  attributesClass?: string;
  placement?: Placement;
  /** Operator v1 has not finished restarting the pods, so it makes a deleted one as it was before. */
  restarting?: boolean;
  /** The operator refuses another count for now. */
  replicasFixed?: boolean;
  /** Given a higher count, the operator first takes back the stores that are leaving. */
  recallsStores?: boolean;
  /** How many pods the operator has yet to remove for an earlier, lower count. */
  unremoved?: number;
}

/** What the operator's objects ask for now. A component is absent until it is first applied. */
export type LiveDatabase = Partial<PerComponent<LiveComponent>>;

export interface Size {
  version: string;
  replicas: PerComponent<number>;
}

/** The newest version that the operator was given, so that a partly applied upgrade counts as begun. */
export function versionOf(live: LiveDatabase): string | undefined {
  return newest(COMPONENTS.map((component) => live[component]?.version));
}

/** It includes the spare store that a replacement may need. */
export function sizeOf(spec: Spec, status?: Status): Size {
  const spare = status?.replacement?.spare ? 1 : 0;
  const replicas = perComponent((component) => spec[component].replicas + (component === 'tikv' ? spare : 0));
  return { version: spec.version, replicas };
}

/** The most replicas that have been ready. They hold data even if a scale-out never ends, so they keep their nodes. */
export function mostReached(recorded: PerComponent<number>, live: LiveDatabase): PerComponent<number> {
  return perComponent((component) => {
    const { replicas = 0, readyReplicas = 0 } = live[component] ?? {};
    // A rollout's extra pod does not count.
    return Math.max(recorded[component], Math.min(replicas, readyReplicas));
  });
}

/** Whether `decideSize` needs PD's answer. */
export function concernsPd(wanted: Size, live: LiveDatabase): boolean {
  const scales = live.tikv !== undefined && live.tikv.replicas !== wanted.replicas.tikv;
  return scales || wanted.version !== (versionOf(live) ?? wanted.version);
}

function whyNotScale(
  { replicas: from, recallsStores, unremoved = 0 }: LiveComponent,
  to: number,
  pd: PdAnswer,
): string | undefined {
  if (to > from && recallsStores) return undefined;
  if ('unreachable' in pd)
    return to < from || unremoved > 0 ? `PD does not answer: ${pd.unreachable}` : undefined;
  const leaving = storesIn(pd, (state) => state === 'Offline');
  if (leaving.length > 0) return `${some(leaving)} is still handing over its data`;
  const up = storesIn(pd, (state) => state === 'Up').length;
  if (to > from) {
    // A pod whose store is removed can never join again, and a higher count would make the operator keep that pod.
    // With too few stores Up the operator removes none, and then more stores are the cure.
    const cannotBegin = up <= pd.maxReplicas && (pd.stores?.length ?? 0) >= from + unremoved;
    return unremoved > 0 && !cannotBegin ? 'the operator has not finished the last scale-in' : undefined;
  }
  if (to < pd.maxReplicas) return `PD keeps ${pd.maxReplicas} copies of the data (max-replicas)`;
  const ailing = storesIn(pd, (state) => state !== 'Up');
  if (ailing.length > 0) return `${some(ailing)} is not Up`;
  // Stores that have yet to register would otherwise count as room for the data.
  return up < to ? `only ${up} stores are Up` : undefined;
}

function whyNotUpgrade(wanted: Size, live: LiveDatabase, pd: PdAnswer): string | undefined {
  const short = COMPONENTS.find((component) => {
    const count = wanted.replicas[component];
    return live[component]?.replicas !== count || live[component].readyReplicas !== count;
  });
  if (short) return `${short} does not have exactly ${wanted.replicas[short]} ready replicas yet`;
  return 'unreachable' in pd ? `PD does not answer: ${pd.unreachable}` : whyUnhealthy(pd, wanted.replicas);
}

/** Why the operator is not given `wanted.version`. */
function versionHold(
  wanted: Size,
  live: LiveDatabase,
  pd: PdAnswer,
  { started, stalled }: VersionHistory,
): Wait | Failure | undefined {
  const { version } = wanted;
  const asked = versionOf(live);
  if (started && compareVersions(version, started) < 0) {
    const message = `spec.version ${version} is below ${started}, which has run, and TiDB cannot be downgraded: set it back`;
    return failure('DowngradeRefused', message, true);
  }
  if (compareVersions(version, OLDEST_VERSION) < 0) {
    const fix = `raise it to ${OLDEST_VERSION} or later${started ? ', and set the password yourself' : ''}`;
    return failure('Invalid', `spec.version ${version} leaves root with no password: ${fix}`, true);
  }
  if (!asked || version === asked) return undefined;

  if (compareVersions(version, asked) < 0) {
    // PD is upgraded first, and remembers the version that each member last started in.
    const mayHaveRun = live.pd?.version === asked && live.pd.readyReplicas > 0 && !stalled;
    const message = `Only PD can say that ${asked} never ran, and it does not answer`;
    return mayHaveRun && 'unreachable' in pd
      ? waitFor('UpgradeBlocked', `${message}: ${pd.unreachable}`)
      : undefined;
  }
  // A correction does not wait for a healthy database, since the wrong version is what makes it unhealthy.
  const corrects = stalled === true || started !== asked;
  const why = !corrects && whyNotUpgrade(wanted, live, pd);
  return why ? waitFor('UpgradeBlocked', `The upgrade to ${version} has not begun: ${why}`) : undefined;
}

interface Circumstances {
  /** If absent, the version that the operator was given is assumed to have run. */
  history?: VersionHistory;
  /** The components whose node pools are not ready for more pods. */
  lacking?: Partial<PerComponent<Wait>>;
}

/** What may be applied now. `holds` says why that differs from `wanted`, with failures first. */
export function decideSize(
  wanted: Size,
  live: LiveDatabase,
  pd: PdAnswer,
  { history = { started: versionOf(live) }, lacking = {} }: Circumstances = {},
): Size & { holds: (Wait | Failure)[] } {
  const holds: (Wait | Failure)[] = [];
  const replicas = { ...wanted.replicas };

  for (const component of COMPONENTS) {
    const [wait, count] = [lacking[component], live[component]?.replicas];
    if (!wait || count === undefined || count >= replicas[component]) continue;
    holds.push(
      waitFor(wait.cause, `${component} stays at ${count}, not ${replicas[component]}: ${wait.message}`),
    );
    replicas[component] = count;
  }
  // An upgrade needs no new node, so it does not wait for replicas that do.
  const hold = versionHold({ version: wanted.version, replicas }, live, pd, history);

  if (live.tikv && live.tikv.replicas !== replicas.tikv) {
    const why = whyNotScale(live.tikv, replicas.tikv, pd);
    if (why) {
      holds.push(
        waitFor('ScaleBlocked', `TiKV stays at ${live.tikv.replicas}, not ${replicas.tikv}: ${why}`),
      );
      replicas.tikv = live.tikv.replicas;
    }
  }
  if (live.pd?.replicasFixed && live.pd.replicas !== replicas.pd) {
    holds.push(waitFor('ScaleBlocked', `PD stays at ${live.pd.replicas} until it has bootstrapped`));
    replicas.pd = live.pd.replicas;
  }

  if (!hold) return { version: wanted.version, replicas, holds };
  const version = versionOf(live) ?? history.started ?? wanted.version;
  return { version, replicas, holds: hold.state === 'Failed' ? [hold, ...holds] : [...holds, hold] };
}
