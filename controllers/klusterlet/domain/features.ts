/** Feature gates, and the specs that Pawl refuses. */
import { dnsLabel, oneLine, parseDuration } from 'pawl';
import { AUTH_TYPES, authTypeOf } from './drivers.ts';
import { isTag } from './images.ts';
import { asksForHosting, BOOTSTRAP_SECRET, isHosted, RELEASE, type Klusterlet } from './resource.ts';
import { CLUSTER_ARN, type Spec } from './spec.ts';

/** Each gate that an agent knows, and whether it is on by default. */
const KNOWN_GATES = {
  registrationConfiguration: new Map([
    ['ClusterClaim', true],
    ['AddonManagement', true],
    ['ClusterProperty', false],
    ['MultipleHubs', false],
    ['V1beta1CSRAPICompatibility', false],
  ]),
  workConfiguration: new Map([
    ['ExecutorValidatingCaches', false],
    ['RawFeedbackJsonString', false],
  ]),
};
type Block = keyof typeof KNOWN_GATES;
const BLOCKS = Object.keys(KNOWN_GATES) as Block[];

const MODES = ['Default', 'Singleton', 'Hosted', 'SingletonHosted'];
/** Each hub's bootstrap Secret may be tried in one step. */
const MAX_HUBS = 32;

/** Each mention of a gate, and whether it says on. As with upstream, any mention that departs from the default wins. */
function chosen(spec: Spec, block: Block): [string, boolean][] {
  return spec[block]?.featureGates?.map(({ feature, mode }) => [feature, mode === 'Enable']) ?? [];
}

export function isEnabled(
  spec: Spec | undefined,
  gate: 'ClusterProperty' | 'MultipleHubs' | 'NetworkPolicies',
): boolean {
  return chosen(spec ?? {}, 'registrationConfiguration').some(([feature, on]) => on && feature === gate);
}

/** The Secrets that the agents may join a hub with, in order of preference. */
export function bootstrapSecrets(spec: Spec = {}): string[] {
  if (!isEnabled(spec, 'MultipleHubs')) return [BOOTSTRAP_SECRET];
  const { type, localSecretsConfig } = spec.registrationConfiguration?.bootstrapKubeConfigs ?? {};
  const listed = type === 'LocalSecrets' ? localSecretsConfig?.kubeConfigSecrets : [];
  return listed?.map(({ name = '' }) => name) ?? [];
}

export function gateFlags(spec: Spec, block: Block): string[] {
  return chosen(spec, block)
    .filter(([feature, on]) => KNOWN_GATES[block].get(feature) === !on)
    .map(([feature, on]) => `--feature-gates=${feature}=${String(on)}`);
}

export function unknownGates(spec: Spec): string[] {
  // `NetworkPolicies` is for the operator, and no agent is told of it.
  const isKnown = (block: Block, feature: string): boolean =>
    KNOWN_GATES[block].has(feature) ||
    (block === 'registrationConfiguration' && feature === 'NetworkPolicies');
  return BLOCKS.flatMap((block) =>
    chosen(spec, block).flatMap(([feature]) =>
      isKnown(block, feature) ? [] : `${oneLine(feature).slice(0, 80)} in spec.${block}`,
    ),
  );
}

function refuse(what: string, fix: string): string {
  return oneLine(`spec.${what}, which Pawl does not support: ${fix}`);
}

function whyBadMode(klusterlet: Klusterlet): string | undefined {
  const mode = klusterlet.spec?.deployOption?.mode || 'Default';
  if (!MODES.includes(mode))
    return refuse(
      `deployOption.mode is ${mode.slice(0, 80)}`,
      'use Default, Singleton, Hosted or SingletonHosted',
    );
  const hosted = isHosted(klusterlet);
  if (hosted !== asksForHosting(klusterlet)) {
    const back = hosted ? 'Hosted or SingletonHosted' : 'Default or Singleton';
    return `spec.deployOption.mode is ${mode}, which would turn the installed agents to another cluster: set it back to ${back}, or delete the Klusterlet and create it again`;
  }
  const { name } = klusterlet.metadata;
  if (hosted && (!dnsLabel.safeParse(name).success || /^(default$|kube-)/.test(name)))
    return 'metadata.name names the namespace of hosted agents, which is deleted with them: use a name with no dots that is not default or kube-*';
  return undefined;
}

function whyBadDriver(spec: Spec): string | undefined {
  const [path, authType] = ['registrationConfiguration.registrationDriver', authTypeOf(spec)];
  if (!AUTH_TYPES.includes(authType))
    return refuse(`${path}.authType is ${authType.slice(0, 80)}`, 'use csr, awsirsa or grpc');
  const arns = spec.registrationConfiguration?.registrationDriver?.awsIrsa;
  const field = (['hubClusterArn', 'managedClusterArn'] as const).find(
    (each) => authType === 'awsirsa' && !CLUSTER_ARN.test(arns?.[each] ?? ''),
  );
  return (
    field &&
    `spec.${path}.awsIrsa.${field} is needed for awsirsa: set it to arn:aws:eks:REGION:ACCOUNT:cluster/NAME`
  );
}

/** An agent exits if it has fewer than two hubs. Each Secret's name is also that of a volume, and of a folder in /spoke. */
function whyBadHubs(klusterlet: Klusterlet): string | undefined {
  const { spec } = klusterlet;
  if (!isEnabled(spec, 'MultipleHubs')) return undefined;
  const [path, names] = ['spec.registrationConfiguration.bootstrapKubeConfigs', bootstrapSecrets(spec)];
  if (names.length < 2 || names.length > MAX_HUBS)
    return `${path} is needed for MultipleHubs: set its type to LocalSecrets, and list 2 to ${MAX_HUBS} Secrets in localSecretsConfig.kubeConfigSecrets`;
  const taken = ['hub-kubeconfig', 'tmpdir', ...(isHosted(klusterlet) ? ['config'] : [])];
  const bad = names.find(
    (name, index) => !dnsLabel.safeParse(name).success || taken.includes(name) || names.indexOf(name) < index,
  );
  if (bad !== undefined)
    return oneLine(
      `${path} lists "${bad.slice(0, 80)}", which cannot name a volume: use distinct names of up to 63 lower-case letters, digits and dashes, other than ${taken.join(', ')}`,
    );
  if (authTypeOf(spec) === 'grpc' && !names.includes('bootstrap'))
    return `${path} has no Secret named bootstrap, where grpc agents read their configuration: add one, or disable MultipleHubs`;
  return undefined;
}

/** Why nothing may be changed for this Klusterlet, with the field and the fix. */
export function whyUnsupported(klusterlet: Klusterlet): string | undefined {
  const { metadata, spec = {} } = klusterlet;
  if (metadata.name.length > 63) return 'metadata.name is used as a label value: shorten it to 63 characters';
  const release = metadata.annotations?.[RELEASE];
  if (release !== undefined && !isTag(release))
    return `the annotation ${RELEASE} is not an image tag: set it to one such as v1.3.1, or remove it`;
  // An agent cannot read such a duration. With a shorter grace period in its place, it would evict work too early.
  for (const field of ['statusSyncInterval', 'appliedManifestWorkEvictionGracePeriod'] as const) {
    const given = spec.workConfiguration?.[field];
    if (given && parseDuration(given) === undefined)
      return refuse(`workConfiguration.${field} is ${given.slice(0, 80)}`, 'use a duration up to 2562047h');
  }
  return whyBadMode(klusterlet) ?? whyBadDriver(spec) ?? whyBadHubs(klusterlet);
}
