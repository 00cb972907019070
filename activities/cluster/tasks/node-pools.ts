/** EKS node groups, or Crossplane NodePools for GKE. */
import type { Nodegroup } from '@aws-sdk/client-eks';
import { allOf } from '../../../clients/async.ts';
import { NodeGroups } from '../../../clients/cluster/eks.ts';
import { failure, READY, waitFor, type Failure, type Verdict } from '../../../domain/cluster/graph.ts';
import { NodePools } from '../../../domain/cluster/kinds.ts';
import { assertOurs, isOurs } from '../../../domain/cluster/names.ts';
import { nodePoolOf, poolsOf, scalingChange, type Pool } from '../../../domain/cluster/pools.ts';
import { Refusal } from '../../../domain/cluster/refusal.ts';
import type { CloudTarget, GcpAccount } from '../../../domain/cluster/resource.ts';
import { isTrue } from '../../../domain/kubernetes.ts';
import { some } from '../../../domain/text.ts';
import { allPresent, applyDiffering, ours, pair, remove } from '../objects.ts';
import type { Survey } from '../survey.ts';
import { defineTask, write, writeOrWait, type Task, type Write } from '../task.ts';

interface Found {
  pool: Pool;
  group?: Nodegroup;
}

function nodeGroups({ aws, target, means }: Survey): NodeGroups {
  return new NodeGroups(aws, (target as CloudTarget).name, means.nonce);
}

function readGroups(survey: Survey): Promise<Found[]> {
  return allOf(
    poolsOf(survey).map(async (pool) => ({ pool, group: await nodeGroups(survey).get(pool.name) })),
  );
}

function busy(found: Found[]): string {
  return some(found.map(({ pool, group }) => `${pool.name} is ${group?.status ?? 'missing'}`));
}

function broken(found: Found[], statuses: string[]): Failure | undefined {
  const { pool, group } = found.find((each) => statuses.includes(each.group?.status ?? '')) ?? {};
  if (!pool || !group) return undefined;
  const issues = (group.health?.issues ?? []).map(({ code = '', message = '' }) => `${code}: ${message}`);
  return failure(
    'NodePoolFailed',
    `node group ${busy([{ pool, group }])}: ${some(issues) || 'no reason given'}`,
    false,
  );
}

function ensureGroup({ pool, group }: Found, survey: Survey): Write[] {
  const groups = nodeGroups(survey);
  const scaling = scalingChange(pool.nodes, group?.scalingConfig);
  if (!scaling) return [];
  if (group) {
    const what = `resize node group ${pool.name} to ${pool.nodes}-${scaling.maxSize ?? ''} nodes`;
    const inUse = waitFor('NodePoolsNotReady', `node group ${pool.name} is busy with another update`);
    return group.status === 'ACTIVE'
      ? [writeOrWait(what, () => groups.resize(pool.name, scaling), inUse)]
      : [];
  }
  const { metadata, spec } = survey.inputs.account ?? {};
  const role = spec?.aws?.nodeRoleArn;
  if (!role)
    throw new Refusal('Invalid', `machineType needs spec.aws.nodeRoleArn in Account ${metadata?.name ?? ''}`);
  return [
    write(`create node group ${pool.name}`, () => groups.create(pool, scaling, role, survey.names.tags)),
  ];
}

const onEks = defineTask({
  async observe(survey) {
    const found = await readGroups(survey);
    for (const { pool, group } of found)
      if (group) assertOurs(survey.names, `Node group ${pool.name}`, group.tags ?? {});
    return found;
  },

  ensure: (found, survey) => found.flatMap((each) => ensureGroup(each, survey)),

  ready(found): Verdict {
    const unready = found.filter(({ group }) => group?.status !== 'ACTIVE');
    if (unready.length === 0) return READY;
    return (
      broken(found, ['CREATE_FAILED', 'DELETE_FAILED', 'DEGRADED']) ??
      waitFor('NodePoolsNotReady', busy(unready))
    );
  },

  async destroy(survey) {
    // EKS deletes no cluster that still has node groups.
    if (survey.planeIsGone) return [];
    const left = (await readGroups(survey)).filter(
      ({ group }) => group && isOurs(survey.names, group.tags ?? {}),
    );
    const writes = left
      .filter(({ group }) => group?.status !== 'DELETING')
      .map((each) => {
        const { name } = each.pool;
        const failed = broken([each], ['DELETE_FAILED']);
        const again = waitFor('Deleting', failed?.message ?? busy([each]));
        // One whose deletion has failed is tried again, and meanwhile says why it failed.
        return writeOrWait(
          `delete node group ${name}`,
          async () => (await nodeGroups(survey).delete(name)) && !failed,
          again,
        );
      });
    return writes.length > 0 || left.length === 0 ? writes : waitFor('Deleting', busy(left));
  },
});

const onGke = defineTask({
  async observe(survey) {
    const { names, means } = survey;
    if (!(await means.control.serves(NodePools))) {
      throw new Refusal(
        'CrossplaneMissing',
        'machineType on GKE needs Crossplane’s NodePool CRD on the control plane',
      );
    }
    const site = {
      names,
      target: survey.target as CloudTarget,
      account: survey.inputs.account?.spec.gcp as GcpAccount,
    };
    return allOf(
      poolsOf(survey).map(async (pool) => {
        const live = await means.control.get(NodePools, pool);
        return pair(names, nodePoolOf(pool, site, live), live);
      }),
    );
  },

  ensure: (pairs, { means }) => applyDiffering(means.control, pairs),

  ready(pairs) {
    const problems = pairs.flatMap(({ desired, live }) => {
      const conditions = live?.status?.conditions;
      const unmet = ['Synced', 'Ready'].find((type) => !isTrue(conditions, type));
      const why = conditions?.find(({ type }) => type === unmet)?.message;
      return unmet ? `${desired.metadata.name} is not ${unmet}${why ? ` (${why})` : ''}` : [];
    });
    return problems.length > 0 ? waitFor('NodePoolsNotReady', some(problems)) : allPresent(pairs);
  },

  async destroy(survey) {
    const { control } = survey.means;
    const found = poolsOf(survey).map(async (pool) => ({
      type: NodePools,
      object: await control.get(NodePools, pool),
    }));
    return remove(control, ours(survey.names, await allOf(found)));
  },
});

const inCloud = ({ target }: Survey): Task => (target.provider === 'eks' ? onEks : onGke);

export const nodePools: Task = {
  applies: (survey) => poolsOf(survey).length > 0,
  check: (survey) => inCloud(survey).check(survey),
  destroy: (survey) => inCloud(survey).destroy(survey),
};
