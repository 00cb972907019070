/** Makes a fault of something that strikes every copy at once, each at a different place in its life. */
import { buffer } from 'node:stream/consumers';
import type { Case, Choose, Fault } from './fault.ts';
import { beginReply } from './proxies.ts';
import type { Run } from './run.ts';
import type { Site } from './site.ts';

export interface Disturbance extends Pick<Fault, 'name' | 'kills' | 'before'> {
  /** It strikes workflows, and a copy has none before its first act. */
  needsWorkflow?: true;
  /** Every copy stands still meanwhile. */
  begin: (site: Site, runs: Run[]) => unknown;
  /** Once each copy has done its act, or has had its write answered. */
  end?: (site: Site, runs: Run[]) => unknown;
}

/** The fault begins just before a user's act, and ends just after. */
export function aroundAct({ begin, end }: Disturbance, name: string): Case {
  return {
    label: `around "${name}"`,
    async run(run, meet) {
      run.onAct = async (act) => {
        if (act.name !== name) return act.do();
        await meet((runs) => begin(run.site, runs));
        await act.do();
        return meet((runs) => end?.(run.site, runs));
      };
      await run.live();
    },
  };
}

/** The fault begins when a write is committed and not yet answered. The copy's other writes wait, or die. */
export function afterWrites({ begin, end }: Disturbance, writes: string[]): Case {
  return {
    label: `after ${writes.join(', ')}`,
    writes,
    async run(run, meet) {
      let begun: Promise<unknown> | undefined;
      let ended: Promise<unknown> | undefined;
      run.onWrite = async (name, exchange) => {
        if (begun) await (run.awaited.has(name) ? ended : begun);
        if (exchange.response.destroyed) return;
        if (!run.awaited.delete(name)) return exchange.pass();
        const committed = exchange.send().then(async (answer) => [answer, await buffer(answer)] as const);
        begun = committed.then(() => meet((runs) => begin(run.site, runs)));
        ended = begun.then(() => meet((runs) => end?.(run.site, runs)));
        ended.catch(() => undefined);
        const [[answer, body]] = await Promise.all([committed, begun]);
        beginReply(exchange, answer).end(body);
      };
      run.hindrance = () => ended;
      await run.live().finally(() => ended);
    },
  };
}

/** Around every act and after a seeded choice of writes, as far as one batch holds them. */
function somePlaces(disturbance: Disturbance, { reference, lanes }: Site, choose: Choose): Case[] {
  const acts = choose(reference.acts.slice(disturbance.needsWorkflow ? 1 : 0), Math.ceil(lanes / 2));
  const writes = choose(reference.writes, Math.max(1, Math.min(acts.length, lanes - acts.length)));
  return [
    ...acts.map((name) => aroundAct(disturbance, name)),
    ...writes.map((name) => afterWrites(disturbance, [name])),
  ];
}

type Places = (disturbance: Disturbance, ...rest: Parameters<Fault['cases']>) => Case[];

export function faultOf(disturbance: Disturbance, cases: Places = somePlaces): Fault {
  return { ...disturbance, shared: true, cases: (...args) => cases(disturbance, ...args) };
}
