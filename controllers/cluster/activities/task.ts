/**
 * A task only reads. It returns its writes for the caller to run, so `inspect` and a dry run can use the same code and
 * change nothing.
 */
import type { Verdict, Wait } from '../domain/graph.ts';
import type { Status } from '../domain/resource.ts';
import type { Survey } from './survey.ts';

export interface Write {
  /** For example "create Namespace x". */
  what: string;
  /** It runs only once the task's other writes have succeeded. */
  later?: true;
  /** Resolves with a wait if the write is refused for now. */
  run(): Promise<Wait | undefined>;
}

/** The writes that remove something, or the wait for it to go. No writes means that it is gone. */
export type Removal = Write[] | Wait;

interface Definition<Live> {
  /** A task that does not apply is ready. */
  applies?: (survey: Survey) => boolean;
  observe: (survey: Survey) => Promise<Live>;
  ensure?: (live: Live, survey: Survey) => Write[];
  /** Called only when `ensure` has nothing to write. */
  ready: (live: Live, survey: Survey) => Verdict;
  /** Fields for the status, which later tasks also read. */
  facts?: (live: Live, survey: Survey) => Status | undefined;
  /** Called even if the task does not apply now, since it may have applied earlier. */
  destroy?: (survey: Survey) => Promise<Removal>;
}

export interface Task {
  applies(survey: Survey): boolean;
  check(survey: Survey): Promise<Write[] | Verdict>;
  destroy(survey: Survey): Promise<Removal>;
}

export function defineTask<Live>(definition: Definition<Live>): Task {
  const { applies, observe, ensure, ready, facts, destroy } = definition;
  return {
    applies: applies ?? (() => true),
    destroy: destroy ?? (() => Promise.resolve([])),
    async check(survey) {
      const live = await observe(survey);
      survey.learn(facts?.(live, survey));
      const writes = ensure?.(live, survey) ?? [];
      return writes.length > 0 ? writes : ready(live, survey);
    },
  };
}

export function write(what: string, run: () => Promise<unknown>): Write {
  return { what, run: () => run().then(() => undefined) };
}

export function later(each: Write): Write {
  return { ...each, later: true };
}

/** For a request that answers false when it is refused for now. */
export function writeOrWait(what: string, run: () => Promise<boolean>, wait: Wait): Write {
  return { what, run: async () => ((await run()) ? undefined : wait) };
}

/** For a write after which the task has nothing more to do in this pass. */
export function thenWait(each: Write, wait: Wait): Write {
  return { ...each, run: () => each.run().then(() => wait) };
}
