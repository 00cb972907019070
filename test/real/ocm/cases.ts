// Klusterlets that both operators are given, with the conditions that both must report. No kubelet has these images,
// so their pods are simulated.
import { SILENT_SINCE } from '../../../controllers/klusterlet/domain/contact.ts';
import { MANAGED_KUBECONFIG, PULL_SECRET } from '../../../controllers/klusterlet/domain/resource.ts';
import { BOOTSTRAP, HOSTED, HUB, SINGLETON, SINGLETON_HOSTED } from '../../support/klusterlet.ts';
import { accountOnHub, bootstrap, hubAdmin, hubKubeconfig } from './hub.ts';
import { managedKubeconfig } from './managed.ts';
import { HEALTHY } from './site.ts';

export const IMAGES = {
  registrationImagePullSpec: 'images.test/registration:1',
  workImagePullSpec: 'images.test:5000/work',
  imagePullSpec: `images.test/agent@sha256:${'0'.repeat(64)}`,
};

const gates = (...pairs) => pairs.map(([feature, mode]) => ({ feature, mode }));

const EVERY_FIELD = {
  externalServerURLs: [{ url: 'https://a.example', caBundle: 'YQ==' }, { url: 'https://b.example:6443' }],
  nodePlacement: {
    nodeSelector: { 'topology.kubernetes.io/zone': 'us-east-1a' },
    tolerations: [
      { key: 'infra', operator: 'Exists' },
      { key: 'a', value: 'b', effect: 'NoExecute', tolerationSeconds: 30 },
    ],
  },
  priorityClassName: 'system-cluster-critical',
  hubApiServerHostAlias: { ip: '127.0.0.1', hostname: 'hub.example' },
  resourceRequirement: {
    type: 'ResourceRequirement',
    resourceRequirements: { requests: { cpu: '0.1', memory: '1024Mi' }, limits: { cpu: 1 } },
  },
  registrationConfiguration: {
    featureGates: gates(
      ['ClusterClaim'],
      ['AddonManagement', 'Enable'],
      ['V1beta1CSRAPICompatibility', 'Enable'],
    ),
    kubeAPIQPS: 10,
    kubeAPIBurst: 200,
    clientCertExpirationSeconds: 7200,
    // With two annotations for the agent, upstream picks their order at random.
    clusterAnnotations: { 'agent.open-cluster-management.io/team': 'a b', other: 'x' },
    clusterLabels: { team: 'a' },
    clusterClaimConfiguration: { reservedClusterClaimSuffixes: ['x.example', 'y.example'] },
    registrationDriver: { authType: 'csr' },
    addOnKubeClientRegistrationDriver: { authType: 'token', token: { expirationSeconds: 3600 } },
  },
  workConfiguration: {
    featureGates: gates(['RawFeedbackJsonString', 'Enable'], ['ExecutorValidatingCaches', 'Disable']),
    kubeAPIQPS: 30,
    hubKubeAPIQPS: 5,
    hubKubeAPIBurst: 6,
    statusSyncInterval: '90s',
    appliedManifestWorkEvictionGracePeriod: '876000h',
  },
};

const ODD_VALUES = {
  externalServerURLs: [],
  nodePlacement: { nodeSelector: {}, tolerations: [] },
  resourceRequirement: { type: 'ResourceRequirement' },
  registrationConfiguration: {
    featureGates: gates(['ClusterClaim', 'Disable'], ['ClusterClaim', 'Enable'], ['Unheard', 'Disable']),
    kubeAPIQPS: 1_000_000,
    kubeAPIBurst: 0,
    clientCertExpirationSeconds: -1,
    clusterClaimConfiguration: { maxCustomClusterClaims: 0 },
  },
  workConfiguration: {
    featureGates: gates(['RawFeedbackJsonString', 'Enable'], ['RawFeedbackJsonString', 'Enable']),
    kubeAPIQPS: -1,
    hubKubeAPIQPS: 2 ** 31 - 1,
    hubKubeAPIBurst: 2 ** 31 - 1,
    statusSyncInterval: '0s',
    appliedManifestWorkEvictionGracePeriod: '1s61m',
  },
};

const withRegistration = (more) => ({
  ...EVERY_FIELD,
  registrationConfiguration: { ...EVERY_FIELD.registrationConfiguration, ...more },
});
const GRPC = withRegistration({ registrationDriver: { authType: 'grpc' } });
const AWS_AND_HUBS = withRegistration({
  featureGates: gates(['MultipleHubs', 'Enable'], ['ClusterProperty', 'Enable']),
  bootstrapKubeConfigs: {
    type: 'LocalSecrets',
    localSecretsConfig: { kubeConfigSecrets: [{ name: 'west' }, { name: 'east' }] },
  },
  registrationDriver: {
    authType: 'awsirsa',
    awsIrsa: {
      hubClusterArn: 'arn:aws:eks:us-west-2:123456789012:cluster/hub-cluster1',
      managedClusterArn: 'arn:aws:eks:us-west-2:210987654321:cluster/managed-cluster1',
    },
  },
});

export const working = { kubeconfig: hubKubeconfig(hubAdmin.token) };
const revoked = { kubeconfig: hubKubeconfig('revoked') };
const toManaged = (server = undefined) => ({
  [MANAGED_KUBECONFIG]: { kubeconfig: managedKubeconfig(server) },
});
const PREPARED = { ReadyToApply: 'True KlusterletPrepared' };
const powerless = { kubeconfig: hubKubeconfig(await accountOnHub('powerless', [])) };
const degraded = (reason: string) => ({ HubConnectionDegraded: `True ${reason}` });
const NO_SECRETS = degraded('BootstrapSecretMissing,HubKubeConfigSecretMissing');
const NO_PODS = { Available: 'False NoAvailablePods' };
const NO_WORK_AGENT = {
  Available: 'False GetDeploymentFailed',
  WorkDesiredDegraded: 'True GetDeploymentFailed',
};

const example = (spec, secrets, conditions = {}) => ({
  spec: { ...IMAGES, ...spec },
  secrets,
  conditions: { ...HEALTHY, ...conditions },
});

export const CASES = {
  'Default, with no Secrets': example({}, {}, { ...NO_SECRETS, ...NO_PODS }),
  'Default, with every field': example(EVERY_FIELD, { [HUB]: working }),
  'Singleton, with every field': example(
    { ...EVERY_FIELD, ...SINGLETON },
    { [HUB]: revoked, [BOOTSTRAP]: powerless },
    degraded('BootstrapSecretUnauthorized,HubKubeConfigError'),
  ),
  'Default, with odd values and the name in its Secret': example(
    { ...ODD_VALUES, clusterName: undefined },
    { [HUB]: { ...powerless, 'cluster-name': 'picked' }, [BOOTSTRAP]: revoked },
    {
      ...degraded('BootstrapSecretError,HubKubeConfigUnauthorized'),
      ValidFeatureGates: 'False InvalidFeatureGatesExisting',
    },
  ),
  'Singleton, with empty blocks, no name and no node': example(
    {
      ...SINGLETON,
      clusterName: undefined,
      registrationConfiguration: {},
      workConfiguration: {},
      resourceRequirement: { type: 'BestEffort' },
      nodePlacement: { nodeSelector: { pool: 'none' } },
    },
    { [HUB]: working, [BOOTSTRAP]: { kubeconfig: 'not: [valid' } },
    {
      ...degraded('BootstrapSecretError,ClusterNameMissing'),
      ...NO_PODS,
      RegistrationDesiredDegraded: 'True UnavailablePods',
      WorkDesiredDegraded: 'True UnavailablePods',
    },
  ),
  'Singleton, with an empty hub Secret': example(
    SINGLETON,
    { [HUB]: { placeholder: 'x' }, [BOOTSTRAP]: { kubeconfig: bootstrap } },
    degraded('BootstrapSecretFunctional,HubKubeConfigMissing'),
  ),
  'Default, with grpc': example(GRPC, {}, { ...NO_SECRETS, ...NO_PODS }),
  'Singleton, with awsirsa, several hubs and properties': example(
    { ...AWS_AND_HUBS, ...SINGLETON },
    { [HUB]: working },
  ),
  'Hosted, with awsirsa, several hubs and properties': example(
    { ...AWS_AND_HUBS, ...HOSTED },
    { [HUB]: working, ...toManaged() },
    PREPARED,
  ),
  'SingletonHosted, with grpc': example({ ...GRPC, ...SINGLETON_HOSTED }, toManaged(), {
    ...NO_SECRETS,
    ...PREPARED,
  }),
};

const refused = (resource: string, reason: string) => ({
  ...example(
    {},
    {},
    {
      ...NO_SECRETS,
      ...NO_WORK_AGENT,
      RegistrationDesiredDegraded: 'True GetDeploymentFailed',
      Applied: `False ${reason}`,
    },
  ),
  quota: { [`count/${resource}`]: '0' },
});

/** Installations that cannot finish. */
export const FAILURES = {
  'no cluster name': example(
    { clusterName: undefined },
    {},
    { ...NO_SECRETS, ...NO_WORK_AGENT, Applied: 'False KlusterletApplyFailed' },
  ),
  'a managed cluster that does not answer': {
    ...example(HOSTED, toManaged('https://127.0.0.1:1'), {
      ...NO_SECRETS,
      ...NO_WORK_AGENT,
      ...PREPARED,
      RegistrationDesiredDegraded: 'True GetDeploymentFailed',
      Applied: 'False CRDApplyFailed',
    }),
    // Upstream's deletion would otherwise wait for 5 minutes.
    metadata: { annotations: { [SILENT_SINCE]: '2020-01-01T00:00:00Z' } },
  },
  'a refused service account': refused('serviceaccounts', 'ManagedClusterResourceApplyFailed'),
  'a refused role': refused('roles.rbac.authorization.k8s.io', 'ManagementClusterResourceApplyFailed'),
};

/** Pawl treats this one differently on purpose. */
export const HAZARDS = example(
  {
    ...SINGLETON,
    registrationConfiguration: {
      clusterAnnotations: {
        'agent.open-cluster-management.io/a': '1',
        'agent.open-cluster-management.io/b': '1',
      },
      clusterClaimConfiguration: { maxCustomClusterClaims: -1 },
    },
  },
  { [PULL_SECRET]: { mine: 'yes' } },
);
