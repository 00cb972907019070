/** Remembers what a step read from Secrets or wrote to them, so that its errors, reasons, Events and logs mask it. */
import { AsyncLocalStorage } from 'node:async_hooks';
import { concealAlso, MIN_SECRET_LENGTH } from '../domain/errors.ts';
import type { KubeObject } from '../domain/kubernetes.ts';
import { publicText, spellingsOf, valuesIn } from '../domain/secret-values.ts';

const SECRETS_PATH = /^\/api\/v1\/(namespaces\/[^/]+\/)?secrets(\/|$)/;

/** Each attempt has its own, so one resource's Secret can neither garble nor be guessed from another's messages. */
const attempts = new AsyncLocalStorage<{ spellings: Set<string>; public: string }>();

concealAlso(() => attempts.getStore()?.spellings ?? []);

export function keepingSecrets<T>(work: () => Promise<T>): Promise<T> {
  return attempts.run({ spellings: new Set(), public: '' }, work);
}

/** Like `keepingSecrets`, but work inside a step goes on with that step's secrets. */
export function stillKeepingSecrets<T>(work: () => Promise<T>): Promise<T> {
  return attempts.getStore() ? work() : keepingSecrets(work);
}

/** Says which resource the attempt works on. */
export function noteResource(resource: KubeObject): void {
  const attempt = attempts.getStore();
  if (attempt) attempt.public = publicText(resource);
}

/** Takes the body of any request to an API server, or of its reply. */
export function noteSecrets(path: string, body: unknown): void {
  if (attempts.getStore() && SECRETS_PATH.test(path)) noteValues(valuesIn(body));
}

export function noteValues(values: string[]): void {
  const attempt = attempts.getStore();
  if (!attempt) return;
  const secrets = values.filter(
    (value) => value.length >= MIN_SECRET_LENGTH && !attempt.public.includes(value),
  );
  for (const spelling of secrets.flatMap(spellingsOf)) attempt.spellings.add(spelling);
}
