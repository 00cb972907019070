/** The record of what a step changed. It is stored in Temporal's history, so it names objects and holds no content. */
import { concealed } from './errors.ts';
import { fit } from './identity.ts';
import { oneLine } from './text.ts';

/** Such as "delete" and "Pod db/web-0". */
export interface Change {
  verb: string;
  object: string;
}

/** A change that was made, and when, on the worker's clock. */
export interface Write extends Change {
  at: number;
}

/** Keeps a step's result far below Temporal's limit. The log has every write. */
export const MAX_WRITES = 1_000;

/** "drop the database" is the verb "drop" and the object "the database". */
export function changeOf(description: string): Change {
  const [verb = '', ...rest] = description.trim().split(' ');
  return { verb, object: rest.join(' ') };
}

export function changeText({ verb, object }: Change): string {
  return `${verb} ${object}`.trimEnd();
}

/** The change in short texts with no secret and no control character. */
export function safely({ verb, object }: Change): Change {
  const safe = (text: string): string => fit(oneLine(concealed(text)), 400);
  return { verb: safe(verb), object: safe(object) };
}

export function writeOf(change: Change, at: number): Write {
  return { at, ...safely(change) };
}

/** The writes in a value from history, which an earlier release, or anyone, may have written. */
export function writesIn(value: unknown): Write[] {
  return (Array.isArray(value) ? (value as unknown[]) : []).flatMap((each) => {
    const { at, verb, object } = Object(each) as Partial<Write>;
    const whole = typeof at === 'number' && typeof verb === 'string' && typeof object === 'string';
    return whole ? { at, verb: oneLine(verb), object: oneLine(object) } : [];
  });
}
