/** EKS node groups, or Crossplane NodePools for GKE. */
import type { Nodegroup } from '@aws-sdk/client-eks';
import { allOf, isDeleting, some } from 'pawl';
import { failure, READY, waitFor, type Verdict, type Wait } from '../../domain/graph.ts';
import { NodePools } from '../../domain/kinds.ts';
import { isOurs } from '../../domain/names.ts';
import { canResize, describeGroup, hasFailed, whyNodePoolUnready } from '../../domain/pool-health.ts';
import { poolsOf, scalingChange, type Pool } from '../../domain/pools.ts';
import { Refusal } from '../../domain/refusal.ts';
import { nodeGroups, readGroup, readNodePool } from '../capacity.ts';
import { allPresent, applyDiffering, ours, remove } from '../objects.ts';
import type { Survey } from '../survey.ts';
import { defineTask, write, writeOrWait, type Task, type Write } from '../task.ts';

interface Found {
  pool: Pool;
  group?: Nodegroup;
}

function describe(found: Found[]): string {
  return some(found.map(({ pool, group }) => describeGroup(pool, group)));
}

/** Deletes a failed pool. A later pass creates it again, so it is tried no more often than the Cluster is polled. */
function replacing({ means }: Survey, name: string, problem: string, discard: () => Promise<unknown>): Write {
  const message = `${problem}; replacing it`;
  return {
    what: `replace ${name}`,
    async run(): Promise<Wait> {
      // The Event comes first, because the cloud forgets the cause when the pool is deleted.
      await means.announce('NodePoolReplaced', message);
      await discard();
      return waitFor('NodePoolsNotReady', message);
    },
  };
}

function ensureGroup({ pool, group }: Found, survey: Survey): Write[] {
  const groups = nodeGroups(survey);
  const discard = (): Promise<boolean> => groups.delete(pool.name);
  if (hasFailed(group))
    return [replacing(survey, `node group ${pool.name}`, describeGroup(pool, group), discard)];
  const scaling = scalingChange(pool.nodes, group?.scalingConfig);
  if (!scaling) return [];
  if (group) {
    const what = `resize node group ${pool.name} to ${pool.nodes}-${scaling.maxSize ?? ''} nodes`;
    const inUse = waitFor('NodePoolsNotReady', `EKS refuses a resize for now: ${describeGroup(pool, group)}`);
    return canResize(group) ? [writeOrWait(what, () => groups.resize(pool.name, scaling), inUse)] : [];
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
  observe: (survey) =>
    allOf(poolsOf(survey).map(async (pool) => ({ pool, group: await readGroup(survey, pool) }))),

  ensure: (found, survey) => found.flatMap((each) => ensureGroup(each, survey)),

  ready(found): Verdict {
    const unready = found.filter(({ group }) => group?.status !== 'ACTIVE');
    if (unready.length === 0) return READY;
    const ailing = unready.filter(
      ({ group }) => group?.status === 'DEGRADED' || group?.health?.issues?.length,
    );
    return ailing.length > 0
      ? failure('NodePoolFailed', describe(ailing), false)
      : waitFor('NodePoolsNotReady', describe(unready));
  },

  async destroy(survey) {
    // EKS deletes no cluster that still has node groups.
    if (survey.planeIsGone) return [];
    const groups = nodeGroups(survey);
    const found = await allOf(
      poolsOf(survey).map(async (pool) => ({ pool, group: await groups.get(pool.name) })),
    );
    const left = found.filter(({ group }) => group && isOurs(survey.names, group.tags ?? {}));
    const writes = left
      .filter(({ group }) => group?.status !== 'DELETING')
      .map(({ pool, group }) =>
        // If an earlier deletion failed, try again and report why it failed.
        writeOrWait(
          `delete node group ${pool.name}`,
          async () => (await groups.delete(pool.name)) && group?.status !== 'DELETE_FAILED',
          waitFor('Deleting', describeGroup(pool, group)),
        ),
      );
    return writes.length > 0 || left.length === 0 ? writes : waitFor('Deleting', describe(left));
  },
});

const onGke = defineTask({
  async observe(survey) {
    if (!(await survey.means.control.serves(NodePools))) {
      const message = 'machineType on GKE needs Crossplane’s NodePool CRD on the control plane';
      throw new Refusal('CrossplaneMissing', message);
    }
    return allOf(
      poolsOf(survey).map(async (pool) => {
        const found = await readNodePool(survey, pool);
        // GKE also says ERROR of a pool whose upgrade failed, and whose nodes still run the database.
        const failedUnused =
          found.live?.status?.atProvider?.status === 'ERROR' &&
          !(await survey.liveDatabase())[pool.component];
        return { ...found, failedUnused };
      }),
    );
  },

  ensure: (pairs, survey) =>
    pairs.flatMap(({ desired, live, failedUnused }) => {
      const { control } = survey.means;
      if (!live || !failedUnused || isDeleting(live)) return applyDiffering(control, [{ desired, live }]);
      const name = `NodePool ${live.metadata.name}`;
      const problem = `${name} is in ERROR: ${live.status?.atProvider?.statusMessage ?? 'no reason given'}`;
      return replacing(survey, name, problem, () => control.delete(NodePools, live.metadata));
    }),

  ready(pairs) {
    const problems = pairs.flatMap(
      ({ desired, live }) => whyNodePoolUnready(desired.metadata.name, live) ?? [],
    );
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

const inCloud = ({ planeSpec }: Survey): Task => (planeSpec.provider === 'eks' ? onEks : onGke);

export const nodePools: Task = {
  applies: (survey) => poolsOf(survey).length > 0,
  check: (survey) => inCloud(survey).check(survey),
  destroy: (survey) => inCloud(survey).destroy(survey),
};
