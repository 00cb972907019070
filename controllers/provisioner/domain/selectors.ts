/** Label selectors, node selectors and tolerations, as the scheduler reads them. */
import { labelOf, type Labels, type LabelSelector } from 'pawl';

export interface Requirement {
  key: string;
  operator: string;
  values?: string[];
}

export interface NodeTerm {
  matchExpressions?: Requirement[];
  matchFields?: Requirement[];
}

export interface Taint {
  key: string;
  value?: string;
  effect: string;
}

export interface Toleration extends Partial<Taint> {
  operator?: string;
}

function integer(text = ''): bigint | undefined {
  return /^[+-]?\d{1,19}$/.test(text) ? BigInt(text) : undefined;
}

function meets(value: string | undefined, { operator, values = [] }: Requirement): boolean {
  switch (operator) {
    case 'In':
      return value !== undefined && values.includes(value);
    case 'NotIn':
      return value === undefined || !values.includes(value);
    case 'Exists':
      return value !== undefined;
    case 'DoesNotExist':
      return value === undefined;
    case 'Gt':
    case 'Lt': {
      const [actual, bound] = [integer(value), integer(values[0])];
      if (actual === undefined || bound === undefined) return false;
      return operator === 'Gt' ? actual > bound : actual < bound;
    }
    default:
      return false;
  }
}

export function requirementsOf({ matchLabels = {}, matchExpressions = [] }: LabelSelector): Requirement[] {
  const exact = Object.entries(matchLabels).map(([key, value]) => ({ key, operator: 'In', values: [value] }));
  return [...exact, ...matchExpressions];
}

export function meetsAll(labels: Labels, requirements: Requirement[]): boolean {
  return requirements.every((requirement) => meets(labelOf(labels, requirement.key), requirement));
}

/** Any one term is enough, but an empty term matches nothing. */
export function meetsAnyTerm(node: { name: string; labels: Labels }, terms: NodeTerm[]): boolean {
  return terms.some(
    ({ matchExpressions = [], matchFields = [] }) =>
      matchExpressions.length + matchFields.length > 0 &&
      meetsAll(node.labels, matchExpressions) &&
      meetsAll({ 'metadata.name': node.name }, matchFields),
  );
}

export function tolerates(tolerations: Toleration[], taint: Taint): boolean {
  return tolerations.some(
    ({ key, operator, value = '', effect }) =>
      (!key || key === taint.key) &&
      (!effect || effect === taint.effect) &&
      (!operator || operator === 'Equal'
        ? value === (taint.value ?? '')
        : meets(taint.value ?? '', { key: taint.key, operator, values: [value] })),
  );
}

/** The first taint that keeps a pod with these tolerations off a node. */
export function untolerated(tolerations: Toleration[], taints: Taint[]): Taint | undefined {
  return taints.find((taint) => taint.effect !== 'PreferNoSchedule' && !tolerates(tolerations, taint));
}
