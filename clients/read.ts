import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import getStream, { getStreamAsBuffer, MaxBufferError, type AnyStream } from 'get-stream';
import { jsonNestsTooDeeply, TOO_DEEP } from '../domain/nesting.ts';
import { parseShallowJson } from './json.ts';

/** For `.catch`: names the limit if a stream was too long. */
function namingLimit(what: string, maxMiB: number): (error: unknown) => never {
  const limit = maxMiB < 1 ? `${maxMiB * 1024} KiB` : `${maxMiB} MiB`;
  return (error) => {
    throw error instanceof MaxBufferError ? new Error(`${what} is larger than ${limit}`) : error;
  };
}

/** A stream's text. It stops reading as soon as the limit is passed. */
export function readText(stream: AnyStream | null, maxMiB: number, what = 'the reply'): Promise<string> {
  const source = stream ?? new Blob([]).stream();
  return getStream(source, { maxBuffer: maxMiB * 2 ** 20 }).catch(namingLimit(what, maxMiB));
}

/** The text of a file that a person saved: UTF-8, or UTF-16 with a byte order mark. */
export function readSavedText(stream: AnyStream, maxMiB: number): Promise<string> {
  const bytes = getStreamAsBuffer(stream, { maxBuffer: maxMiB * 2 ** 20 });
  return bytes.then(legacyHookDecode, namingLimit('it', maxMiB));
}

/** A reply's value, or `undefined` if it is not JSON. A reply that is too large or too deep throws, naming the limit. */
export async function readJson(stream: AnyStream | null, maxMiB: number, lossless = false): Promise<unknown> {
  const text = await readText(stream, maxMiB);
  if (jsonNestsTooDeeply(text)) throw new Error(`the reply is ${TOO_DEEP}`);
  return parseShallowJson(text, lossless);
}
