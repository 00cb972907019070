/** EC2 security groups, with each ingress rule on its own. */
import type { IpPermission } from '@aws-sdk/client-ec2';
import type { IngressRule } from '../domain/ingress.ts';
import type { Tags } from '../domain/names.ts';
import type { Aws } from './aws.ts';
import { unlessCode } from './cloud-error.ts';

export interface Rule extends IngressRule {
  permission: IpPermission;
}

interface SecurityGroup {
  id: string;
  vpcId?: string;
  tags: Tags;
  rules: Rule[];
}

function rulesOf({ IpProtocol, FromPort, ToPort, ...sources }: IpPermission): Rule[] {
  const rule = (from: string | undefined, source: IpPermission): Rule => ({
    text: `${IpProtocol ?? ''} ${FromPort ?? ''}-${ToPort ?? ''} from ${from ?? ''}`,
    permission: { IpProtocol, FromPort, ToPort, ...source },
  });
  const { IpRanges = [], Ipv6Ranges = [], PrefixListIds = [], UserIdGroupPairs = [] } = sources;
  return [
    ...IpRanges.map((each) => rule(each.CidrIp, { IpRanges: [each] })),
    ...Ipv6Ranges.map((each) => rule(each.CidrIpv6, { Ipv6Ranges: [each] })),
    ...PrefixListIds.map((each) => rule(each.PrefixListId, { PrefixListIds: [each] })),
    ...UserIdGroupPairs.map((each) => rule(each.GroupId, { UserIdGroupPairs: [each] })),
  ];
}

export function tcpRules(port: number, cidrs: string[]): Rule[] {
  return rulesOf({
    IpProtocol: 'tcp',
    FromPort: port,
    ToPort: port,
    IpRanges: cidrs.map((CidrIp) => ({ CidrIp })),
  });
}

export class SecurityGroups {
  constructor(private readonly aws: Aws) {}

  /** The groups of this name, in any VPC. */
  async named(name: string): Promise<SecurityGroup[]> {
    const request = { Filters: [{ Name: 'group-name', Values: [name] }] };
    const { SecurityGroups: found = [] } = await this.aws.call(
      'ec2',
      `find security group ${name}`,
      (ec2, options) => ec2.describeSecurityGroups(request, options),
    );
    return found.map(({ GroupId = '', VpcId, Tags: tags = [], IpPermissions = [] }) => ({
      id: GroupId,
      vpcId: VpcId,
      tags: Object.fromEntries(tags.map(({ Key = '', Value }) => [Key, Value])),
      rules: IpPermissions.flatMap(rulesOf),
    }));
  }

  /** Returns its id, or nothing if the VPC has one of that name already. The tags are part of the same call. */
  async create(
    name: string,
    vpcId: string | undefined,
    tags: Record<string, string>,
  ): Promise<string | undefined> {
    const Tags = Object.entries(tags).map(([Key, Value]) => ({ Key, Value }));
    const request = {
      GroupName: name,
      Description: 'SQL clients of a TiDB cluster, managed by Pawl',
      VpcId: vpcId,
      TagSpecifications: [{ ResourceType: 'security-group' as const, Tags }],
    };
    const reply = await this.aws
      .call('ec2', `create security group ${name}`, (ec2, options) =>
        ec2.createSecurityGroup(request, options),
      )
      .catch(unlessCode('InvalidGroup.Duplicate'));
    return reply?.GroupId;
  }

  async allow(id: string, { text, permission }: Rule): Promise<void> {
    const request = { GroupId: id, IpPermissions: [permission] };
    await this.aws
      .call('ec2', `allow ${text} in ${id}`, (ec2, options) =>
        ec2.authorizeSecurityGroupIngress(request, options),
      )
      .catch(unlessCode('InvalidPermission.Duplicate'));
  }

  async revoke(id: string, { text, permission }: Rule): Promise<void> {
    const request = { GroupId: id, IpPermissions: [permission] };
    await this.aws
      .call('ec2', `revoke ${text} in ${id}`, (ec2, options) =>
        ec2.revokeSecurityGroupIngress(request, options),
      )
      .catch(unlessCode('InvalidPermission.NotFound'));
  }

  /** False if something still uses it, as a load balancer does for a while after its Service has gone. */
  async delete(id: string): Promise<boolean> {
    const done = await this.aws
      .call('ec2', `delete security group ${id}`, (ec2, options) =>
        ec2.deleteSecurityGroup({ GroupId: id }, options),
      )
      .catch(unlessCode('InvalidGroup.NotFound'))
      .then(() => true, unlessCode('DependencyViolation'));
    return done ?? false;
  }
}
