/** Which versions of TiDB have run. A version that has run may have changed the data, which rules out a downgrade. */
import type { Pod } from 'pawl';
import type { Toleration } from './kinds.ts';
import type { PdAnswer } from './pd.ts';
import type { Status } from './resource.ts';
import { COMPONENTS } from './schema.ts';

const NO_IMAGE = ['ErrImagePull', 'ImagePullBackOff', 'ErrImageNeverPull', 'InvalidImageName'];

interface ContainerState {
  waiting?: { reason?: string };
  running?: object;
  terminated?: object;
}

export interface DatabasePod extends Pod {
  spec: Pod['spec'] & { tolerations?: Toleration[] };
  status?: Pod['status'] & {
    containerStatuses?: { name: string; state?: ContainerState; lastState?: ContainerState }[];
  };
}

export interface VersionHistory {
  /** The newest version in which any PD, TiKV or TiDB process has started. */
  started?: string;
  /** The move to the operator's version is unfinished, and a pod cannot get the image. */
  stalled?: boolean;
}

export function compareVersions(a: string, b: string): number {
  return a.localeCompare(b, 'en', { numeric: true });
}

export function newest(versions: (string | undefined)[]): string | undefined {
  return versions
    .filter((version) => version !== undefined)
    .sort(compareVersions)
    .at(-1);
}

/** Of an image or a build. PD says `v8.5.2` and TiKV `8.5.2`, and a private build adds a suffix. */
export function versionIn(text: string | undefined): string | undefined {
  const [, digits] = /(?:^|:)v?(\d+\.\d+\.\d+)(?:[-+@][^/]*)?$/.exec(text ?? '') ?? [];
  return digits && `v${digits}`;
}

/** Both operators name a pod's main container after its component. */
function mainContainers(pods: DatabasePod[]): { version?: string; started: boolean; waitsFor?: string }[] {
  return pods.flatMap(({ spec, status }) =>
    spec.containers
      .filter(({ name }) => COMPONENTS.some((component) => component === name))
      .map(({ name, image }) => {
        const { state, lastState } = status?.containerStatuses?.find((each) => each.name === name) ?? {};
        const started = Boolean(state?.running ?? state?.terminated ?? lastState?.terminated);
        return { version: versionIn(image), started, waitsFor: state?.waiting?.reason };
      }),
  );
}

export interface Witnesses {
  recorded: Status['db'];
  /**
   * The versions in which the operator's status shows a ready replica. The operator briefly counts a pod that it is
   * about to replace, so these are used only when no pod can be seen.
   */
  served: (string | undefined)[];
  pods: DatabasePod[];
  pd: PdAnswer;
}

/** One source is enough to show that a version ran, since each can forget: pods are replaced, and PD can be down. */
export function historyOf(
  asked: string | undefined,
  { recorded, served, pods, pd }: Witnesses,
): VersionHistory {
  const containers = mainContainers(pods);
  const processes = 'unreachable' in pd ? [] : [...pd.members, ...(pd.stores ?? [])];
  const versions = [
    recorded?.version,
    recorded?.startedVersion,
    ...(containers.length > 0 ? [] : served),
    ...containers.filter(({ started }) => started).map(({ version }) => version),
    ...processes.map(({ version }) => versionIn(version)),
  ];
  return {
    // Ignore a version above the operator's. It is a private build's number, or a person has downgraded by hand.
    started: newest(versions.filter((each) => !asked || !each || compareVersions(each, asked) <= 0)),
    stalled:
      recorded?.version !== asked &&
      containers.some(({ version, waitsFor = '' }) => version === asked && NO_IMAGE.includes(waitsFor)),
  };
}
