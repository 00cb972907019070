/** The agents' Deployments. */
import { isDeepStrictEqual } from 'node:util';
import { claimContent, Deployments, shortHash, type Deployment, type Desired, type Key } from 'pawl';
import { authTypeOf, AWS_CLI_LOADER } from './drivers.ts';
import { bootstrapSecrets, isEnabled } from './features.ts';
import { agentArgs } from './flags.ts';
import { imageOf, pullPolicyOf } from './images.ts';
import { labelsOf } from './labels.ts';
import { accountOf } from './rbac.ts';
import {
  AGENT_KUBECONFIGS,
  agentKinds,
  agentNamespace,
  BOOTSTRAP_SECRET,
  HUB_SECRET,
  isHosted,
  isSingleton,
  type AgentKind,
  type Klusterlet,
} from './resource.ts';
import type { Spec } from './spec.ts';

const SPEC_HASH = 'operator.openshift.io/spec-hash';
/** `kubectl rollout restart` sets this annotation. Removing it would roll the pods a second time. */
const RESTARTED_AT = ['spec', 'template', 'metadata', 'annotations', 'kubectl.kubernetes.io/restartedAt'];

const AGENTS = {
  registration: {
    suffix: 'registration-agent',
    app: 'klusterlet-registration-agent',
    container: 'registration-controller',
  },
  work: {
    suffix: 'work-agent',
    app: 'klusterlet-manifestwork-agent',
    container: 'klusterlet-manifestwork-agent',
  },
  singleton: { suffix: 'agent', app: 'klusterlet-agent', container: 'klusterlet-agent' },
} as const;

export const AGENT_KINDS = Object.keys(AGENTS) as AgentKind[];

/** What the Deployments depend on beyond the Klusterlet. */
export interface AgentFacts {
  replicas: number;
  /** The tag of the default images, if any is needed. */
  release?: string;
  /** Present once the registration agent has written the hub Secret. */
  hubSecret?: { clusterName?: string };
  /** The flags that the TLS profile gives every agent. */
  tls?: string[];
}

/** A cluster with several control-plane nodes is taken to want high availability. A node may be listed twice. */
export function replicasFor(controlPlaneNodes: Key[]): number {
  return new Set(controlPlaneNodes.map(({ name }) => name)).size > 1 ? 3 : 1;
}

export function agentKey(klusterlet: Klusterlet, kind: AgentKind): Key {
  return {
    namespace: agentNamespace(klusterlet),
    name: `${klusterlet.metadata.name}-${AGENTS[kind].suffix}`,
  };
}

export function agentKeys(klusterlet: Klusterlet): Key[] {
  return agentKinds(klusterlet).map((kind) => agentKey(klusterlet, kind));
}

export function clusterNameOf({ spec }: Klusterlet, { hubSecret }: AgentFacts): string | undefined {
  return spec?.clusterName || hubSecret?.clusterName;
}

/** The work agent cannot start without the cluster's name, which the registration agent may have yet to pick. */
export function lacksClusterName(klusterlet: Klusterlet, facts: AgentFacts): boolean {
  return !isSingleton(klusterlet) && !clusterNameOf(klusterlet, facts);
}

export function desiredAgents(klusterlet: Klusterlet, facts: AgentFacts): Desired[] {
  const given = klusterlet.spec?.clusterName ?? '';
  if (isSingleton(klusterlet)) return [deployment('singleton', klusterlet, given, facts)];
  const registration = deployment('registration', klusterlet, given, facts);
  const clusterName = clusterNameOf(klusterlet, facts);
  if (!clusterName) return [registration];
  // The work agent's pods mount the hub Secret, so they cannot start without it.
  const replicas = facts.hubSecret ? facts.replicas : 0;
  return [registration, deployment('work', klusterlet, clusterName, { ...facts, replicas })];
}

function resources({ resourceRequirement }: Spec): object | undefined {
  if (resourceRequirement?.type === 'BestEffort') return undefined;
  if (resourceRequirement?.type === 'ResourceRequirement') return resourceRequirement.resourceRequirements;
  return { requests: { cpu: '2m', memory: '16Mi' } };
}

interface Volume {
  name: string;
  mountPath: string;
  source: object;
}

function storage(kind: AgentKind, klusterlet: Klusterlet): Volume[] {
  const { spec } = klusterlet;
  const secret = (name: string, folder: string, secretName = name): Volume => ({
    name,
    mountPath: `/spoke/${folder}`,
    source: { secret: { secretName } },
  });
  const scratch = (name: string, mountPath: string, emptyDir = {}): Volume => ({
    name,
    mountPath,
    source: { emptyDir },
  });
  const bootstrap = isEnabled(spec, 'MultipleHubs')
    ? bootstrapSecrets(spec).map((name) => secret(name, name))
    : [secret('bootstrap-secret', 'bootstrap', BOOTSTRAP_SECRET)];
  return [
    ...(kind === 'work'
      ? [secret(HUB_SECRET, 'hub-kubeconfig')]
      : [...bootstrap, scratch('hub-kubeconfig', '/spoke/hub-kubeconfig', { medium: 'Memory' })]),
    scratch('tmpdir', '/tmp'),
    ...(authTypeOf(spec) === 'awsirsa' ? [scratch('dot-aws', '/.aws'), scratch('awscli', '/awscli')] : []),
    ...(isHosted(klusterlet) ? [secret('spoke-kubeconfig-secret', 'config', AGENT_KUBECONFIGS[kind])] : []),
  ];
}

function podSpec(kind: AgentKind, klusterlet: Klusterlet, image: string, args: string[]): object {
  const { spec = {} } = klusterlet;
  const { app, container } = AGENTS[kind];
  const volumes = storage(kind, klusterlet);
  const probe = {
    httpGet: { path: '/healthz', scheme: 'HTTPS', port: 8443 },
    initialDelaySeconds: 2,
    periodSeconds: 10,
  };
  const apart = (weight: number, topologyKey: string): object => ({
    weight,
    podAffinityTerm: {
      topologyKey,
      labelSelector: { matchExpressions: [{ key: 'app', operator: 'In', values: [app] }] },
    },
  });
  const spread = [apart(70, 'failure-domain.beta.kubernetes.io/zone'), apart(30, 'kubernetes.io/hostname')];
  const alias = spec.hubApiServerHostAlias;
  return {
    serviceAccountName: accountOf(klusterlet, kind),
    nodeSelector: spec.nodePlacement?.nodeSelector,
    tolerations: spec.nodePlacement?.tolerations,
    priorityClassName: spec.priorityClassName || undefined,
    hostAliases: alias && [{ ip: alias.ip, hostnames: [alias.hostname] }],
    affinity: { podAntiAffinity: { preferredDuringSchedulingIgnoredDuringExecution: spread } },
    volumes: volumes.map(({ name, source }) => ({ name, ...source })),
    initContainers: authTypeOf(spec) === 'awsirsa' ? [AWS_CLI_LOADER] : undefined,
    containers: [
      {
        name: container,
        image,
        imagePullPolicy: pullPolicyOf(image),
        args,
        env: [{ name: 'POD_NAME', valueFrom: { fieldRef: { fieldPath: 'metadata.name' } } }],
        resources: resources(spec),
        livenessProbe: probe,
        readinessProbe: probe,
        securityContext: {
          runAsNonRoot: true,
          privileged: false,
          allowPrivilegeEscalation: false,
          readOnlyRootFilesystem: true,
          capabilities: { drop: ['ALL'] },
        },
        volumeMounts: volumes.map(({ name, mountPath, source }) => ({
          name,
          mountPath,
          readOnly: 'secret' in source || undefined,
        })),
      },
    ],
  };
}

function deployment(
  kind: AgentKind,
  klusterlet: Klusterlet,
  clusterName: string,
  { replicas, release, tls = [] }: AgentFacts,
): Desired {
  const key = agentKey(klusterlet, kind);
  const selector = { matchLabels: { app: AGENTS[kind].app } };
  const labels = { ...selector.matchLabels, ...labelsOf(klusterlet) };
  const annotations = {
    'target.workload.openshift.io/management': '{"effect": "PreferredDuringScheduling"}',
  };
  const args = [...agentArgs(kind, klusterlet, clusterName, replicas), ...tls];
  const spec = {
    replicas,
    selector,
    template: {
      metadata: { labels, annotations },
      spec: podSpec(kind, klusterlet, imageOf(kind, klusterlet, release), args),
    },
  };
  const written = klusterlet.status?.generations?.find(
    ({ namespace, name }) => namespace === key.namespace && name === key.name,
  );
  return {
    type: Deployments,
    // The hash changes when Pawl wants a different spec, and the generation when somebody edits the Deployment.
    // The API server sorts the keys of a Klusterlet's maps, so equal specs have equal hashes.
    metadata: { ...key, labels, annotations: { [SPEC_HASH]: shortHash(JSON.stringify(spec)) } },
    content: { spec },
    shared: RESTARTED_AT,
    // A Deployment that somebody recreated can have the same generation, but then has another field manager.
    contentMatches: (live) =>
      live.metadata.generation === written?.lastGeneration &&
      !claimContent({ type: Deployments, content: { spec }, shared: RESTARTED_AT }, live),
    mustRecreate: (live) => !isDeepStrictEqual((live as Deployment).spec.selector, selector),
  };
}
