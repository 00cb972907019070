/** Automatic host endpoints: which endpoints a node should have, and how the stored endpoints differ. */
import { createHash } from 'node:crypto';
import { createRequire } from 'node:module';
import { isDeepStrictEqual } from 'node:util';
import { messageOf, z, type Labels } from 'pawl';
import { addressesIn, contains, parseNetwork } from './address.ts';
import { isValidName, validAnnotations, validLabels } from './metadata.ts';
import type { CalicoNode } from './node.ts';
import { faultOf, textField, type Stored } from './resource.ts';
import { parseSelector } from './selector.ts';

const OWNER = { 'projectcalico.org/created-by': 'calico-kube-controllers' };
/** Lists the annotations that came from a template, so that Pawl can remove those later and keep a person's. */
const TEMPLATE_ANNOTATIONS = 'pawl.dev/template-annotations';
const OWN_FIELDS = ['node', 'interfaceName', 'expectedIPs', 'profiles'];
const MAX_NAME = 253;

interface Content {
  labels: Labels;
  annotations: Labels;
  spec: object;
}

export interface Endpoint extends Content {
  name: string;
  node?: string;
  ours: boolean;
  problem?: string;
}

export function readEndpoint({ metadata, spec, problem }: Stored): Endpoint {
  const labels = { ...metadata.labels };
  return {
    name: metadata.name,
    labels,
    annotations: { ...metadata.annotations },
    spec: { ...(spec as object) },
    node: textField(spec, 'node'),
    ours: Object.entries(OWNER).every(([key, value]) => labels[key] === value),
    problem: problem && `host endpoint ${metadata.name} is left untouched: ${problem}`,
  };
}

function endpointName(...parts: (string | null | undefined)[]): string {
  const name = [...parts.filter(Boolean), 'auto-hep'].join('-');
  if (name.length <= MAX_NAME) return name;
  return `${createHash('sha256').update(name).digest('base64url').replace(/[-_]/g, '').toLowerCase()}-auto-hep`;
}

const templateSchema = z.object({
  generateName: z.string().nullish(),
  nodeSelector: z.string().nullish(),
  interfaceCIDRs: z.array(z.string().refine(parseNetwork)).nullish(),
  interfacePattern: z.string().max(2048).nullish(),
  labels: validLabels.nullish(),
  annotations: validAnnotations.nullish(),
});

type Wanted = [name: string, content: Content];

function endpointOf(
  node: CalicoNode,
  name: string,
  { addresses, interfaceName }: { addresses: string[]; interfaceName?: string },
  template: z.infer<typeof templateSchema> = {},
): Wanted {
  const spec = {
    node: node.name,
    ...(interfaceName && { interfaceName }),
    ...(addresses.length > 0 && { expectedIPs: addresses }),
    profiles: ['projectcalico-default-allow'],
  };
  const labels = { ...node.labels, ...template.labels, ...OWNER };
  return [name, { labels, annotations: { ...template.annotations }, spec }];
}

function without<V>(entries: Record<string, V>, keys: string[]): Record<string, V> {
  return Object.fromEntries(Object.entries(entries).filter(([key]) => !keys.includes(key)));
}

/** `wanted`, plus what others have added, such as `ports`. Added labels are dropped, because policies select by label. */
function merged(wanted: Content, found: Content = { labels: {}, annotations: {}, spec: {} }): Content {
  const before = found.annotations[TEMPLATE_ANNOTATIONS]?.split(',') ?? [];
  const record = Object.keys(wanted.annotations).sort().join(',');
  return {
    labels: wanted.labels,
    annotations: {
      ...without(found.annotations, [...before, TEMPLATE_ANNOTATIONS]),
      ...wanted.annotations,
      ...(record && { [TEMPLATE_ANNOTATIONS]: record }),
    },
    spec: { ...without({ ...found.spec }, OWN_FIELDS), ...wanted.spec },
  };
}

/** Loaded at first use, since every command imports this file. */
const re2 = (): typeof import('re2js') => createRequire(import.meta.url)('re2js') as typeof import('re2js');

function parseField<T>(name: string, parse: () => T): T {
  try {
    return parse();
  } catch (error) {
    throw new Error(`${name} is not valid: ${messageOf(error)}`);
  }
}

function compileTemplate(written: unknown): (node: CalicoNode) => Wanted[] {
  const { data: template, error } = templateSchema.safeParse(written);
  if (error) throw new Error(faultOf(error, 'it'));
  const { generateName, nodeSelector, interfaceCIDRs, interfacePattern } = template;
  if (interfacePattern && !generateName) throw new Error('interfacePattern needs a generateName');
  const selects = parseField('nodeSelector', () => parseSelector(nodeSelector ?? ''));
  const pattern =
    interfacePattern && parseField('interfacePattern', () => re2().RE2JS.compile(interfacePattern));
  const networks = (interfaceCIDRs ?? []).flatMap((cidr) => parseNetwork(cidr) ?? []);

  return (node) => {
    if (!selects(node.labels)) return [];
    const addresses = node.addresses.filter((each) => networks.some((network) => contains(network, each)));
    const name = (suffix?: string): string => endpointName(node.name, generateName, suffix);
    if (!pattern) return addresses.length > 0 ? [endpointOf(node, name(), { addresses }, template)] : [];
    return node.interfaces
      .filter((each) => pattern.matcher(each.name).find())
      .map((each) => {
        const place = { interfaceName: each.name, addresses: addressesIn([...addresses, ...each.addresses]) };
        return endpointOf(node, name(each.name), place, template);
      });
  };
}

export interface EndpointPolicy {
  createDefault: boolean;
  /** Unparsed, so that one invalid template does not affect the others. */
  templates: unknown[];
}

/** A policy, ready to be applied to many nodes. */
export interface EndpointRules {
  wanted(node: CalicoNode): Map<string, Content>;
  /** Whether a template that cannot be read may have made this endpoint. */
  protects(node: CalicoNode, name: string): boolean;
  problems: string[];
}

export function compilePolicy(policy: EndpointPolicy): EndpointRules {
  const problems: string[] = [];
  const broken: string[] = [];
  const templates = policy.templates.flatMap((written, index) => {
    try {
      return [compileTemplate(written)];
    } catch (error) {
      const name = textField(written, 'generateName');
      broken.push(name ? `${name}-` : '');
      problems.push(
        `host endpoint template ${name ?? index} is skipped, and its endpoints are kept: ${messageOf(error)}`,
      );
      return [];
    }
  });
  const standard = (node: CalicoNode): Wanted[] =>
    policy.createDefault
      ? [endpointOf(node, endpointName(node.name), { addresses: node.addresses, interfaceName: '*' })]
      : [];
  return {
    problems,
    wanted: (node) => new Map([standard, ...templates].flatMap((make) => make(node))),
    // A hashed name does not say which template it came from.
    protects: (node, name) =>
      broken.some((prefix) => name.startsWith(`${node.name}-${prefix}`) || !name.startsWith(`${node.name}-`)),
  };
}

export type EndpointChange =
  { action: 'create' | 'update'; name: string; content: Content } | { action: 'delete'; name: string };

/** `existing` must hold every endpoint that is on the node or has a wanted name. */
export function endpointChanges(
  name: string,
  node: CalicoNode | undefined,
  rules: EndpointRules,
  existing: Endpoint[],
): { changes: EndpointChange[]; problems: string[] } {
  const wanted = node ? rules.wanted(node) : new Map<string, Content>();
  const changes: EndpointChange[] = [];
  const problems: string[] = [];
  for (const [each, ours] of wanted) {
    const found = existing.find((endpoint) => endpoint.name === each);
    const content = merged(ours, found);
    if (!isValidName(each)) problems.push(`host endpoint ${each} cannot be made: that is not a valid name`);
    else if (!found) changes.push({ action: 'create', name: each, content });
    else if (found.problem) problems.push(found.problem);
    else if (!found.ours) problems.push(`host endpoint ${each} is someone else’s, and is left untouched`);
    else if (found.node !== name)
      problems.push(`host endpoint ${each} is on another node, and is left untouched`);
    else if (!isDeepStrictEqual(found, { ...found, ...content }))
      changes.push({ action: 'update', name: each, content });
  }
  for (const found of existing.filter((each) => each.ours && each.node === name && !wanted.has(each.name))) {
    if (found.problem) problems.push(found.problem);
    else if (!node || !rules.protects(node, found.name)) changes.push({ action: 'delete', name: found.name });
  }
  return { changes, problems };
}
