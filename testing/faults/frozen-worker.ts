/** A worker stands still between a read and the write that follows from it, for so long that another takes over. */
import { buffer } from 'node:stream/consumers';
import { NEVER_REACHED, type Fault } from './fault.ts';
import { atKeyWrite, type Strike } from './key-writes.ts';
import { beginReply } from './proxies.ts';

/**
 * Does the act, and holds back the reply to the last read before the key write. Only the write shows which read was
 * the last, so the write is refused twice: the second attempt shows the read, and the third is caught at it.
 * Resolves to a function that delivers the reply.
 */
async function holdLastRead(strike: Strike): Promise<() => void> {
  const { run } = strike;
  let reads: string[] | undefined;
  let last: { request?: string; count: number } | undefined;
  let deliver: (() => void) | undefined;
  const countOf = (request?: string): number => reads?.filter((each) => each === request).length ?? 0;

  run.onWrite = (name, exchange) => {
    if (!strike.isKey(name)) return exchange.pass();
    if (reads) last = { request: reads.at(-1), count: countOf(reads.at(-1)) };
    reads = [];
    return exchange.refuse(500, 'try again');
  };
  run.onRead = async (exchange) => {
    if (!reads || exchange.headers['user-agent'] === 'pawl/watcher') return exchange.pass();
    const request = `${exchange.url} ${exchange.body}`;
    reads.push(request);
    if (request !== last?.request || countOf(request) !== last.count) return exchange.pass();
    run.onRead = undefined;
    const answer = await exchange.send();
    const body = await buffer(answer);
    deliver = () => {
      if (exchange.response.destroyed)
        throw new Error(`${NEVER_REACHED}: the worker gave up on the read before it froze`);
      run.onWrite = undefined;
      beginReply(exchange, answer).end(body);
    };
  };
  await strike.actUntil(() => deliver !== undefined);
  return () => deliver?.();
}

async function freeze(strike: Strike): Promise<void> {
  const { run, meet } = strike;
  // The copies start together, so that none holds its read for long.
  await meet(() => undefined);
  const deliver = await holdLastRead(strike);
  await meet(() => run.site.swapWorkers());
  deliver();
  await run.endsAs('settled');

  // The second worker has left nothing to do, so any write from now on is the old attempt's.
  const before = run.writes.length;
  await meet(() => run.site.thawWorker());
  // A write by the thawed worker can also fail the check of the end state. The error then names that write.
  await run.endsAs('settled').finally(() => {
    const late = run.writesAfter(before);
    if (late.length > 0) throw new Error(`the thawed worker wrote: ${late.join(', ')}`);
  });
}

export const frozenWorker: Fault = {
  name: 'frozen worker',
  shared: true,
  kills: true,
  async before(site) {
    // While a thawed worker read its token file again, Temporal's SDK would cancel the attempt, and hide a missing fence.
    await site.inlineToken();
    // A held read that times out also hides a missing fence, and on a busy machine a worker's start takes most of that time.
    await site.startSpareWorker();
  },
  // Not in the removal, which takes so long that the read would time out, and no fence would be needed.
  cases: ({ reference }) =>
    reference.keyWrites
      .filter(({ act }) => act !== reference.acts.at(-1))
      .map((each) => atKeyWrite(each, freeze)),
};
