/** Feature gates, and the parts of upstream's API that Pawl does not support. */
import { oneLine, parseDuration } from 'pawl';
import { isTag } from './images.ts';
import { RELEASE, type Klusterlet } from './resource.ts';
import type { Spec } from './spec.ts';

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

/** Only releases after v1.3.1 know `NetworkPolicies`. Pawl would not create the policies that it asks for. */
const UNSUPPORTED_GATES = ['MultipleHubs', 'NetworkPolicies', 'ClusterProperty'];

/** Each mention of a gate, and whether it says on. As with upstream, any mention that departs from the default wins. */
function chosen(spec: Spec, block: Block): [string, boolean][] {
  return spec[block]?.featureGates?.map(({ feature, mode }) => [feature, mode === 'Enable']) ?? [];
}

export function gateFlags(spec: Spec, block: Block): string[] {
  return chosen(spec, block)
    .filter(([feature, on]) => KNOWN_GATES[block].get(feature) === !on)
    .map(([feature, on]) => `--feature-gates=${feature}=${String(on)}`);
}

export function unknownGates(spec: Spec): string[] {
  return BLOCKS.flatMap((block) =>
    chosen(spec, block).flatMap(([feature]) =>
      KNOWN_GATES[block].has(feature) ? [] : `${oneLine(feature).slice(0, 80)} in spec.${block}`,
    ),
  );
}

/** Why nothing may be changed for this Klusterlet, with the field and the fix. */
export function whyUnsupported({ metadata, spec = {} }: Klusterlet): string | undefined {
  const refuse = (what: string, fix: string): string =>
    oneLine(`spec.${what}, which Pawl does not support: ${fix}`);
  if (metadata.name.length > 63) return 'metadata.name is used as a label value: shorten it to 63 characters';
  const release = metadata.annotations?.[RELEASE];
  if (release !== undefined && !isTag(release))
    return `the annotation ${RELEASE} is not an image tag: set it to one such as v1.3.1, or remove it`;

  const mode = spec.deployOption?.mode || 'Default';
  if (mode !== 'Default' && mode !== 'Singleton')
    return refuse(`deployOption.mode is ${mode.slice(0, 80)}`, 'use Default or Singleton');
  const authType = spec.registrationConfiguration?.registrationDriver?.authType || 'csr';
  if (authType !== 'csr')
    return refuse(
      `registrationConfiguration.registrationDriver.authType is ${authType.slice(0, 80)}`,
      'use csr',
    );
  // An agent cannot read such a duration. With a shorter grace period in its place, it would evict work too early.
  for (const field of ['statusSyncInterval', 'appliedManifestWorkEvictionGracePeriod'] as const) {
    const given = spec.workConfiguration?.[field];
    if (given && parseDuration(given) === undefined)
      return refuse(`workConfiguration.${field} is ${given.slice(0, 80)}`, 'use a duration up to 2562047h');
  }
  const gate = chosen(spec, 'registrationConfiguration').find(
    ([feature, on]) => on && UNSUPPORTED_GATES.includes(feature),
  );
  return gate && refuse(`registrationConfiguration.featureGates enables ${gate[0]}`, 'disable it');
}
