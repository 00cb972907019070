/** Kubernetes' quantities and Go's durations, read exactly. */

const QUANTITY = /^\+?(?=\.?\d)(\d{0,40})(?:\.(\d{0,40}))?(?:([KMGTPE])i|([numkMGTPE])|[eE]([+-]?\d{1,2}))?$/;
const DECIMAL: Record<string, number> = { n: -9, u: -6, m: -3, k: 3, M: 6, G: 9, T: 12, P: 15, E: 18 };

export function divideUp(amount: bigint, divisor: bigint): bigint {
  return (amount + divisor - 1n) / divisor;
}

/** A quantity such as `500m` in billionths, the finest that Kubernetes keeps, or nothing if it is not one. */
export function parseQuantity(quantity: unknown): bigint | undefined {
  const parts = QUANTITY.exec(String(quantity));
  if (!parts) return undefined;
  const [, whole = '', fraction = '', binary, decimal = '', exponent = 0] = parts;
  const digits = BigInt(whole + fraction) << BigInt(binary ? 10 * ('KMGTPE'.indexOf(binary) + 1) : 0);
  const power = 9 - fraction.length + (DECIMAL[decimal] ?? Number(exponent));
  return power >= 0 ? digits * 10n ** BigInt(power) : divideUp(digits, 10n ** BigInt(-power));
}

const UNIT_MS: Record<string, number> = {
  ns: 1e-6,
  us: 1e-3,
  µs: 1e-3,
  μs: 1e-3,
  ms: 1,
  s: 1e3,
  m: 6e4,
  h: 36e5,
};
const SPAN = /(\d+(?:\.\d*)?|\.\d+)(ns|[uµμm]s|[smh])/gy;
/** Go's own limit, about 292 years. */
export const MAX_DURATION_MS = 2 ** 63 / 1e6;

/** A Go duration such as `1h30m` in milliseconds, or nothing. It rounds up, so that no grace period is cut short. */
export function parseDuration(value: unknown): number | undefined {
  if (value === '0') return 0;
  if (typeof value !== 'string' || value.length > 64) return undefined;
  const text = value.replace(/^\+/, '');
  const spans = [...text.matchAll(SPAN)];
  if (spans.length === 0 || spans.map(([span]) => span).join('') !== text) return undefined;
  const total = spans.reduce((sum, [, amount, unit = '']) => sum + Number(amount) * (UNIT_MS[unit] ?? 0), 0);
  return total <= MAX_DURATION_MS ? Math.ceil(total) : undefined;
}

/** The first of `times` that is still to come. */
export function nextTime(times: number[], now: number): number | undefined {
  const next = times.reduce((first, time) => (time > now && time < first ? time : first), Infinity);
  return next === Infinity ? undefined : next;
}
