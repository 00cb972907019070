import { oneLine } from 'pawl';

/** A cloud's own refusal. It holds the code and the message, and never a request or a header. */
export class CloudError extends Error {
  constructor(
    readonly code: string,
    message: string,
    readonly permanent: boolean,
  ) {
    super(oneLine(message));
  }
}

export function isCode(error: unknown, ...codes: string[]): boolean {
  return error instanceof CloudError && codes.includes(error.code);
}

/** For `.catch`: turns these refusals into nothing. */
export function unlessCode(...codes: string[]): (error: unknown) => undefined {
  return (error) => {
    if (!isCode(error, ...codes)) throw error;
    return undefined;
  };
}
