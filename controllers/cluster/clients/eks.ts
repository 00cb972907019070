/** EKS clusters and their managed node groups. */
import type { Nodegroup, NodegroupScalingConfig as Scaling } from '@aws-sdk/client-eks';
import { shortHash } from 'pawl';
import { POOL } from '../domain/names.ts';
import { imageTypeOf, type Pool } from '../domain/pools.ts';
import type { Aws } from './aws.ts';
import { unlessCode } from './cloud-error.ts';

const unlessMissing = unlessCode('ResourceNotFoundException');
const unlessInUse = unlessCode('ResourceInUseException');

/** Resolves with undefined only if EKS itself says that there is no such cluster. */
export async function describeEks(
  aws: Aws,
  name: string,
): Promise<{ server: string; authority?: string; vpcId?: string } | undefined> {
  const reply = await aws
    .call('eks', `describe EKS cluster ${name}`, (eks, options) => eks.describeCluster({ name }, options))
    .catch(unlessMissing);
  if (!reply) return undefined;
  const { endpoint, certificateAuthority, resourcesVpcConfig, status } = reply.cluster ?? {};
  if (!endpoint)
    throw new Error(`EKS cluster ${name} is ${status ?? 'in no known state'} and has no endpoint`);
  return { server: endpoint, authority: certificateAuthority?.data, vpcId: resourcesVpcConfig?.vpcId };
}

export class NodeGroups {
  /** `nonce` is the same for each attempt at one step, so that EKS recognises a repeated request. */
  constructor(
    private readonly aws: Aws,
    private readonly clusterName: string,
    private readonly nonce: string,
  ) {}

  async get(name: string): Promise<Nodegroup | undefined> {
    const reply = await this.aws
      .call('eks', `describe node group ${name}`, (eks, options) =>
        eks.describeNodegroup(this.#key(name), options),
      )
      .catch(unlessMissing);
    return reply?.nodegroup;
  }

  /** How many node groups the cluster has, whoever made them. Undefined if the role may not list them. */
  async count(): Promise<number | undefined> {
    let [count, nextToken] = [0, undefined as string | undefined];
    do {
      const request = { clusterName: this.clusterName, nextToken };
      const page = await this.aws
        .call('eks', 'list node groups', (eks, options) => eks.listNodegroups(request, options))
        .catch(unlessCode('AccessDeniedException'));
      if (!page) return undefined;
      count += page.nodegroups?.length ?? 0;
      ({ nextToken } = page);
    } while (nextToken);
    return count;
  }

  /** Does nothing if a group of that name exists. The next `get` shows whose it is. */
  async create(
    pool: Pool,
    scalingConfig: Scaling,
    nodeRole: string,
    tags: Record<string, string>,
  ): Promise<void> {
    const request = this.#once({
      ...this.#key(pool.name),
      scalingConfig,
      nodeRole,
      tags,
      subnets: [pool.zone.subnetId ?? ''],
      instanceTypes: [pool.machineType],
      amiType: imageTypeOf(pool.machineType),
      diskSize: pool.rootDiskGiB,
      labels: { [POOL]: pool.label },
      taints: [{ key: POOL, value: pool.taint, effect: 'NO_SCHEDULE' as const }],
    });
    await this.aws
      .call('eks', `create node group ${pool.name}`, (eks, options) => eks.createNodegroup(request, options))
      .catch(unlessInUse);
  }

  /** False if the group is busy with something else. */
  async resize(name: string, scalingConfig: Scaling): Promise<boolean> {
    const request = this.#once({ ...this.#key(name), scalingConfig });
    const reply = await this.aws
      .call('eks', `resize node group ${name}`, (eks, options) => eks.updateNodegroupConfig(request, options))
      .catch(unlessInUse);
    return reply !== undefined;
  }

  /** False if the group is busy with something else. */
  async delete(name: string): Promise<boolean> {
    const done = await this.aws
      .call('eks', `delete node group ${name}`, (eks, options) =>
        eks.deleteNodegroup(this.#key(name), options),
      )
      .catch(unlessMissing)
      .then(() => true, unlessInUse);
    return done ?? false;
  }

  #key(nodegroupName: string): { clusterName: string; nodegroupName: string } {
    return { clusterName: this.clusterName, nodegroupName };
  }

  #once<T extends object>(request: T): T & { clientRequestToken: string } {
    const clientRequestToken = `pawl-${shortHash(this.nonce)}-${shortHash(JSON.stringify(request))}`;
    return { ...request, clientRequestToken };
  }
}
