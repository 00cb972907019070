import { some } from 'pawl';
import { specSchema, type Spec } from './resource.ts';

/** A valid spec's rules for the size of a batch. */
export interface Policy {
  cap: { pods: number } | { percent: number };
  factor: number;
}

/** Pawl checks the spec before each step, but not a spec that is absent or that comes from the watcher's cache. */
export function readPolicy(spec: Spec): Policy | { problem: string } {
  const { data, error } = specSchema.safeParse(spec);
  if (error)
    return { problem: some(error.issues.map(({ path, message }) => `spec.${path.join('.')} ${message}`)) };
  const cap = data.maxUnavailable;
  return {
    cap: typeof cap === 'number' ? { pods: cap } : { percent: parseInt(cap) },
    factor: Number(data.exponentialFactor),
  };
}

/** The most pods that batch number `step` may hold. A power that overflows is Infinity, so the cap wins. */
export function batchLimit({ cap, factor }: Policy, replicas: number, step: number): number {
  const ceiling = 'pods' in cap ? cap.pods : Math.ceil((cap.percent * replicas) / 100);
  const ramp = factor === 0 ? Infinity : Math.floor(factor ** step);
  return Math.max(1, Math.min(ceiling, ramp));
}
