// What a fault is, and how its cases are run and reported.
import fc from 'fast-check';
import PQueue from 'p-queue';
import { Run } from './run.ts';
import type { Site } from './site.ts';

const MAX_MESSAGE = 4_000;
export const NEVER_REACHED = 'the strike was never reached';

export interface Case {
  label: string;
  /** The writes that it strikes, if it strikes at writes. */
  writes?: string[];
  /** `meet` resolves once every run of the batch has called it as often, or has ended, and `shared` has run once. */
  run(run: Run, meet: (shared: (runs: Run[]) => unknown) => Promise<void>): Promise<void>;
}

/** Up to `count` of the items, chosen by the seed. */
export type Choose = <T>(items: T[], count: number) => T[];

export interface Fault {
  name: string;
  /** A fault that strikes every write may strike up to `strikes` of them in one copy. */
  cases(site: Site, choose: Choose, strikes?: number): Case[];
  /** It touches every copy, so its cases run in batches that it strikes once. */
  shared?: true;
  /** It edits the spec. */
  edits?: true;
  /** It ends a process of Pawl's, or the whole control plane, so the soak leaves it out. */
  kills?: true;
  /** Before each batch. */
  before?(site: Site): Promise<unknown>;
}

type Manner = Pick<Fault, 'shared' | 'before' | 'edits'>;

export interface Result {
  label: string;
  /** How many faults struck. */
  tried: number;
  /** The writes that were to be struck, and that this run did not make. */
  missed: string[];
  failure?: string;
}

/** Deals the writes out like cards, so that those of one hand are far apart. */
export function deal(writes: string[], strikes = 1) {
  const length = Math.ceil(writes.length / strikes);
  return Array.from({ length }, (_, hand) => writes.filter((_, index) => index % length === hand));
}

export function chooser(seed: number): Choose {
  return (items, count) => {
    const length = Math.min(count, items.length);
    const some = fc.shuffledSubarray(items, { minLength: length, maxLength: length });
    return fc.sample(some, { seed: seed++, numRuns: 1, unbiased: true })[0];
  };
}

class Meeting {
  #waiting: { run: Run; shared; resolve; reject }[] = [];

  constructor(private expected: number) {}

  meet(run: Run, shared) {
    return new Promise<void>((resolve, reject) => {
      this.#waiting.push({ run, shared, resolve, reject });
      this.#begin();
    });
  }

  leave() {
    this.expected--;
    this.#begin();
  }

  #begin() {
    if (this.#waiting.length === 0 || this.#waiting.length < this.expected) return;
    const present = this.#waiting.splice(0);
    const held = (async () => present[0].shared(present.map(({ run }) => run)))();
    for (const { resolve, reject } of present) held.then(resolve, reject);
  }
}

async function runCase(site: Site, { label, writes, run: body }: Case, meeting: Meeting): Promise<Result> {
  const run = new Run(site);
  run.awaited = new Set(writes);
  const tried = () => (writes?.length ?? 1) - run.awaited.size;
  try {
    await run.open();
    await body(run, (shared) => meeting.meet(run, shared));
    return { label, tried: tried(), missed: [...run.awaited] };
  } catch (error) {
    const failure = `${label} (copy ${run.id}), at "${run.doing}":\n${error.message.slice(0, MAX_MESSAGE)}\n${run.copy ? await run.whereabouts() : error.stack}`;
    return { label, tried: tried(), missed: [], failure };
  } finally {
    meeting.leave();
    await run.close();
  }
}

async function runOnce(site: Site, fault: Manner, cases: Case[]) {
  const lanes = fault.edits && site.reference.copy.configuration ? 1 : site.scenario.lanes;
  const size = fault.shared ? lanes : Infinity;
  const results: Result[] = [];
  for (let first = 0; first < cases.length; first += size) {
    const batch = cases.slice(first, first + size);
    const meeting = new Meeting(batch.length);
    await fault.before?.(site);
    const queue = new PQueue({ concurrency: lanes });
    results.push(...(await queue.addAll(batch.map((each) => () => runCase(site, each, meeting)))));
    await site.restore();
  }
  return results;
}

/** How many statuses and Events a copy writes depends on timing. If it has no seventh, its sixth may be its last. */
function reportBefore(write: string) {
  const [, report, number] = /^(.*\/status|POST events) #(\d+)$/.exec(write) ?? [];
  return report && (number === '2' ? report : `${report} #${Number(number) - 1}`);
}

/**
 * An earlier strike can keep a copy from making a later write. Each write that was not made gets a copy to itself,
 * and fails if that copy does not make it either.
 */
export async function runCases(site: Site, fault: Manner, cases: Case[], alone = false): Promise<Result[]> {
  const results = await runOnce(site, fault, cases);
  const again = results.flatMap((result, index) =>
    result.missed.flatMap((missed) => {
      const write = alone ? reportBefore(missed) : missed;
      if (!write) result.failure = `${missed}: ${NEVER_REACHED}`;
      return write ? [{ ...cases[index], label: write, writes: [write] }] : [];
    }),
  );
  return again.length > 0 ? [...results, ...(await runCases(site, fault, again, true))] : results;
}
