/** How long an attempt at a step may write without asking Temporal. */

/** A terminated run has a successor at once, so even good news from Temporal is believed only this long. */
const TRUST_MS = 500;
/** Time for a write to arrive before a heartbeat timeout could start another attempt. */
const WRITE_MARGIN_MS = 1_000;

/**
 * Until when the task itself shows that Temporal waits for the attempt. `ageMs` compares two machines' clocks, so a
 * task from the future is doubted like one from the past.
 */
export function firstLease(startedAt: number, ageMs: number): number {
  return startedAt + TRUST_MS - Math.abs(ageMs);
}

/**
 * Until when an acknowledged heartbeat shows it. Temporal's timeout began again no earlier than `askedAt`. Over a slow
 * link no news is fresher than a round trip, so the answer is believed for that long.
 */
export function renewedLease(askedAt: number, answeredAt: number, heartbeatTimeoutMs: number): number {
  const believed = answeredAt + Math.max(TRUST_MS, answeredAt - askedAt);
  return Math.min(believed, askedAt + heartbeatTimeoutMs - WRITE_MARGIN_MS);
}
