/** The NetworkPolicies of the agents' namespace, which the gate of that name asks for. */
import { resourceType, toPrune, type Changes, type Desired, type Live } from 'pawl';
import { isEnabled } from './features.ts';
import { labelsOf, toSync } from './labels.ts';
import { agentNamespace, CREATED_BY, type Agent, type Klusterlet } from './resource.ts';
import { isUsedBy, type Tenant } from './shared.ts';

export const NetworkPolicies = resourceType('networking.k8s.io/v1', 'NetworkPolicy', 'networkpolicies');

const tcp = (...ports: number[]): object => ({ ports: ports.map((port) => ({ protocol: 'TCP', port })) });
const dns = (port: number): object => ({ ports: ['UDP', 'TCP'].map((protocol) => ({ protocol, port })) });
const neighbours = [{ podSelector: {} }];
const forApp = (app: string, egress: object[]): object => ({
  podSelector: { matchLabels: { app } },
  policyTypes: ['Ingress', 'Egress'],
  ingress: [{ from: neighbours }],
  egress,
});

/** Any other policy would cut the agents off without this one, so it is written first and deleted last. */
const LIFELINE = 'allow-dns-and-api';
const SPECS = {
  [LIFELINE]: { podSelector: {}, policyTypes: ['Egress'], egress: [dns(5353), dns(53), tcp(443, 6443)] },
  'default-deny-all': { podSelector: {}, policyTypes: ['Ingress', 'Egress'] },
  klusterlet: forApp('klusterlet', [{ to: neighbours }, tcp(443)]),
  'klusterlet-agent': forApp('klusterlet-agent', [tcp(443), tcp(9443), { to: neighbours }]),
};

export function wantsPolicies({ metadata, spec }: Klusterlet): boolean {
  return !metadata.deletionTimestamp && isEnabled(spec, 'NetworkPolicies');
}

/** Klusterlets that share a namespace share its policies, so a label that names another of them is kept. */
export function desiredPolicies(
  klusterlet: Klusterlet,
  live: Live[] = [],
  tenants: Tenant[] = [],
): Desired[] {
  if (!wantsPolicies(klusterlet)) return [];
  const namespace = agentNamespace(klusterlet);
  return Object.entries(SPECS).map(([name, spec]) => {
    const current = live.find(({ object }) => object.metadata.name === name)?.object.metadata.labels;
    const holder = tenants.find((each) => each.name === current?.[CREATED_BY] && isUsedBy(namespace, each));
    const labels = holder?.labels ?? labelsOf(klusterlet);
    return { type: NetworkPolicies, metadata: { namespace, name, labels }, content: { spec } };
  });
}

/** The next writes. `live` are the policies in the agents' namespace, labelled or not. */
export function policiesToApply(klusterlet: Klusterlet, live: Live[], tenants: Tenant[]): Changes['apply'] {
  const { apply } = toSync(desiredPolicies(klusterlet, live, tenants), live);
  const first = apply.filter(({ desired }) => desired.metadata.name === LIFELINE);
  return first.length > 0 ? first : apply;
}

/** The next deletions. `labelled` are the policies with this Klusterlet's label, and `agents` those that still run. */
export function policiesToRemove(klusterlet: Klusterlet, labelled: Live[], agents: Agent[]): Live[] {
  const guarded = wantsPolicies(klusterlet)
    ? [agentNamespace(klusterlet), ...agents.map(({ metadata }) => metadata.namespace)]
    : [];
  const unwanted = toPrune([], labelled).remove.filter(
    ({ object: { metadata } }) =>
      Object.hasOwn(SPECS, metadata.name) && !guarded.includes(metadata.namespace),
  );
  const first = unwanted.filter(({ object }) => object.metadata.name !== LIFELINE);
  return first.length > 0 ? first : unwanted;
}
