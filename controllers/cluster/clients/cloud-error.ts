import { oneLine } from 'pawl';

/** An error that a cloud's API returned. It holds the code and the message, and never a request or a header. */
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

/** For `.catch`: turns an error with one of these codes into undefined. */
export function unlessCode(...codes: string[]): (error: unknown) => undefined {
  return (error) => {
    if (!isCode(error, ...codes)) throw error;
    return undefined;
  };
}
