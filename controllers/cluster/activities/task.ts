/**
 * What a task is. A task only reads: it describes its writes and leaves running them to its caller, which is how
 * a check and a dry run use the same code as the real thing and yet change nothing.
 */
import type { Verdict, Wait } from '../domain/graph.ts';
import type { Status } from '../domain/resource.ts';
import type { Survey } from './survey.ts';

export interface Write {
  /** "create Namespace x". */
  what: string;
  /** It runs only once the task's other writes have succeeded. */
  later?: true;
  /** Resolves with a wait if the other side says "not now". */
  run(): Promise<Wait | undefined>;
}

/** The writes that remove something, or the wait for it to go. No writes means that it is gone. */
export type Removal = Write[] | Wait;

interface Definition<Live> {
  /** A task that does not apply is ready. */
  applies?: (survey: Survey) => boolean;
  observe: (survey: Survey) => Promise<Live>;
  ensure?: (live: Live, survey: Survey) => Write[];
  /** Asked once `ensure` has nothing to write. */
  ready: (live: Live, survey: Survey) => Verdict;
  /** What the status and later tasks learn from it. */
  facts?: (live: Live, survey: Survey) => Status | undefined;
  /** Asked whether or not the task applies now, since it may have once. */
  destroy?: (survey: Survey) => Promise<Removal>;
}

export interface Task {
  applies(survey: Survey): boolean;
  check(survey: Survey): Promise<Write[] | Verdict>;
  destroy(survey: Survey): Promise<Removal>;
}

export function defineTask<Live>({
  applies,
  observe,
  ensure,
  ready,
  facts,
  destroy,
}: Definition<Live>): Task {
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
