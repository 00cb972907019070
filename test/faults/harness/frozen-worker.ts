// A worker stands still between a read and the write that follows from it, for so long that another takes over.
import { buffer } from 'node:stream/consumers';
import { NEVER_REACHED, type Fault } from './fault.ts';
import { atKeyWrite, type Strike } from './key-writes.ts';

/**
 * Does the act, and holds back the reply to the last read before the key write. Only the write shows which read was
 * the last, so the write is refused twice: the second attempt shows the read, and the third is caught at it.
 */
async function holdLastRead(strike: Strike) {
  const { run } = strike;
  let reads: string[] | undefined;
  let last: { request: string; count: number } | undefined;
  let held;
  const countOf = (request: string) => reads.filter((each) => each === request).length;

  run.onWrite = (name, exchange) => {
    if (!strike.isKey(name)) return exchange.pass();
    if (reads) last = { request: reads.at(-1), count: countOf(reads.at(-1)) };
    reads = [];
    exchange.refuse(500, 'try again');
  };
  run.onRead = async (exchange) => {
    if (!reads || exchange.headers['user-agent'] === 'pawl/watcher') return exchange.pass();
    const request = `${exchange.url} ${exchange.body}`;
    reads.push(request);
    if (request !== last?.request || countOf(request) !== last.count) return exchange.pass();
    run.onRead = undefined;
    const answer = await exchange.send();
    held = { response: exchange.response, answer, body: await buffer(answer) };
  };
  await strike.actUntil(() => held !== undefined);

  return function deliver() {
    const { response, answer, body } = held;
    if (response.destroyed)
      throw new Error(`${NEVER_REACHED}: the worker gave up on the read before it froze`);
    run.onWrite = undefined;
    response.writeHead(answer.statusCode, answer.headers).end(body);
  };
}

async function freeze(strike: Strike) {
  const { run, meet } = strike;
  // The copies start together, so that none holds its read for long.
  await meet(() => undefined);
  const deliver = await holdLastRead(strike);
  await meet(() => run.site.freezeWorker());
  deliver();
  await run.endsAs('settled');

  // The second worker has left nothing to do, so any write from now on is the old attempt's.
  const before = run.writes.length;
  await meet(() => run.site.thawWorker());
  await run.endsAs('settled');
  const late = run.writes.slice(before);
  if (late.length > 0) throw new Error(`the thawed worker wrote: ${late.join(', ')}`);
}

export const frozenWorker: Fault = {
  name: 'frozen worker',
  shared: true,
  kills: true,
  // While a thawed worker read its token file again, Temporal's SDK would cancel the attempt, and hide a missing fence.
  before: (site) => site.inlineToken(),
  // Not in the removal, which takes so long that the read would time out, and no fence would be needed.
  cases: ({ scenario, reference }) =>
    scenario.keyWrites
      .filter(({ act }) => act !== reference.acts.at(-1))
      .map((each) => atKeyWrite(each, freeze)),
};
