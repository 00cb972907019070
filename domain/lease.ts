/** How long an attempt at a step may write without asking Temporal. */

/** A terminated run is replaced at once, so Temporal's confirmation of an attempt is trusted only this long. */
const TRUST_MS = 500;
/** Time for a write to arrive before a heartbeat timeout could start another attempt. */
const WRITE_MARGIN_MS = 1_000;

/**
 * When a new attempt must first ask Temporal. `ageMs` compares two machines' clocks, so a negative age, which means
 * that the clocks disagree, shortens the lease too.
 */
export function firstLease(startedAt: number, ageMs: number): number {
  return startedAt + TRUST_MS - Math.abs(ageMs);
}

/**
 * When the attempt must ask again, after Temporal acknowledged a heartbeat. Temporal's timeout restarted no earlier
 * than `askedAt`. Over a slow link every answer is a round trip old, so an answer is trusted for that long.
 */
export function renewedLease(askedAt: number, answeredAt: number, heartbeatTimeoutMs: number): number {
  const believed = answeredAt + Math.max(TRUST_MS, answeredAt - askedAt);
  return Math.min(believed, askedAt + heartbeatTimeoutMs - WRITE_MARGIN_MS);
}
