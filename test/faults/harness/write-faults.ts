// Faults that strike one write of one copy.
import { once } from 'node:events';
import { buffer } from 'node:stream/consumers';
import type { Exchange } from '../../support/proxies.ts';
import type { Fault } from './fault.ts';
import type { Run } from './run.ts';

/** Hands that write to `strike`, and lets all others through. */
export function atWrite(run: Run, write: string, strike: (exchange: Exchange) => unknown) {
  run.disturbed = false;
  run.onWrite = (name, exchange) => {
    if (name !== write) return exchange.pass();
    run.disturbed = true;
    return strike(exchange);
  };
}

export const lostReply: Fault = {
  name: 'lost reply',
  cases: ({ reference }) =>
    reference.writes.map((label) => ({
      label,
      async run(run) {
        atWrite(run, label, async ({ send, response }) => {
          await buffer(await send());
          response.destroy();
        });
        await run.live();
      },
    })),
};

async function landDuringRemoval(run: Run, held: Exchange, landBefore: RegExp) {
  let landing: Promise<unknown>;
  run.onWrite = async (name, exchange) => {
    if (landBefore.test(name)) await (landing ??= held.send().then(buffer));
    await exchange.pass();
  };
  await run.remove();
  expect(landing).toBeDefined();
}

export const lateWrite: Fault = {
  name: 'late write',
  cases: ({ reference, scenario: { unconditional } }) =>
    reference.writes.map((label) => ({
      label,
      async run(run) {
        const { acts } = run.copy;
        let held: Exchange;
        let timedOut;
        atWrite(run, label, (exchange) => ((held = exchange), (timedOut = once(exchange.response, 'close'))));
        await run.play(...acts);
        await run.endsAs('settled');
        if (held && unconditional?.writes.test(label))
          return landDuringRemoval(run, held, unconditional.landBefore);
        await run.remove();
        run.onWrite = undefined;
        if (!held) return;
        await run.play(...acts);
        await run.endsAs('settled');
        await timedOut;
        await buffer(await held.send());
        // Pawl may have to undo it, and cannot know of it any sooner than a watch does.
        await run.endsAs('settled');
        await run.remove();
      },
    })),
};
