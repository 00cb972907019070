import { oneLine } from 'pawl';
import type { Spec } from './resource.ts';

/** A valid spec's rules for the size of a batch. */
export interface Policy {
  cap: { pods: number } | { percent: number };
  factor: number;
}

const OBJECT_NAME = /^[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?$/;
const DECIMAL = /^\+?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?$/i;

/** The StatefulSet's name, if the spec holds something that could be one. */
export function targetName({ statefulset = '' }: Spec): string | undefined {
  return OBJECT_NAME.test(statefulset) ? statefulset : undefined;
}

function readCap(value: Spec['maxUnavailable']): Policy['cap'] | undefined {
  if (typeof value === 'number') return value > 0 ? { pods: value } : undefined;
  const percent = Number(/^(\d{1,9})%$/.exec(value ?? '')?.[1]);
  return percent > 0 ? { percent } : undefined;
}

function invalid(field: keyof Spec, spec: Spec, fix: string): { problem: string } {
  const found = spec[field] === undefined ? 'missing' : oneLine(JSON.stringify(spec[field]).slice(0, 80));
  return { problem: `spec.${field} is ${found}: set it to ${fix}` };
}

export function readPolicy(spec: Spec): Policy | { problem: string } {
  if (!targetName(spec)) return invalid('statefulset', spec, 'the name of a StatefulSet in this namespace');

  const cap = readCap(spec.maxUnavailable);
  if (!cap) {
    return invalid('maxUnavailable', spec, 'an unquoted number above 0, or a percentage such as "25%"');
  }

  const text = spec.exponentialFactor ?? '2.0';
  const factor = DECIMAL.test(text) ? Number(text) : NaN;
  if (factor !== 0 && !(factor >= 1 && Number.isFinite(factor))) {
    return invalid('exponentialFactor', spec, 'a quoted number of at least 1, or "0" for no ramp');
  }
  return { cap, factor };
}

/** The most pods that batch number `step` may hold. A power that overflows is Infinity, so the cap wins. */
export function batchLimit({ cap, factor }: Policy, replicas: number, step: number): number {
  const ceiling = 'pods' in cap ? cap.pods : Math.ceil((cap.percent * replicas) / 100);
  const ramp = factor === 0 ? Infinity : Math.floor(factor ** step);
  return Math.max(1, Math.min(ceiling, ramp));
}
