import { defineResource, labelSelector, oneLine, z, type ObjectOf } from 'pawl';

/** Marks a budget that Pawl drives. Rollouts take their batches from the allowance of such a budget, and of no other. */
export const SHARED_LABEL = 'pawl.dev/shared-with-rollouts';

/** Options for a zod check. The message shows the value and the fix, and the field's later checks are skipped. */
const CAP = {
  abort: true,
  error: ({ input }: { input?: unknown }): string =>
    `is ${input === undefined ? 'missing' : oneLine(JSON.stringify(input).slice(0, 80))}: ` +
    'set it to an unquoted number of 0 or more, or a percentage such as "25%"',
};

export const selectorSchema = labelSelector.refine(
  ({ matchLabels = {}, matchExpressions = [] }) =>
    Object.keys(matchLabels).length + matchExpressions.length > 0,
  'is empty, so it covers no pod: give it matchLabels',
);

/** The API server checks the types and the pattern. Only Pawl checks each `refine`, and that no field is missing. */
export const specSchema = z
  .object({
    selector: selectorSchema.describe('The pods that the budget covers, in this namespace.'),
    maxUnavailable: z
      // `z.int()` stops at 2^53, and Kubernetes stores larger integers.
      .union([z.number().meta({ type: 'integer' }), z.string().regex(/^\d{1,9}%$/, CAP)], CAP)
      .refine((cap) => parseFloat(String(cap)) >= 0, CAP)
      .describe('How many pods of one zone may be down: a number, or a percentage of the pods in all zones.'),
    dryRun: z.boolean().optional().describe('Keep the status, and refuse nothing.'),
  })
  // Upstream's CRD requires no field, so a stored resource may lack any of them and must still be editable.
  .meta({ required: undefined });

const byZone = (description: string): z.ZodRecord<z.ZodString, z.ZodInt32> =>
  z.record(z.string(), z.int32()).describe(description);

const statusSchema = z.object({
  expectedPods: byZone('Pods in each zone, including those that are missing from it.'),
  desiredHealthy: byZone('How many pods of each zone must stay healthy.'),
  currentHealthy: byZone('Pods in each zone that are ready, and not about to be deleted.'),
  currentUnhealthy: byZone('The other pods of each zone.'),
  disruptionsAllowed: byZone('How many more pods of each zone may be disrupted now.'),
  disruptedPods: z
    .record(z.string(), z.string().meta({ format: 'date-time' }))
    .optional()
    .describe('Pods that are about to be evicted or replaced, and when that was allowed.'),
  disruptedPodUids: z
    .record(z.string(), z.string())
    .optional()
    .describe('The uids of those pods, which tell them from their replacements.'),
});

export const ZoneDisruptionBudgets = defineResource({
  apiVersion: 'zonecontrol.k8s.aws/v1',
  kind: 'ZoneDisruptionBudget',
  shortNames: ['zdb'],
  description: 'Lets evictions and rollouts disrupt several pods at once, but in only one zone.',
  spec: specSchema.optional(),
  status: statusSchema,
  columns: [{ name: 'Allowed', type: 'string', jsonPath: '.status.disruptionsAllowed' }],
});

export type ZoneDisruptionBudget = ObjectOf<typeof ZoneDisruptionBudgets>;
export type BudgetStatus = z.output<typeof statusSchema>;
