/**
 * A Klusterlet's spec. Steps parse it under whichever CRD is installed, so patterns, limits and defaults go in
 * `.meta()`, which only the API server reads. Upstream's older CRDs accept more values, and default fewer fields:
 * a default that Pawl filled in would give the agents a flag that their release may not know.
 */
import { z } from 'pawl';

const text = z.string().optional();
const integer = z.number().meta({ type: 'integer' }).optional();
const int32 = integer.meta({ format: 'int32' });
const textMap = z.record(z.string(), z.string()).optional();
/** An object that Pawl passes on to the pods, or stores without reading. */
const opaque = z.record(z.string(), z.unknown());
const duration = text.meta({ pattern: '^([0-9]+(s|m|h))+$' });

// The defaults are upstream's. They become the agents' flags, so different defaults would restart the agents.
const queriesPerSecond = int32.meta({ default: 50 });
const burst = int32.meta({ default: 100 });
const gateMode = z.enum(['Enable', 'Disable']).meta({ default: 'Disable' }).optional();
const featureGates = z.array(z.object({ feature: z.string(), mode: gateMode })).optional();

/** An EKS cluster's ARN, with its account and its name. */
export const CLUSTER_ARN = /^arn:aws:eks:[a-zA-Z0-9-]+:([0-9]{12}):cluster\/([a-zA-Z0-9_-]+)$/;

const registrationDriver = z.object({
  authType: text.describe('csr, awsirsa or grpc. The default is csr.'),
  awsIrsa: z
    .object({
      hubClusterArn: text.describe('The hub’s EKS cluster.'),
      managedClusterArn: text.describe('The EKS cluster that joins the hub.'),
    })
    .optional(),
});

const bootstrapKubeConfigs = z.object({
  type: text.describe('LocalSecrets, with the gate MultipleHubs.'),
  localSecretsConfig: z
    .object({
      kubeConfigSecrets: z
        .array(z.object({ name: text }))
        .describe('A bootstrap Secret for each hub, in order of preference.')
        .optional(),
      hubConnectionTimeoutSeconds: int32.meta({
        description: 'How long a hub may be unreachable before the agent picks again.',
        default: 600,
        minimum: 180,
      }),
    })
    .optional(),
});

const registrationConfiguration = z.object({
  kubeAPIQPS: queriesPerSecond,
  kubeAPIBurst: burst,
  featureGates,
  clientCertExpirationSeconds: int32,
  clusterAnnotations: textMap,
  clusterLabels: textMap,
  clusterClaimConfiguration: z
    .object({
      maxCustomClusterClaims: int32.meta({ default: 20 }),
      reservedClusterClaimSuffixes: z.array(z.string()).optional(),
    })
    .optional(),
  registrationDriver: registrationDriver.optional(),
  addOnKubeClientRegistrationDriver: z
    .object({
      authType: text.meta({ enum: ['csr', 'token'] }),
      token: z.object({ expirationSeconds: integer }).optional(),
    })
    .optional(),
  bootstrapKubeConfigs: bootstrapKubeConfigs.optional(),
});

const workConfiguration = z.object({
  kubeAPIQPS: queriesPerSecond,
  kubeAPIBurst: burst,
  hubKubeAPIQPS: queriesPerSecond,
  hubKubeAPIBurst: burst,
  featureGates,
  statusSyncInterval: duration.describe('How often the work agent reports to the hub.'),
  appliedManifestWorkEvictionGracePeriod: duration.describe('How long work outlives its source on the hub.'),
});

export const specSchema = z.object({
  namespace: text.meta({
    description:
      'Where the agents run, or if they are hosted, where their accounts are. The default is open-cluster-management-agent.',
    maxLength: 57,
    pattern: '^open-cluster-management-[-a-z0-9]*[a-z0-9]$',
  }),
  clusterName: text.meta({
    description: 'This cluster’s name on the hub. Without one, the agent picks it.',
    maxLength: 63,
    pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?$',
  }),
  deployOption: z
    .object({
      mode: text.describe('Default or Singleton; or to manage another cluster, Hosted or SingletonHosted.'),
    })
    .optional(),
  registrationImagePullSpec: text.describe(
    'The registration agent’s image, in the Default and Hosted modes.',
  ),
  workImagePullSpec: text.describe('The work agent’s image, in the Default and Hosted modes.'),
  imagePullSpec: text.describe('The agent’s image, in the Singleton modes.'),
  externalServerURLs: z.array(z.object({ url: text, caBundle: text }).meta({ required: ['url'] })).optional(),
  nodePlacement: z.object({ nodeSelector: textMap, tolerations: z.array(opaque).optional() }).optional(),
  priorityClassName: text,
  hubApiServerHostAlias: z.object({ ip: z.string(), hostname: z.string() }).optional(),
  resourceRequirement: z
    .object({
      type: z.enum(['Default', 'BestEffort', 'ResourceRequirement']).meta({ default: 'Default' }).optional(),
      resourceRequirements: opaque.optional(),
    })
    .optional(),
  registrationConfiguration: registrationConfiguration.optional(),
  workConfiguration: workConfiguration.optional(),
});

export type Spec = z.output<typeof specSchema>;
