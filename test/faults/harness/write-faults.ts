// Faults that strike single writes of one copy.
import { once } from 'node:events';
import { buffer } from 'node:stream/consumers';
import type { Exchange } from '../../support/proxies.ts';
import { deal, type Fault } from './fault.ts';
import type { Run } from './run.ts';

/** Hands the writes that the run awaits to `strike`, and lets all others through. */
export function atWrites(run: Run, strike: (exchange: Exchange) => unknown) {
  run.onWrite = (name, exchange) => (run.awaited.delete(name) ? strike(exchange) : exchange.pass());
}

const casesOf = (hands: string[][], run: (run: Run) => Promise<void>) =>
  hands.map((writes) => ({ label: writes.join(', '), writes, run }));

export const lostReply: Fault = {
  name: 'lost reply',
  cases: ({ reference }, _, strikes) =>
    casesOf(deal(reference.writes, strikes), async (run) => {
      atWrites(run, async ({ send, response }) => {
        await buffer(await send());
        response.destroy();
      });
      await run.live();
    }),
};

/** Plays the acts with the awaited writes held back. It returns them, and what sends them once Pawl has given up on each. */
async function playHolding(run: Run) {
  const held = [];
  atWrites(run, ({ send, response }) => held.push({ send, timedOut: once(response, 'close') }));
  await run.play(...run.copy.acts);
  await run.endsAs('settled');
  async function land() {
    for (const { send, timedOut } of held) await timedOut.then(send).then(buffer);
  }
  return { held, land };
}

async function landAfterRecreation(run: Run) {
  const { held, land } = await playHolding(run);
  await run.remove();
  run.onWrite = undefined;
  if (held.length === 0) return;
  await run.play(...run.copy.acts);
  await run.endsAs('settled');
  await land();
  // Pawl may have to undo them, and cannot know of them any sooner than a watch does.
  await run.endsAs('settled');
  await run.remove();
}

async function landDuringRemoval(run: Run) {
  const { land } = await playHolding(run);
  let landing: Promise<unknown>;
  run.onWrite = async (name, exchange) => {
    if (run.site.scenario.unconditional.landBefore.test(name)) await (landing ??= land());
    await exchange.pass();
  };
  await run.remove();
  expect(landing).toBeDefined();
}

export const lateWrite: Fault = {
  name: 'late write',
  cases({ reference: { writes }, scenario: { unconditional } }, _, strikes) {
    const loose = writes.filter((write) => unconditional?.writes.test(write));
    const guarded = writes.filter((write) => !loose.includes(write));
    return [
      ...casesOf(deal(guarded, strikes), landAfterRecreation),
      ...casesOf(deal(loose), landDuringRemoval),
    ];
  },
};
