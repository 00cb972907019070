import { defineResource, oneLine, z, type ObjectOf } from 'pawl';

/** Holds a PromQL query that pauses the rollout while it returns a series or cannot be answered. */
export const PAUSE_QUERY_ANNOTATION = 'pawl.dev/pause-query';
export const APPROVE_ANNOTATION = 'pawl.dev/approve-after';

/** Pawl records here which pods were down before a revision began: the revision, then their shortened uids. */
export const OUTAGE_ANNOTATION = 'pawl.dev/down-before';

/** Options for a zod check. The message shows the value and the fix, and the field's later checks are skipped. */
function setItTo(fix: string): { abort: true; error: (issue: { input?: unknown }) => string } {
  const shown = (value: unknown): string =>
    value === undefined ? 'missing' : oneLine(JSON.stringify(value).slice(0, 80));
  return { abort: true, error: ({ input }) => `is ${shown(input)}: set it to ${fix}` };
}

const NAME = setItTo('the name of a StatefulSet in this namespace');
const CAP = setItTo('an unquoted number above 0, or a percentage such as "25%"');
const FACTOR = setItTo('a quoted number of at least 1, or "0" for no ramp');

/** `z.int()` stops at 2^53, and Kubernetes stores larger integers. */
const int64 = z.number().meta({ type: 'integer' });

/** The API server checks the types and patterns. Only Pawl checks each `refine`, and that no field is missing. */
export const specSchema = z
  .object({
    statefulset: z
      .string(NAME)
      .refine((name) => /^[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?$/.test(name), NAME)
      .describe('The StatefulSet to roll, in this namespace.'),
    maxUnavailable: z
      .union([int64, z.string().regex(/^\d{1,9}%$/, CAP)], CAP)
      .refine((cap) => parseFloat(String(cap)) > 0, CAP)
      .describe('The largest batch: a number of pods, or a percentage of replicas such as "25%".'),
    exponentialFactor: z
      .string()
      .regex(/^\+?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?$/, FACTOR)
      .refine((text) => Number(text) === 0 || (Number(text) >= 1 && Number(text) < Infinity), FACTOR)
      .default('2.0')
      .describe('How fast batches grow from one pod, as a quoted number. "0" starts at maxUnavailable.'),
    pauseRolloutAlarm: z.string().optional().describe('A CloudWatch alarm that pauses the rollout.'),
    ignoreAlarm: z.boolean().optional().describe('Carry on whatever pauseRolloutAlarm says.'),
    dryRun: z.boolean().optional().describe('Report the first batch and delete nothing.'),
  })
  // Upstream's CRD requires no field, so a stored resource may lack any of them and must still be editable.
  .meta({ required: undefined });

const statusSchema = z.object({
  currentRevision: z.string().describe('The last revision that every pod ran.'),
  updateRevision: z.string().describe('The revision being rolled out.'),
  oldReplicas: z
    .record(z.string(), z.int32())
    .describe('Old pods in each zone, counted before the last batch was deleted.'),
  updateStep: z.int32().describe('Batches deleted in this rollout; 0 once it has finished.'),
  deletedReplicas: z.int32().describe('The size of the last batch.'),
  pausedRollout: z.boolean().describe('An alarm or a query holds the rollout.'),
});

export const ZoneAwareUpdates = defineResource({
  apiVersion: 'zonecontrol.k8s.aws/v1',
  kind: 'ZoneAwareUpdate',
  shortNames: ['zau'],
  description: 'Rolls an OnDelete StatefulSet out in growing batches, one zone at a time.',
  spec: specSchema.optional(),
  status: statusSchema,
  selectable: ['.spec.statefulset'],
  columns: [
    { name: 'StatefulSet', type: 'string', jsonPath: '.spec.statefulset' },
    { name: 'Step', type: 'integer', jsonPath: '.status.updateStep' },
  ],
});

export type ZoneAwareUpdate = ObjectOf<typeof ZoneAwareUpdates>;
/** A spec as it is stored, which may be incomplete or invalid. */
export type Spec = Partial<z.output<typeof specSchema>>;
export type RolloutStatus = z.output<typeof statusSchema>;
