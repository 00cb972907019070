import { isInteger, isSafeNumber, LosslessNumber, parse, stringify } from 'lossless-json';
import { jsonNestsTooDeeply } from '../domain/nesting.ts';

function exactNumber(text: string): unknown {
  if (isInteger(text)) return Number.isSafeInteger(Number(text)) ? Number(text) : BigInt(text);
  return isSafeNumber(text) ? Number(text) : new LosslessNumber(text);
}

/**
 * Returns `undefined` for text that is not JSON or nests too deeply, because JSON.parse's errors could quote a Secret.
 * With `lossless`, which is slower, an integer past 2^53 becomes a bigint and no number is rounded.
 */
export function parseJson(text: string, lossless = false): unknown {
  return jsonNestsTooDeeply(text) ? undefined : parseShallowJson(text, lossless);
}

/** Like `parseJson`, for text whose depth has already been checked or cut. */
export function parseShallowJson(text: string, lossless = false): unknown {
  try {
    return lossless ? parse(text, null, exactNumber) : JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** Like `JSON.stringify`. With `lossless`, bigints are written exactly. */
export function jsonText(value: unknown, lossless = false): string {
  return lossless ? (stringify(value) ?? '') : JSON.stringify(value);
}
