/** The load balancer's own security group, on EKS. */
import { some } from 'pawl';
import { SecurityGroups, tcpRules, type Rule } from '../../clients/security-groups.ts';
import { READY, waitFor } from '../../domain/graph.ts';
import { ruleChanges, type RuleChange } from '../../domain/ingress.ts';
import { assertOurs, isOurs } from '../../domain/names.ts';
import { needsSecurityGroup, SQL_PORT } from '../../domain/service.ts';
import { defineTask, write, writeOrWait } from '../task.ts';

/** One at a time, since their order matters. */
async function change(groups: SecurityGroups, id: string, changes: RuleChange<Rule>[]): Promise<void> {
  for (const { verb, rule } of changes) await groups[verb](id, rule);
}

export const securityGroup = defineTask({
  applies: needsSecurityGroup,

  async observe({ aws, names, vpcId }) {
    const group = (await new SecurityGroups(aws).named(names.base)).find((each) => each.vpcId === vpcId);
    if (group) assertOurs(names, `Security group ${names.base}`, group.tags);
    return group;
  },

  facts: (group) => group && { securityGroupId: group.id },

  ensure(group, { aws, cluster, names, vpcId }) {
    const groups = new SecurityGroups(aws);
    const wanted = tcpRules(SQL_PORT, cluster.spec.service.allowedCIDRs ?? []);
    const changes = ruleChanges(group?.rules ?? [], wanted);
    if (!group) {
      const create = write(`create security group ${names.base}`, async () => {
        const id = await groups.create(names.base, vpcId, names.tags);
        if (id) await change(groups, id, changes);
      });
      return [create];
    }
    const what = `${some(changes.map(({ verb, rule }) => `${verb} ${rule.text}`))} in ${group.id}`;
    return changes.length > 0 ? [write(what, () => change(groups, group.id, changes))] : [];
  },

  ready: () => READY,

  async destroy(survey) {
    if (!needsSecurityGroup(survey)) return [];
    const groups = new SecurityGroups(survey.aws);
    // In any VPC, since only the EKS cluster could say which, and it may be gone.
    const found = (await groups.named(survey.names.base)).filter(({ tags }) => isOurs(survey.names, tags));
    return found.map(({ id }) => {
      const inUse = waitFor('Deleting', `something still uses security group ${id}`);
      return writeOrWait(`delete security group ${id}`, () => groups.delete(id), inUse);
    });
  },
});
