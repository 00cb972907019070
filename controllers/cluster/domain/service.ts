/** The Service that clients connect to. */
import { Services, type Desired, type Service } from 'pawl';
import type { Blueprint } from './blueprint.ts';
import { inNamespace, owned } from './compare.ts';
import { isOn } from './features.ts';
import { loadBalancerAddress } from './kinds.ts';
import { operatorOf } from './operators.ts';

export const SQL_SERVICE = 'db-sql';
export const SQL_PORT = 4000;
const AWS_PREFIX = 'service.beta.kubernetes.io/aws-load-balancer-';

export function needsSecurityGroup({ cluster, planeSpec }: Blueprint): boolean {
  return (
    planeSpec.provider === 'eks' && cluster.spec.service.type !== 'ClusterIP' && isOn(cluster, 'dedicated-sg')
  );
}

function awsAnnotations(blueprint: Blueprint): Record<string, string> {
  const { spec, status } = blueprint.cluster;
  const annotations: Record<string, string> = {
    [`${AWS_PREFIX}type`]: 'external',
    [`${AWS_PREFIX}nlb-target-type`]: 'ip',
    [`${AWS_PREFIX}scheme`]: spec.service.type === 'Public' ? 'internet-facing' : 'internal',
  };
  // Otherwise a zone's clients reach only that zone's TiDB pods, and it may have none.
  if (isOn(blueprint.cluster, 'cross-zone'))
    annotations[`${AWS_PREFIX}cross-zone-load-balancing-enabled`] = 'true';
  if (needsSecurityGroup(blueprint)) {
    if (!status?.securityGroupId) throw new Error('the security group is not recorded yet');
    annotations[`${AWS_PREFIX}security-groups`] = status.securityGroupId;
    annotations[`${AWS_PREFIX}manage-backend-security-group-rules`] = 'true';
  }
  return annotations;
}

export function serviceOf(blueprint: Blueprint): Desired {
  const { cluster, names, planeSpec } = blueprint;
  const { type, allowedCIDRs } = cluster.spec.service;
  const balanced = type !== 'ClusterIP';
  const annotations = {
    ...(planeSpec.provider === 'eks' && balanced && awsAnnotations(blueprint)),
    ...(planeSpec.provider === 'gke' &&
      type === 'Internal' && { 'networking.gke.io/load-balancer-type': 'Internal' }),
    ...(isOn(cluster, 'remove-neg-annotation') && { 'cloud.google.com/neg': '{"ingress":false}' }),
  };
  const spec = {
    type: balanced ? 'LoadBalancer' : 'ClusterIP',
    selector: operatorOf(cluster).podLabels('tidb'),
    ports: [{ name: 'mysql', protocol: 'TCP', port: SQL_PORT, targetPort: SQL_PORT }],
    loadBalancerSourceRanges: balanced ? allowedCIDRs : undefined,
  };
  return owned(names, Services, { ...inNamespace(names, SQL_SERVICE), annotations }, { spec });
}

export function addressOf(service: Service | undefined): string | undefined {
  return service?.spec.type === 'LoadBalancer' ? loadBalancerAddress(service) : service?.spec.clusterIP;
}

export function endpointOf(service: Service | undefined): string | undefined {
  const host = addressOf(service);
  return host && hostAndPort(host, SQL_PORT);
}

export function hostAndPort(host: string, port: number): string {
  return `${host.includes(':') ? `[${host}]` : host}:${port}`;
}
