import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import getStream, { getStreamAsBuffer, MaxBufferError, type AnyStream } from 'get-stream';
import { jsonNestsTooDeeply, TOO_DEEP } from '../domain/nesting.ts';
import { parseShallowJson } from './json.ts';

function sizeText(mebibytes: number): string {
  return mebibytes < 1 ? `${mebibytes * 1024} KiB` : `${mebibytes} MiB`;
}

function namingLimit(what: string, maxMiB: number): (error: unknown) => never {
  return (error) => {
    throw error instanceof MaxBufferError ? new Error(`${what} is larger than ${sizeText(maxMiB)}`) : error;
  };
}

/** A stream's text. It stops reading as soon as the limit is passed. */
export function readText(stream: AnyStream | null, maxMiB: number, what = 'the reply'): Promise<string> {
  return getStream(stream ?? new Blob([]).stream(), { maxBuffer: maxMiB * 2 ** 20 }).catch(
    namingLimit(what, maxMiB),
  );
}

/** The text of a file that a person saved: UTF-8, or UTF-16 with a byte order mark. */
export async function readSavedText(stream: AnyStream, maxMiB: number): Promise<string> {
  return legacyHookDecode(
    await getStreamAsBuffer(stream, { maxBuffer: maxMiB * 2 ** 20 }).catch(namingLimit('it', maxMiB)),
  );
}

/** A reply's value, or nothing if it is not JSON. One that is too large or too deep is an error that names the limit. */
export async function readJson(stream: AnyStream | null, maxMiB: number, lossless = false): Promise<unknown> {
  const text = await readText(stream, maxMiB);
  if (jsonNestsTooDeeply(text)) throw new Error(`the reply is ${TOO_DEEP}`);
  return parseShallowJson(text, lossless);
}
