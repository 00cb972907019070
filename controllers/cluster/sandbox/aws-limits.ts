/** What AWS does and moto does not: EC2's quota of rules, and EKS node groups that fail. */
import type http from 'node:http';

export interface Answer {
  status: number;
  headers: http.OutgoingHttpHeaders;
  body: string;
}

export interface AwsCall {
  action: string;
  /** The path and the body, decoded. */
  text: string;
  /** The ARN of the role that made it, unless it was made with the default credentials. */
  role?: string;
  /** Has moto carry it out. */
  send(): Promise<Answer>;
  /** An error, in the service's own format. */
  refusal(code: string, status?: number): Answer;
}

const MAX_RULES = 60;

export class AwsLimits {
  /** The names of the node groups for which EC2 has no instances. */
  readonly noCapacity = new Set<string>();
  readonly #groups = new Map<string, { status: string; desiredSize: number }>();
  /** By security group, its number of IPv4 rules. */
  readonly #rules = new Map<string, number>();

  apply(call: AwsCall, forward: () => Promise<Answer>): Promise<Answer> {
    if (call.action.endsWith('SecurityGroupIngress')) return this.#changeRules(call, forward);
    return call.action.includes('Nodegroup') ? this.#nodeGroup(call, forward) : forward();
  }

  /** As when the autoscaler has asked for a node that did not come. */
  degrade(name: string): void {
    const group = this.#groups.get(name);
    if (group) group.status = 'DEGRADED';
  }

  async #changeRules(call: AwsCall, forward: () => Promise<Answer>): Promise<Answer> {
    const id = /GroupId=([\w-]+)/.exec(call.text)?.[1] ?? '';
    const ranges = call.text.match(/CidrIp=/g)?.length ?? 0;
    const count = (more: number): unknown => this.#rules.set(id, (this.#rules.get(id) ?? 0) + more);
    const adds = call.action.startsWith('Authorize');
    if (adds && (this.#rules.get(id) ?? 0) + ranges > MAX_RULES)
      return call.refusal('RulesPerSecurityGroupLimitExceeded');
    // Counted at once, so that requests side by side cannot pass the quota together.
    if (adds) count(ranges);
    const answer = await forward();
    if (adds !== (answer.status === 200)) count(-ranges);
    return answer;
  }

  async #nodeGroup(call: AwsCall, forward: () => Promise<Answer>): Promise<Answer> {
    const { action, text } = call;
    const name = /(?:node-groups\/|"nodegroupName":")([\w-]+)/.exec(text)?.[1] ?? '';
    const group = this.#groups.get(name);
    if (action === 'UpdateNodegroupConfig' && group?.status === 'CREATE_FAILED')
      return call.refusal('ResourceInUseException', 409);
    const answer = await forward();
    if (answer.status !== 200) return answer;

    const desiredSize = Number(/"desiredSize":(\d+)/.exec(text)?.[1] ?? 0);
    const outcome = (failed: string): string => (this.noCapacity.has(name) ? failed : 'ACTIVE');
    if (action === 'DeleteNodegroup') this.#groups.delete(name);
    else if (action === 'CreateNodegroup')
      this.#groups.set(name, { status: outcome('CREATE_FAILED'), desiredSize });
    // Only a scale-out that succeeds ends DEGRADED.
    else if (group && desiredSize > group.desiredSize)
      this.#groups.set(name, { status: outcome('DEGRADED'), desiredSize });
    if (action !== 'DescribeNodegroup' || !group || group.status === 'ACTIVE') return answer;

    const { nodegroup } = JSON.parse(answer.body) as { nodegroup: object };
    const health = {
      issues: [{ code: 'AsgInstanceLaunchFailures', message: 'InsufficientInstanceCapacity' }],
    };
    return { ...answer, body: JSON.stringify({ nodegroup: { ...nodegroup, status: group.status, health } }) };
  }
}
