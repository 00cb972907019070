/** Feature flags: annotations that get their defaults from a Cluster's phase and the installation's gates. */
import { hasFinalizer, isDeleting, z } from 'pawl';
import { absentAnnotations, AUDIT_TAG, FINALIZER, ID, idOf, PROJECT, TENANT, type Tags } from './names.ts';
import { phaseOf, type Cluster, type Warning } from './resource.ts';
import { GROUP, type Provider } from './schema.ts';

const GATES = [
  'EnableGracefulShutdownForExisting',
  'RemoveNEGAnnotationForExisting',
  'SetPriorityClass',
  'UseProxyGatewayIngress',
  'UseTiDBOperatorV2',
  'UseVolumeAttributesClass',
] as const;
type Gate = (typeof GATES)[number];

const GATE_RULE = new RegExp(`^(${GATES.join('|')})=(all|(tenant|project):[\\w.-]{1,63})$`);

/** Rules such as `SetPriorityClass=all` and `UseTiDBOperatorV2=tenant:42`. Any that matches opens its gate. */
export const gatesSchema = z
  .string()
  .default('')
  .transform((list) => list.split(',').flatMap((rule) => rule.trim() || []))
  .refine((rules) => rules.every((rule) => GATE_RULE.test(rule)), {
    error: `must be a list of GATE=all, GATE=tenant:ID or GATE=project:ID, with GATE one of ${GATES.join(', ')}`,
  });

export function isOpen(rules: string[], gate: Gate, { metadata: { labels = {} } }: Cluster): boolean {
  const scopes = ['all', `tenant:${labels[TENANT] ?? ''}`, `project:${labels[PROJECT] ?? ''}`];
  return scopes.some((scope) => rules.includes(`${gate}=${scope}`));
}

interface Situation {
  pending: boolean;
  running: boolean;
  gke: boolean;
  eks: boolean;
  balanced: boolean;
  open: (gate: Gate) => boolean;
}

/** When each flag is turned on, unless its annotation is there already. */
const DEFAULTS = {
  'expose-replayer-path': ({ pending }) => pending,
  'expose-oom-path': ({ pending }) => pending,
  'dedicated-sg': ({ pending }) => pending,
  'spread-replicas': ({ pending }) => pending,
  'sql-tls': ({ pending, balanced }) => pending && balanced,
  'mount-options': ({ pending, eks }) => pending && eks,
  'cross-zone': ({ pending, eks, balanced }) => pending && eks && balanced,
  'graceful-shutdown': ({ gke, pending, running, open }) =>
    gke && (pending || (running && open('EnableGracefulShutdownForExisting'))),
  'remove-neg-annotation': ({ gke, pending, running, open }) =>
    gke && (pending || (running && open('RemoveNEGAnnotationForExisting'))),
  'priority-class': ({ pending, open }) => pending && open('SetPriorityClass'),
  'operator-v2': ({ pending, open }) => pending && open('UseTiDBOperatorV2'),
  'disable-v2-pd-readiness-probe': ({ pending, open }) => pending && open('UseTiDBOperatorV2'),
} satisfies Record<string, (situation: Situation) => boolean>;

/** The older annotations from which these flags take their values. */
const FORMERLY = { 'at-rest-encryption': `${GROUP}/kms-enabled`, cmek: `${GROUP}/cmek-enabled` };

export type Flag = keyof typeof DEFAULTS | keyof typeof FORMERLY | 'volume-attributes-class';

const FROZEN: Flag[] = ['at-rest-encryption', 'cmek', 'dedicated-sg', 'operator-v2'];

export function annotationOf(flag: Flag): string {
  return `feature.${GROUP}/${flag}`;
}

function annotated({ metadata }: Cluster, flag: Flag): string | undefined {
  return metadata.annotations?.[annotationOf(flag)];
}

export function isOn(cluster: Cluster, flag: Flag): boolean {
  return cluster.status?.frozenFeatures?.[flag] ?? annotated(cluster, flag) === 'true';
}

export function frozenFeatures(cluster: Cluster): Record<string, boolean> {
  return Object.fromEntries(FROZEN.map((flag) => [flag, isOn(cluster, flag)]));
}

export function frozenWarnings(cluster: Cluster): Warning[] {
  return FROZEN.filter((flag) => isOn(cluster, flag) !== (annotated(cluster, flag) === 'true')).map(
    (flag) => ({
      reason: 'FeatureFrozen',
      message: `${annotationOf(flag)} was fixed at ${String(isOn(cluster, flag))} on creation, and a change has no effect`,
    }),
  );
}

/** The annotations to add before any task runs. An existing annotation is never changed. */
export function missingAnnotations(
  cluster: Cluster,
  provider: Provider,
  { gates, auditTag }: { gates: string[]; auditTag?: string },
): Record<string, string> {
  if (isDeleting(cluster)) return {};
  const present = cluster.metadata.annotations ?? {};
  const situation: Situation = {
    // A restored Cluster has no phase but has the finalizer. It is not new, and must keep its operator.
    pending: phaseOf(cluster) === 'Pending' && !hasFinalizer(cluster, FINALIZER),
    running: phaseOf(cluster) === 'Running',
    gke: provider === 'gke',
    eks: provider === 'eks',
    balanced: cluster.spec.service.type !== 'ClusterIP',
    open: (gate) => isOpen(gates, gate, cluster),
  };
  const wanted: Tags = { [ID]: idOf(cluster), [AUDIT_TAG]: situation.pending ? auditTag : undefined };
  for (const [flag, old] of Object.entries(FORMERLY)) wanted[annotationOf(flag as Flag)] = present[old];
  for (const [flag, applies] of Object.entries(DEFAULTS))
    if (applies(situation)) wanted[annotationOf(flag as Flag)] = 'true';
  return absentAnnotations(cluster, wanted);
}

/** Whether `volume-attributes-class` is to be turned on, provided that the data plane supports it. */
export function wantsAttributesClass(
  cluster: Cluster,
  provider: Provider,
  diskType: string | undefined,
  gates: string[],
): boolean {
  const capable = provider === 'eks' || (provider === 'gke' && diskType === 'hyperdisk-balanced');
  const due =
    phaseOf(cluster) === 'Creating'
      ? isOpen(gates, 'UseVolumeAttributesClass', cluster)
      : phaseOf(cluster) === 'Running' && provider === 'gke';
  return (
    capable && due && !isDeleting(cluster) && annotated(cluster, 'volume-attributes-class') === undefined
  );
}
