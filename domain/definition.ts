import type * as z from 'zod';

/** The parts of a kind that go into its CRD. */
export interface Definition<Spec extends z.ZodType = z.ZodType, Status extends z.ZodType = z.ZodType> {
  description?: string;
  /** A `z.object`. A resource may leave its spec out if every field is optional or has a default. */
  spec: Spec;
  /** A `z.object` of the fields that the controller reports. Pawl adds `conditions` and `observedGeneration`. */
  status?: Status;
  /** CEL rules for the whole object. A rule for one field goes in its `.meta({ 'x-kubernetes-validations': [...] })`. */
  rules?: { rule: string; message: string; fieldPath?: string }[];
  /** Shown by `kubectl get`, before the columns that every reconciled resource has. */
  columns?: { name: string; type: string; jsonPath: string; priority?: number }[];
  /** JSON paths that a list's `fieldSelector` may name. */
  selectable?: string[];
}
