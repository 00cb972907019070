import getStream, { MaxBufferError, type AnyStream } from 'get-stream';

function sizeText(mebibytes: number): string {
  return mebibytes < 1 ? `${mebibytes * 1024} KiB` : `${mebibytes} MiB`;
}

/** A stream's text. It stops reading as soon as the limit is passed. */
export function readText(stream: AnyStream | null, maxMiB: number, what = 'the reply'): Promise<string> {
  return getStream(stream ?? new Blob([]).stream(), { maxBuffer: maxMiB * 2 ** 20 }).catch(
    (error: unknown) => {
      throw error instanceof MaxBufferError ? new Error(`${what} is larger than ${sizeText(maxMiB)}`) : error;
    },
  );
}
