/** What a pool of either generation allows, and whether Pawl may act on it or only report. */
import { isSuspended, MAX_DURATION_MS, parseDuration } from 'pawl';
import * as z from 'zod';
import { parseBudgets, type Budget } from './budgets.ts';
import { ACT_ANNOTATION, POLICY_ANNOTATION, poolTitle, QUIET_ANNOTATION, V1 } from './resource.ts';
import type { Generation, PoolObject } from './resource.ts';
import { Unparsable, unparsable } from './units.ts';

/** The settings that decisions depend on. */
export interface Rules {
  mode: 'report' | 'act';
  exclusive: boolean;
  evictBarePods: boolean;
  ignorePreferences: boolean;
  deadlineMs: number;
}

export interface Policy {
  /** Whether nodes with pods to move may go too. */
  underutilized: boolean;
  quietMs: number;
  /**
   * The policy is from `ttlSecondsAfterEmpty`. That ignores `do-not-consolidate`, and its quiet time closes no
   * destination.
   */
  emptyTtl?: boolean;
  note?: string;
}

export interface Pool {
  name: string;
  title: string;
  generation: Generation;
  /** Which nodes may be removed and when, or why none may. */
  policy: Policy | string;
  /** Why Pawl only reports on the pool. Absent if Pawl acts. */
  reportOnly?: string;
  /** A warning that switching to Pawl ends Karpenter's replacement of nodes with cheaper nodes. */
  replacement?: string;
  budgets: Budget[] | string;
  lifetimeMs?: number;
  problems: string[];
}

/** What Karpenter itself does with a pool. */
interface Own extends Pick<Pool, 'budgets' | 'lifetimeMs'> {
  policy: Policy | 'off' | 'static';
}

const seconds = z.int().nonnegative().nullish();
const provisionerSpec = z.object({
  consolidation: z.object({ enabled: z.boolean().optional() }).nullish(),
  ttlSecondsAfterEmpty: seconds,
  ttlSecondsUntilExpired: seconds,
});
const nodePoolSpec = z.object({
  replicas: z.number().nullish(),
  disruption: z
    .object({
      consolidationPolicy: z.enum(['WhenEmpty', 'WhenEmptyOrUnderutilized', 'Balanced']).optional(),
      consolidateAfter: z.unknown().optional(),
      budgets: z.unknown().optional(),
    })
    .nullish(),
});

function parseSpec<T>(schema: z.ZodType<T>, spec: unknown): T {
  const { data, error } = schema.safeParse(spec ?? {});
  if (!error) return data;
  const [issue] = error.issues;
  throw new Unparsable(
    `${['spec', ...(issue?.path ?? [])].join('.')} is not valid (${issue?.message ?? ''})`,
  );
}

function quietTime(field: string, value: unknown): number {
  const quietMs = parseDuration(value);
  if (quietMs === undefined) throw unparsable(field, value, 'a duration such as 30s or 1h30m');
  return quietMs;
}

function readProvisioner(given: unknown): Own {
  const {
    consolidation,
    ttlSecondsAfterEmpty: ttl,
    ttlSecondsUntilExpired,
  } = parseSpec(provisionerSpec, given);
  const rest = {
    budgets: [],
    lifetimeMs: ttlSecondsUntilExpired ? ttlSecondsUntilExpired * 1000 : undefined,
  };
  if (typeof ttl !== 'number')
    return { ...rest, policy: consolidation?.enabled ? { underutilized: true, quietMs: 0 } : 'off' };
  if (consolidation?.enabled)
    throw new Unparsable('spec.consolidation.enabled and spec.ttlSecondsAfterEmpty are both set; remove one');
  return {
    ...rest,
    policy: { underutilized: false, quietMs: Math.min(ttl * 1000, MAX_DURATION_MS), emptyTtl: true },
  };
}

function readNodePool(given: unknown): Own {
  const { replicas, disruption } = parseSpec(nodePoolSpec, given);
  const { consolidationPolicy = 'WhenEmptyOrUnderutilized', consolidateAfter = '0s' } = disruption ?? {};
  const budgets = parseBudgets(disruption?.budgets ?? undefined);
  if (typeof replicas === 'number') return { budgets, policy: 'static' };
  if (consolidateAfter === 'Never') return { budgets, policy: 'off' };
  const policy = {
    underutilized: consolidationPolicy === 'WhenEmptyOrUnderutilized',
    quietMs: quietTime('spec.disruption.consolidateAfter', consolidateAfter),
    note: consolidationPolicy === 'Balanced' ? 'Balanced needs prices, so it counts as WhenEmpty' : undefined,
  };
  return { budgets, policy };
}

/** The annotations that take the place of a pool's own fields while Karpenter's consolidation is off. */
function standIn(annotations: Record<string, string>): Policy | undefined {
  const { [QUIET_ANNOTATION]: after, [POLICY_ANNOTATION]: policy = 'WhenEmptyOrUnderutilized' } = annotations;
  if (after === undefined || after === 'Never') return undefined;
  if (policy !== 'WhenEmpty' && policy !== 'WhenEmptyOrUnderutilized')
    throw unparsable(POLICY_ANNOTATION, policy, 'WhenEmpty or WhenEmptyOrUnderutilized');
  return { underutilized: policy !== 'WhenEmpty', quietMs: quietTime(QUIET_ANNOTATION, after) };
}

function policyOf(object: PoolObject, own: Own['policy'], suspended: boolean): Policy | string {
  if (object.metadata.deletionTimestamp) return 'is being deleted';
  if (suspended) return 'is suspended';
  if (own === 'static') return 'has spec.replicas, so its size is fixed';
  if (own !== 'off') return own;
  return standIn(object.metadata.annotations ?? {}) ?? `has consolidation off, and no ${QUIET_ANNOTATION}`;
}

function whyReportOnly(optedIn: boolean, own: Own['policy'], { mode, exclusive }: Rules): string | undefined {
  if (mode === 'report') return 'the mode is report';
  if (!optedIn) return `the pool lacks ${ACT_ANNOTATION}: "true"`;
  if (own === 'off' || exclusive) return undefined;
  return `Karpenter still owns this pool: turn its consolidation off and set ${QUIET_ANNOTATION}`;
}

function replacementOf(own: Own['policy']): string | undefined {
  if (own === 'off')
    return 'Karpenter’s consolidation is off, so nothing replaces its nodes with cheaper ones';
  // Only `Balanced` has a note, and under it Karpenter replaces nodes too.
  const replaces = own !== 'static' && (own.underutilized || own.note);
  return replaces
    ? 'switching over to Pawl ends Karpenter’s replacement of nodes with cheaper ones'
    : undefined;
}

export function readPool(
  generation: Generation,
  object: PoolObject,
  rules: Rules,
  suspended = isSuspended(object),
): Pool {
  const { name, annotations = {} } = object.metadata;
  const identity = { name, title: poolTitle(generation, name), generation };
  try {
    const own = (generation === V1 ? readNodePool : readProvisioner)(object.spec);
    const { [ACT_ANNOTATION]: act = 'false' } = annotations;
    const problems = typeof own.budgets === 'string' ? [own.budgets] : [];
    if (act !== 'true' && act !== 'false')
      problems.push(unparsable(ACT_ANNOTATION, act, '"true" or "false"').message);
    const reportOnly = whyReportOnly(act === 'true', own.policy, rules);
    const replacement = replacementOf(own.policy);
    return {
      ...identity,
      ...own,
      policy: policyOf(object, own.policy, suspended),
      reportOnly,
      replacement,
      problems,
    };
  } catch (error) {
    if (!(error instanceof Unparsable)) throw error;
    const policy = `cannot be read: ${error.message}`;
    return { ...identity, policy, reportOnly: `it ${policy}`, budgets: [], problems: [error.message] };
  }
}
