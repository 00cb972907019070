import { isConclusion, type Conclusion } from '../domain/lifecycle.ts';

/**
 * The usual shape of a pass: `inspect` finds work, `act` does it, and so on until `inspect` returns a conclusion.
 * `round` counts from 1. It needs no limit, because Pawl stops a pass whose steps cure nothing.
 */
export async function converge<Found>(
  inspect: (round: number) => Promise<Found | Conclusion>,
  act: (work: Exclude<Found, Conclusion>, round: number) => Promise<unknown>,
): Promise<Conclusion> {
  for (let round = 1; ; round++) {
    const found = await inspect(round);
    if (isConclusion(found)) return found;
    await act(found as Exclude<Found, Conclusion>, round);
  }
}
