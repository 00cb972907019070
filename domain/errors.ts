import { oneLine } from './text.ts';

/**
 * A failure that retrying cannot cure. The resource is Stuck at once, until someone edits or signals it.
 *
 * @example
 * if (step.resource.spec.image.endsWith(':latest')) throw new PermanentError('spec.image must name a version');
 */
export class PermanentError extends Error {}

/** A bad flag, setting or file. The command prints the message alone and exits with 2. */
export class UsageError extends Error {}

/** Anything shorter would also match ordinary words. */
export const MIN_SECRET_LENGTH = 6;
const secrets = new Set<string>();
let secretsOfStep = (): Iterable<string> => [];

export function withoutSecret(text: string, secret = ''): string {
  return secret.length < MIN_SECRET_LENGTH ? text : text.replaceAll(secret, '***');
}

/** Masks one of the process's own credentials in every later error, log line, reason and Event. */
export function conceal(secret: string): void {
  // An error may quote it as JSON.
  secrets.add(secret).add(JSON.stringify(secret).slice(1, -1));
}

/** `current` gives the secrets of the step that is running. */
export function concealAlso(current: () => Iterable<string>): void {
  secretsOfStep = current;
}

export function concealed(text: string): string {
  const longestFirst = [...secrets, ...secretsOfStep()].sort((one, other) => other.length - one.length);
  return longestFirst.reduce(withoutSecret, text);
}

/** An error's message, fit for a status line, a log or a terminal. */
export function messageOf(error: unknown): string {
  const { message, errors } = Object(error) as Partial<AggregateError>;
  // Node reports a host that refused on all of its addresses as an AggregateError with no message.
  if (!message && errors) return messageOf(errors[0]);
  return oneLine(concealed(message ?? String(error)));
}
