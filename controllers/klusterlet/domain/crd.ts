import { defineCrd, object, type Schema } from 'pawl';
import { Klusterlets } from './resource.ts';

const string = (description?: string, rest: Schema = {}): Schema => ({
  type: 'string',
  description,
  ...rest,
});
const integer = (fallback?: number): Schema => ({ type: 'integer', default: fallback });
const list = (items: Schema): Schema => ({ type: 'array', items });
const strings = { type: 'object', additionalProperties: { type: 'string' } };
/** For what Pawl passes on, or stores without reading. */
const opaque = { type: 'object', 'x-kubernetes-preserve-unknown-fields': true };

const duration = (description: string): Schema => string(description, { pattern: '^([0-9]+(s|m|h))+$' });
const gates = list(
  object(
    { feature: string(), mode: string(undefined, { enum: ['Enable', 'Disable'], default: 'Disable' }) },
    ['feature'],
  ),
);
// The defaults are upstream's. They end up in the agents' flags, so different ones would restart them.
const rate = { kubeAPIQPS: integer(50), kubeAPIBurst: integer(100) };
const related = {
  group: string(),
  version: string(),
  resource: string(),
  namespace: string(),
  name: string(),
};
const condition = (type: string): string => `.status.conditions[?(@.type=="${type}")].status`;

export const crd = defineCrd(Klusterlets, {
  description: 'Installs the agents that connect this cluster to an Open Cluster Management hub.',
  spec: {
    namespace: string('Where the agents run. The default is open-cluster-management-agent.', {
      maxLength: 57,
      pattern: '^open-cluster-management-[-a-z0-9]*[a-z0-9]$',
    }),
    clusterName: string('This cluster’s name on the hub. Without one, the agent picks it.', {
      maxLength: 63,
      pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?$',
    }),
    deployOption: object({ mode: string('Default runs two agents, and Singleton one.') }),
    registrationImagePullSpec: string('The registration agent’s image, in Default mode.'),
    workImagePullSpec: string('The work agent’s image, in Default mode.'),
    imagePullSpec: string('The agent’s image, in Singleton mode.'),
    externalServerURLs: list(object({ url: string(), caBundle: string() }, ['url'])),
    nodePlacement: object({ nodeSelector: strings, tolerations: list(opaque) }),
    priorityClassName: string(),
    hubApiServerHostAlias: object({ ip: string(), hostname: string() }, ['ip', 'hostname']),
    resourceRequirement: object({
      type: string(undefined, { enum: ['Default', 'BestEffort', 'ResourceRequirement'], default: 'Default' }),
      resourceRequirements: opaque,
    }),
    registrationConfiguration: object({
      ...rate,
      featureGates: gates,
      clientCertExpirationSeconds: integer(),
      clusterAnnotations: strings,
      clusterLabels: strings,
      clusterClaimConfiguration: object({
        maxCustomClusterClaims: integer(20),
        reservedClusterClaimSuffixes: list(string()),
      }),
      registrationDriver: object({ authType: string(), awsIrsa: opaque }),
      addOnKubeClientRegistrationDriver: object({
        authType: string(),
        token: object({ expirationSeconds: integer() }),
      }),
      bootstrapKubeConfigs: opaque,
    }),
    workConfiguration: object({
      ...rate,
      hubKubeAPIQPS: integer(50),
      hubKubeAPIBurst: integer(100),
      featureGates: gates,
      statusSyncInterval: duration('How often the work agent reports to the hub.'),
      appliedManifestWorkEvictionGracePeriod: duration('How long work outlives its source on the hub.'),
    }),
  },
  status: {
    generations: list(object({ ...related, lastGeneration: { type: 'integer', format: 'int64' } })),
    relatedResources: list(object(related)),
  },
  columns: [
    { name: 'Applied', type: 'string', jsonPath: condition('Applied') },
    { name: 'Available', type: 'string', jsonPath: condition('Available') },
  ],
});
