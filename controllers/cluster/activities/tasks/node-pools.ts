/** EKS node groups, or Crossplane NodePools for GKE. */
import { allOf, isDeleting, some } from 'pawl';
import { SLOTS } from '../../domain/blueprint.ts';
import { failure, READY, waitFor, type Verdict, type Wait } from '../../domain/graph.ts';
import { NodePools } from '../../domain/kinds.ts';
import { isOurs } from '../../domain/names.ts';
import { canResize, describeGroup, hasFailed, whyNodePoolUnready } from '../../domain/pool-health.ts';
import { poolsOf, scalingChange, type Pool } from '../../domain/pools.ts';
import { Refusal } from '../../domain/refusal.ts';
import { nodeGroups, nodePoolPair, readFleets, type Found } from '../capacity.ts';
import { allPresent, applyDiffering, ours, remove } from '../objects.ts';
import type { Survey } from '../survey.ts';
import { defineTask, write, writeOrWait, type Removal, type Task, type Write } from '../task.ts';

const DEFAULT_QUOTA = 30;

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

async function poolsInUse(survey: Survey): Promise<Found[]> {
  return (await readFleets(survey)).flatMap(({ wanted, leaving }) => [...wanted, ...leaving]);
}

function everyPool(survey: Survey): Pool[] {
  return SLOTS.flatMap((slot) => poolsOf(survey, slot));
}

/** Only AWS knows whether the default was raised. So Pawl refuses only a quota that the Account states. */
async function checkQuota(survey: Survey, missing: number): Promise<void> {
  const { metadata, spec } = survey.inputs.account ?? {};
  const quota = spec?.aws?.nodeGroupQuota;
  const total = missing + ((await nodeGroups(survey).count()) ?? 0);
  if (total <= (quota ?? DEFAULT_QUOTA)) return;
  const fix = `raise "Managed node groups per cluster" in AWS, and spec.aws.nodeGroupQuota in Account ${metadata?.name ?? ''}`;
  const message = `The EKS cluster would have ${total} node groups, over ${quota ? `the quota of ${quota}` : `the default quota of ${DEFAULT_QUOTA}`}: ${fix}`;
  if (quota) throw new Refusal('NodeGroupQuota', message);
  survey.warnings.push({ reason: 'NodeGroupQuota', message });
}

export function removingPools(survey: Survey, left: Found[]): Removal {
  if (survey.planeSpec.provider !== 'eks')
    return remove(
      survey.means.control,
      ours(
        survey.names,
        left.map(({ nodePool }) => ({ type: NodePools, object: nodePool })),
      ),
    );
  const groups = nodeGroups(survey);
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
}

const onEks = defineTask({
  async observe(survey) {
    const found = await poolsInUse(survey);
    const missing = found.filter(({ group }) => !group).length;
    if (missing > 0) await checkQuota(survey, missing);
    return found;
  },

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
      everyPool(survey).map(async (pool) => ({ pool, group: await groups.get(pool.name) })),
    );
    const left = found.filter(({ group }) => group && isOurs(survey.names, group.tags ?? {}));
    return removingPools(survey, left);
  },
});

const onGke = defineTask({
  async observe(survey) {
    if (!(await survey.means.control.serves(NodePools))) {
      const message = 'machineType on GKE needs Crossplane’s NodePool CRD on the control plane';
      throw new Refusal('CrossplaneMissing', message);
    }
    return allOf(
      (await poolsInUse(survey)).map(async (each) => {
        const [found, { pool }] = [nodePoolPair(survey, each), each];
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
    const found = everyPool(survey).map(async (pool) => ({
      pool,
      nodePool: await control.get(NodePools, pool),
    }));
    return removingPools(survey, await allOf(found));
  },
});

const inCloud = ({ planeSpec }: Survey): Task => (planeSpec.provider === 'eks' ? onEks : onGke);

export const nodePools: Task = {
  applies: (survey) => poolsOf(survey).length > 0,
  check: (survey) => inCloud(survey).check(survey),
  destroy: (survey) => inCloud(survey).destroy(survey),
};
