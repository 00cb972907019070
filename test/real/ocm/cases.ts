// Klusterlets that both operators are given, with the conditions that both must report. No kubelet has these images,
// so their pods are simulated.
import { PULL_SECRET } from '../../../controllers/klusterlet/domain/resource.ts';
import { BOOTSTRAP, HUB, SINGLETON } from '../../support/klusterlet.ts';
import { accountOnHub, bootstrap, hubAdmin, hubKubeconfig } from './hub.ts';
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
    featureGates: gates(
      ['ClusterClaim', 'Disable'],
      ['ClusterClaim', 'Enable'],
      ['NetworkPolicies', 'Disable'],
    ),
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

const [working, revoked] = [hubAdmin.token, 'revoked'].map((token) => ({ kubeconfig: hubKubeconfig(token) }));
const powerless = { kubeconfig: await accountOnHub('powerless', []) };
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
