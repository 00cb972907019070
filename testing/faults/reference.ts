/** The run with no fault, which every other run is held to. */
import assert from 'node:assert/strict';
import { runCases } from './fault.ts';
import type { Run } from './run.ts';
import type { KeyWrite } from './scenario.ts';
import type { Site } from './site.ts';
import { isReport, unnumbered } from './traffic.ts';

const distinct = (writes: string[]): string[] => [...new Set(writes.map(unnumbered))];

function keyWritesOf(act: string, writes: string[]): KeyWrite[] {
  return distinct(writes)
    .filter((write) => !isReport(write))
    .map((write) => ({ act, write: RegExp(`^${write.replace(/[^\w ]/g, '\\$&')}$`) }));
}

async function record(run: Run): Promise<void> {
  const { copy, site, writes } = run;
  async function writesOf(work: () => Promise<unknown>): Promise<string[]> {
    const before = writes.length;
    await work();
    return writes.slice(before);
  }

  const byAct = [];
  for (const act of copy.acts) byAct.push(await writesOf(() => run.play(act)));
  await run.lookAgain();
  const resting = distinct(await writesOf(() => run.lookAgain()));
  const settled = await run.state();
  await run.play(copy.removal);
  await run.lookAgain();
  await run.until('let Kubernetes delete the owned objects', async () =>
    assert.deepEqual(await run.owned(), []),
  );
  const removed = await run.state();

  site.reference = {
    copy,
    acts: [...copy.acts, copy.removal].map(({ name }) => name),
    writes,
    creation: byAct[0] ?? [],
    resting,
    keyWrites: site.scenario.keyWrites ?? keyWritesOf(copy.lastAct.name, byAct.at(-1) ?? []),
    settled,
    removed,
  };
}

/** Starts Pawl, and fills in `site.reference`. */
export async function recordReference(site: Site): Promise<void> {
  await site.restore();
  await site.rig.started?.();
  const [result] = await runCases(site, {}, [{ label: '', run: record }]);
  if (result?.failure) throw new Error(`The scenario fails with no fault. ${result.failure}`);
}
