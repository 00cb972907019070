/** The names, labels and annotations that Calico accepts. The API server checks only some of them, and etcd none. */
import { z } from 'pawl';

const MAX_PREFIX = 253;
const NAME = /^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$/;
const WORD = /^[a-z0-9]([-\w.]{0,61}[a-z0-9])?$/i;

/** An interface's name may hold characters that an object's name may not. */
export function isValidName(name: string): boolean {
  return NAME.test(name);
}

function isValidKey(key: string): boolean {
  const slash = key.indexOf('/');
  const prefixed = slash < 0 || (slash <= MAX_PREFIX && isValidName(key.slice(0, slash)));
  return prefixed && WORD.test(key.slice(slash + 1));
}

export const validLabels = z.record(
  z.string().refine(isValidKey),
  z.string().refine((value) => value === '' || WORD.test(value)),
);

export const validAnnotations = z.record(
  z.string().refine((key) => isValidKey(key.toLowerCase())),
  z.string(),
);
