/** Label selectors in a resource's spec: how to check one, and whether it selects some labels. */
import * as z from 'zod';
import { labelOf, type Labels, type LabelSelector } from './kubernetes.ts';

const WORD = /^[A-Za-z\d]([\w.-]{0,61}[A-Za-z\d])?$/;
const DOMAIN = /^[a-z\d]([a-z\d-]*[a-z\d])?(\.[a-z\d]([a-z\d-]*[a-z\d])?)*$/;

function isKey(text: string): boolean {
  const slash = text.indexOf('/');
  return (
    WORD.test(text.slice(slash + 1)) && (slash < 0 || (slash <= 253 && DOMAIN.test(text.slice(0, slash))))
  );
}

const key = z.string().refine(isKey, 'is not a label’s name: write one such as app or example.com/tier');
const value = z
  .string()
  .refine(
    (text) => text === '' || WORD.test(text),
    'is not a label’s value: use at most 63 letters, digits, dashes, dots and underscores',
  );

const requirement = z
  .object({
    key,
    operator: z.enum(['In', 'NotIn', 'Exists', 'DoesNotExist']),
    values: z.array(value).optional(),
  })
  .refine(({ operator, values = [] }) => operator.endsWith('In') === values.length > 0, {
    path: ['values'],
    error: 'is wrong for the operator: give In and NotIn some values, and Exists and DoesNotExist none',
  });

/** The schema of a `LabelSelector` in a spec. It accepts just the selectors that the API server can list by. */
export const labelSelector = z
  .object({
    matchLabels: z
      .record(z.string(), value)
      .refine(
        (labels) => Object.keys(labels).every(isKey),
        'is keyed by something that is not a label’s name: write names such as app or example.com/tier',
      )
      .optional(),
    matchExpressions: z.array(requirement).optional(),
  })
  .meta({ 'x-kubernetes-map-type': 'atomic' });

/** Whether a selector selects an object with these labels. An empty selector selects everything. */
export function selects(
  { matchLabels = {}, matchExpressions = [] }: LabelSelector,
  labels: Labels = {},
): boolean {
  return (
    Object.entries(matchLabels).every(([name, wanted]) => labelOf(labels, name) === wanted) &&
    matchExpressions.every(({ key: name, operator, values = [] }) => {
      const found = labelOf(labels, name);
      if (!operator.endsWith('In')) return (found !== undefined) === (operator === 'Exists');
      return (found !== undefined && values.includes(found)) === (operator === 'In');
    })
  );
}
