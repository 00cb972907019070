/** What a fault is, and how its cases are run. */
import fc from 'fast-check';
import PQueue from 'p-queue';
import { Run } from './run.ts';
import type { Site } from './site.ts';

const MAX_MESSAGE = 4_000;
export const NEVER_REACHED = 'the fault was never injected, since this run did not come to its place';

type Shared = (runs: Run[]) => unknown;
/** Resolves once every run of the batch has called it as often, or has ended, and `shared` has run once. */
export type Meet = (shared: Shared) => Promise<unknown>;

export interface Case {
  label: string;
  /** The writes that it strikes, if it strikes at writes. */
  writes?: string[];
  run: (run: Run, meet: Meet) => Promise<void>;
}

/** Up to `count` of the items, chosen by the seed. */
export type Choose = <T>(items: T[], count: number) => T[];

export interface Fault {
  name: string;
  /** A fault that strikes every write may strike up to `strikes` of them in one copy. */
  cases: (site: Site, choose: Choose, strikes?: number) => Case[];
  /** It touches every copy, so its cases run in batches that it strikes once. */
  shared?: true;
  /** It edits the spec. */
  edits?: true;
  /** It ends a process of Pawl's, or the whole control plane. */
  kills?: true;
  /** Before each batch. */
  before?: (site: Site) => Promise<unknown>;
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
export function deal(writes: string[], strikes = 1): string[][] {
  const length = Math.ceil(writes.length / strikes);
  return Array.from({ length }, (_, hand) => writes.filter((_, index) => index % length === hand));
}

export function chooser(seed: number): Choose {
  return (items, count) => {
    const length = Math.min(count, items.length);
    const some = fc.noBias(fc.shuffledSubarray(items, { minLength: length, maxLength: length }));
    return fc.sample(some, { seed: seed++, numRuns: 1 })[0] ?? [];
  };
}

class Meeting {
  readonly #waiting: { run: Run; shared: Shared; end: (held: Promise<unknown>) => void }[] = [];

  constructor(private expected: number) {}

  meet(run: Run, shared: Shared): Promise<unknown> {
    return new Promise((end) => {
      this.#waiting.push({ run, shared, end });
      this.#begin();
    });
  }

  leave(): void {
    this.expected--;
    this.#begin();
  }

  #begin(): void {
    const [first] = this.#waiting;
    if (!first || this.#waiting.length < this.expected) return;
    const present = this.#waiting.splice(0);
    const held = Promise.resolve(present.map(({ run }) => run)).then(first.shared);
    for (const { end } of present) end(held);
  }
}

async function runCase(site: Site, { label, writes, run: body }: Case, meeting: Meeting): Promise<Result> {
  const run = await Run.open(site);
  run.awaited = new Set(writes);
  const tried = (): number => (writes?.length ?? 1) - run.awaited.size;
  try {
    await body(run, (shared) => meeting.meet(run, shared));
    return { label, tried: tried(), missed: [...run.awaited] };
  } catch (error) {
    const message = String((error as Partial<Error> | undefined)?.message ?? error).slice(0, MAX_MESSAGE);
    const failure = `While "${run.doing}", in copy ${run.id}:\n${message}\n${await run.whereabouts()}`;
    return { label, tried: tried(), missed: [], failure };
  } finally {
    // Leaving can set off the others' fault, such as a restart of the API server, so this copy cleans up first.
    await run.close().finally(() => meeting.leave());
  }
}

async function runOnce(site: Site, fault: Manner, cases: Case[]): Promise<Result[]> {
  const lanes = fault.edits && site.reference.copy.configuration ? 1 : site.lanes;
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

/** How often a copy repeats a write depends on timing. If it has no seventh, its sixth may be its last. */
function repeatBefore(write: string): string | undefined {
  const [, plain, number] = /^(.*) #(\d+)$/.exec(write) ?? [];
  return plain && (number === '2' ? plain : `${plain} #${Number(number) - 1}`);
}

/**
 * An earlier strike can keep a copy from making a later write. Each write that was not made gets a copy to itself,
 * and fails if that copy does not make it either.
 */
export async function runCases(site: Site, fault: Manner, cases: Case[], alone = false): Promise<Result[]> {
  const results = await runOnce(site, fault, cases);
  const again = results.flatMap((result, index) =>
    result.missed.flatMap((missed) => {
      const [write, first] = [alone ? repeatBefore(missed) : missed, cases[index]];
      if (!write)
        result.failure = `${NEVER_REACHED}. The name of a write must be the same in every run, apart from the copy's id.`;
      return write && first
        ? [
            {
              ...first,
              label: first.label.replace(first.writes?.join(', ') ?? '', () => write),
              writes: [write],
            },
          ]
        : [];
    }),
  );
  return again.length > 0 ? [...results, ...(await runCases(site, fault, again, true))] : results;
}
