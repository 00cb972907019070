/** Faults that strike single writes of one copy. */
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { buffer } from 'node:stream/consumers';
import { deal, type Case, type Fault } from './fault.ts';
import type { Exchange, Handler } from './proxies.ts';
import type { Run } from './run.ts';

const AFTER_LANDING =
  'The late write arrived after the resource was deleted and made again. If it is a create that nothing can stop, name it in "unconditional".';

/** Hands the writes that the run awaits to `strike`, and lets all others through. */
export function atWrites(run: Run, strike: Handler): void {
  run.onWrite = (name, exchange) => (run.awaited.delete(name) ? strike(exchange) : exchange.pass());
}

const casesOf = (hands: string[][], run: Case['run']): Case[] =>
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
async function playHolding(run: Run): Promise<{ held: unknown[]; land: () => Promise<void> }> {
  const held: { send: Exchange['send']; timedOut: Promise<unknown> }[] = [];
  atWrites(run, ({ send, response }) => held.push({ send, timedOut: once(response, 'close') }));
  await run.play(...run.copy.acts);
  await run.endsAs('settled');
  async function land(): Promise<void> {
    for (const { send, timedOut } of held) await timedOut.then(send).then(buffer);
  }
  return { held, land };
}

async function landAfterRecreation(run: Run): Promise<void> {
  const { held, land } = await playHolding(run);
  await run.remove();
  run.onWrite = undefined;
  if (held.length === 0) return;
  await run.play(...run.copy.acts);
  await run.endsAs('settled');
  await land();
  // Pawl may have to undo them, and cannot know of them any sooner than a watch does.
  await run.endsAs('settled').catch((error: unknown) => {
    throw new Error(`${(error as Error).message}\n${AFTER_LANDING}`);
  });
  await run.remove();
}

async function landDuringRemoval(run: Run): Promise<void> {
  const { landBefore } = run.site.scenario.unconditional ?? {};
  const { land } = await playHolding(run);
  if (!landBefore) return land().then(() => run.remove());
  const landing: { begun?: Promise<void> } = {};
  run.onWrite = async (name, exchange) => {
    if (landBefore.test(name)) await (landing.begun ??= land());
    await exchange.pass();
  };
  await run.remove();
  assert.ok(landing.begun, 'the removal made no write that matches landBefore');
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
