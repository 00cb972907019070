// Everything around the Cluster controller, for one test file: a data plane, clouds, and Pawl's processes.
import { writeFileSync } from 'node:fs';
import { DATA_PLANE_ACCESS } from '../../controllers/cluster/domain/permissions.ts';
import { Accounts, Revisions } from '../../controllers/cluster/domain/references.ts';
import { startAws } from '../../controllers/cluster/sandbox/aws.ts';
import { startDataPlane } from '../../controllers/cluster/sandbox/data-plane.ts';
import { startGoogle } from '../../controllers/cluster/sandbox/google.ts';
import { grant } from '../../sandbox/rbac.ts';
import { policyRule } from '../../starters/permissions.ts';
import { chartProxy } from './chart.ts';
import { Installation, pawl } from './pawl.ts';
import { apiProxy } from './proxies.ts';
import { connectKube, kube, sandbox, unique, workspace } from './stack.ts';

export const ROLE = 'arn:aws:iam::123456789012:role/';
export const TOPIC = 'projects/sandbox/topics/tasks';
export const REVISION = {
  config: { tidb: '[log.file]\nfilename = "/var/log/tidb/tidb.log"\n[performance]\nratio = 1.0\n' },
  auditImage: 'example/audit',
};

/** Calls moto directly, as someone at the console would. */
async function consoleOf(aws) {
  const config = {
    endpoint: aws.direct,
    region: 'us-east-1',
    credentials: { accessKeyId: 'x', secretAccessKey: 'x' },
  };
  const [ec2, eks, kms] = [
    new (await import('@aws-sdk/client-ec2')).EC2(config),
    new (await import('@aws-sdk/client-eks')).EKS(config),
    new (await import('@aws-sdk/client-kms')).KMS(config),
  ];
  workspace.signal.addEventListener('abort', () => [ec2, eks, kms].forEach((client) => client.destroy()));
  aws.vpcId = (await ec2.createVpc({ CidrBlock: '10.0.0.0/16' })).Vpc.VpcId;
  return { ec2, eks, kms };
}

/** A data plane and clouds, for the Clusters in namespaces that start with `name`. */
export async function startWorld(name: string, { aws: withAws = false, planeServer = undefined } = {}) {
  const planeUser = unique('plane');
  await grant(kube, planeUser, DATA_PLANE_ACCESS.map(policyRule));
  const planeRequests = [];
  const plane = await startDataPlane({ kube, admin: sandbox.admin }, workspace.signal, {
    prefix: name,
    upstream: { ...sandbox.admin, ...(planeServer && { server: planeServer }), as: planeUser },
    onRequest: (line) => planeRequests.push(line),
  });
  const planeKubeconfig = workspace.path(`${planeUser}.kubeconfig`);
  writeFileSync(planeKubeconfig, plane.kubeconfig);
  const planeKube = await connectKube(planeKubeconfig);
  const google = await startGoogle(workspace, plane);
  const aws = withAws ? await startAws(workspace, plane) : undefined;
  await kube.create(Revisions, { metadata: { name }, spec: REVISION });

  const site = {
    name,
    planeRequests,
    plane,
    planeKube,
    google,
    aws,
    /** Points the clouds' libraries at the stand-ins. */
    env: { ...google.env, ...(aws && { AWS_ENDPOINT_URL: aws.endpoint }) },
    console: undefined,

    async openConsole() {
      site.console ??= aws && (await consoleOf(aws));
    },

    /** A data plane of that provider which `namespace` may use. Its cloud cluster and Account share its name. */
    async target(provider: string, namespace: string, zones = ['a', 'b']) {
      const [name, allowedNamespaces] = [namespace, [namespace]];
      const common = { provider, name, accountRef: { name } };
      if (provider === 'gke') {
        await kube.create(Accounts, {
          metadata: { name },
          spec: { allowedNamespaces, gcp: { projectId: 'sandbox' } },
        });
        google.clusters.add(`projects/sandbox/locations/us-east1/clusters/${name}`);
        return { ...common, region: 'us-east1', zones: zones.map((zone) => ({ name: `us-east1-${zone}` })) };
      }
      const roles = { roleName: 'writer', readOnlyRoleName: 'reader', nodeRoleArn: `${ROLE}node` };
      const account = { accountId: '123456789012', externalId: name, ...roles };
      await kube.create(Accounts, { metadata: { name }, spec: { allowedNamespaces, aws: account } });
      await site.console.eks.createCluster({ name, roleArn: `${ROLE}eks`, resourcesVpcConfig: {} });
      const subnets = zones.map((zone) => ({ name: `us-east-1${zone}`, subnetId: `subnet-${zone}` }));
      return { ...common, region: 'us-east-1', zones: subnets };
    },
  };
  return site;
}

/** Adds Pawl's processes, which run as the chart's service accounts. */
export async function startSite({ flags = [], ...options } = {}) {
  const installation = new Installation(['--tidb-poll=1s', '--tidb-settle-time=300ms', ...flags]);
  installation.controller = 'cluster';
  const [site, control] = await Promise.all([startWorld(installation.name, options), chartProxy('cluster')]);
  installation.env = { KUBECONFIG: control.kubeconfig, ...site.env };
  return Object.assign(site, {
    installation,
    control,

    /** Starts Pawl, and meanwhile has moto load its services. */
    async start(role = 'run') {
      const starting = installation.start(role);
      await site.openConsole();
      return starting;
    },

    /** Runs `pawl dry-run` as an administrator, and also returns what it tried to write to the control plane. */
    async dryRun(...args) {
      const api = await apiProxy();
      const result = await pawl(['dry-run', ...args], { ...installation.env, KUBECONFIG: api.kubeconfig });
      return { ...result, writes: api.seen(/^(?!GET)/) };
    },
  });
}
