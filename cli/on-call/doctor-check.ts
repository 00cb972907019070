import { messageOf } from '../../domain/errors.ts';

export interface Finding {
  detail: string;
  /** Present only if the check failed. */
  fix?: string;
}

export interface Check extends Finding {
  check: string;
  ok: boolean;
}

/** Runs one check. If `look` throws, the check fails and `fix` is its advice. */
export async function run(check: string, fix: string, look: () => Promise<Finding>): Promise<Check> {
  const finding = await look().catch((error: unknown) => ({ detail: messageOf(error), fix }));
  return { check, ok: finding.fix === undefined, ...finding };
}
