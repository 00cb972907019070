import { PermanentError } from 'pawl';

/** A permanent error with a cause of its own, which becomes the reason of the Synced condition. */
export class Refusal extends PermanentError {
  constructor(
    readonly reason: string,
    message: string,
  ) {
    super(message);
  }
}

/** AWS's HTTP statuses are ambiguous, so this goes by the error code. An unknown code is retried. */
export function isPermanentAwsCode(code: string): boolean {
  const refused =
    /^(AccessDenied|UnauthorizedOperation|InvalidParameter|InvalidArn|Validation|Malformed|TagException)/;
  // EC2 calls its throttling RequestLimitExceeded.
  const overQuota = /(?<!Request)LimitExceeded|QuotaExceeded/;
  return refused.test(code) || overQuota.test(code);
}
