/** KubeControllersConfiguration, merged with the settings that override it. */
import { isDeepStrictEqual } from 'node:util';
import { parseDuration, z } from 'pawl';
import type { EndpointPolicy } from './endpoints.ts';
import { DEFAULT, faultOf, field, ORIGINAL, textField, type Draft, type Stored } from './resource.ts';
import { datastoreType, durationText, type CalicoSettings } from './settings.ts';

const GRACE = '15m0s';
const COMPACTION = '10m0s';

/** Shows that Pawl wrote the status. Upstream's process never writes this, and at once replaces a status that has it. */
const SIGNATURE = { PAWL_CONTROLLERS: 'calico-node' };

const period = { reconcilerPeriod: '5m0s' };
/** Includes the sections of upstream's other controllers, because a missing section turns its controller off. */
export const DEFAULT_CONFIGURATION: Draft = {
  metadata: { name: DEFAULT },
  spec: {
    logSeverityScreen: 'Info',
    healthChecks: 'Enabled',
    etcdV3CompactionPeriod: COMPACTION,
    prometheusMetricsPort: 9094,
    controllers: {
      node: {
        ...period,
        syncLabels: 'Enabled',
        leakGracePeriod: GRACE,
        hostEndpoint: { autoCreate: 'Disabled', createDefaultHostEndpoint: 'Enabled' },
      },
      policy: period,
      workloadEndpoint: period,
      serviceAccount: period,
      namespace: period,
      loadBalancer: { assignIPs: 'AllServices' },
    },
  },
};

const toggle = z.enum(['Enabled', 'Disabled', '']).nullish();
const duration = durationText.nullish();
const hostEndpoint = z
  .object({
    autoCreate: toggle,
    createDefaultHostEndpoint: toggle,
    templates: z.array(z.unknown()).nullish(),
  })
  .nullish();

export interface Configuration {
  etcd: boolean;
  /** `leakGracePeriod`. With 0, waiting never confirms a leak. */
  graceMs: number;
  syncLabels: boolean;
  /** Absent if the configuration does not say which host endpoints are wanted. They are then left as they are. */
  endpoints?: EndpointPolicy;
  /** 0 if Pawl must not compact etcd. */
  compactionMs: number;
  /** Why nothing at all may be written. */
  readOnly?: string;
  /** The status to write. Absent if the stored status is up to date, or is upstream's. */
  status?: object;
  missing: boolean;
  problems: string[];
}

const UPSTREAM_RUNS =
  'Calico’s own node controller is on, by the status of KubeControllersConfiguration default: take node out of ' +
  'its ENABLED_CONTROLLERS, or if calico-kube-controllers is stopped for good, remove that status';
const UPSTREAM_RAN =
  `Calico’s own node controller is on, by the status of KubeControllersConfiguration default in ${ORIGINAL}: ` +
  'restart calico-kube-controllers on the new API group, or if it is stopped for good, remove that status';

function overridesUsed(given: CalicoSettings): Record<string, string> {
  const etcd = datastoreType(given) === 'etcdv3';
  const overrides = Object.entries({
    DATASTORE_TYPE: etcd ? undefined : 'kubernetes',
    SYNC_NODE_LABELS: etcd ? given.calicoSyncLabels?.toString() : undefined,
    AUTO_HOST_ENDPOINTS: given.calicoAutoHostEndpoints,
    COMPACTION_PERIOD: given.calicoCompactionPeriod,
  });
  return Object.fromEntries(overrides.filter((entry): entry is [string, string] => entry[1] !== undefined));
}

/** The fields of a status that Pawl writes. Newer CRDs fill in defaults for the other fields. */
function ourPart(status: unknown): unknown[] {
  const running = field(status, 'runningConfig');
  const node = field(field(running, 'controllers'), 'node');
  return [field(status, 'environmentVars'), field(running, 'etcdV3CompactionPeriod'), node];
}

const word = (on: boolean): string => (on ? 'Enabled' : 'Disabled');

/** Who wrote a status, and whether upstream's node controller was on then. */
function authorOf(status: unknown): 'pawl' | 'upstream' | 'upstream with node' | undefined {
  if (field(field(status, 'environmentVars'), 'PAWL_CONTROLLERS') !== undefined) return 'pawl';
  const published = field(status, 'runningConfig');
  const running = Object(field(published, 'controllers')) as object;
  if ('node' in running) return 'upstream with node';
  // Calico's tools give a new object an empty runningConfig, which does not mean that upstream is running.
  return textField(published, 'logSeverityScreen') || Object.keys(running).length > 0
    ? 'upstream'
    : undefined;
}

/** After a migration, upstream's status is still the `formerStatus` until upstream restarts on the new API group. */
export function readConfiguration(
  stored: Stored | undefined,
  given: CalicoSettings,
  formerStatus?: unknown,
): Configuration {
  const { spec } = stored ?? DEFAULT_CONFIGURATION;
  const node = field(field(spec, 'controllers'), 'node');
  const etcd = datastoreType(given) === 'etcdv3';
  const problems: string[] = [];
  /** A field that is not valid switches off what depends on it, and is never taken for its default. */
  function read<T>(from: unknown, name: string, schema: z.ZodType<T>, fix: string): T | 'invalid' {
    const { data, error } = z.object({ [name]: schema }).safeParse({ [name]: field(from, name) });
    if (error) problems.push(`KubeControllersConfiguration ${DEFAULT}: ${faultOf(error)}; ${fix}`);
    return error ? 'invalid' : (data[name] as T);
  }
  function readPeriod(from: unknown, name: string, fallback: string): string {
    const text = read(from, name, duration, 'write a duration such as 15m');
    return text === 'invalid' ? '0s' : (text ?? fallback);
  }

  const grace = readPeriod(node, 'leakGracePeriod', GRACE);
  const compaction = given.calicoCompactionPeriod ?? readPeriod(spec, 'etcdV3CompactionPeriod', COMPACTION);
  const labels = read(node, 'syncLabels', toggle, 'write Enabled or Disabled');
  const syncLabels = etcd && (given.calicoSyncLabels ?? (labels !== 'Disabled' && labels !== 'invalid'));

  const override = given.calicoAutoHostEndpoints;
  const section = override
    ? { autoCreate: word(override === 'enabled'), createDefaultHostEndpoint: undefined, templates: undefined }
    : (read(node, 'hostEndpoint', hostEndpoint, 'host endpoints are left untouched') ?? undefined);
  const { autoCreate, createDefaultHostEndpoint, templates } = section === 'invalid' ? {} : (section ?? {});
  const [create, createDefault] = [autoCreate === 'Enabled', createDefaultHostEndpoint !== 'Disabled'];
  // People remove the node section to stop upstream's controller. That must not delete the nodes' host endpoints.
  const known = section !== 'invalid' && Boolean(override ?? (stored && node));
  const endpoints = { createDefault: create && createDefault, templates: create ? (templates ?? []) : [] };

  const endpointsInUse = {
    autoCreate: word(create),
    createDefaultHostEndpoint: word(createDefault),
    ...(templates?.length && { templates }),
  };
  const status = {
    environmentVars: { ...overridesUsed(given), ...SIGNATURE },
    runningConfig: {
      etcdV3CompactionPeriod: etcd ? compaction : '0s',
      controllers: {
        node: { leakGracePeriod: grace, syncLabels: word(syncLabels), hostEndpoint: endpointsInUse },
      },
    },
  };
  const current = authorOf(stored?.status);
  const author = current ?? authorOf(formerStatus) ?? 'pawl';
  const unreadable =
    stored?.problem && `KubeControllersConfiguration ${DEFAULT} is corrupt: ${stored.problem}`;
  const readOnly = [
    given.calicoReportOnly && 'calicoReportOnly is set',
    given.selector &&
      '--selector is set, and cannot narrow this controller: a node that is gone has no labels',
    author === 'upstream with node' && (current ? UPSTREAM_RUNS : UPSTREAM_RAN),
    unreadable,
  ].find((reason): reason is string => Boolean(reason));
  const ours = author === 'pawl' && !readOnly;

  return {
    etcd,
    graceMs: parseDuration(grace) ?? 0,
    syncLabels,
    readOnly,
    missing: !stored,
    endpoints: known ? endpoints : undefined,
    compactionMs: etcd && ours ? (parseDuration(compaction) ?? 0) : 0,
    status: ours && !isDeepStrictEqual(ourPart(stored?.status), ourPart(status)) ? status : undefined,
    problems: unreadable ? [unreadable] : problems,
  };
}
