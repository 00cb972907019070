/** What `pawl changes` lists: each write of a resource's passes once, with its cause. */
import { some } from './text.ts';
import type { PassRecord, Trigger } from './timeline.ts';
import { changeText, type Write } from './writes.ts';

const CAUSES: Record<string, string> = {
  start: 'workflow start',
  takeover: 'takeover from a failed run',
};

/** Pawl signs its signals as `role:pid@host`. Only the role is shown, unless `wide` is set. */
function triggerText({ cause, from, why, by, times }: Trigger, wide: boolean): string {
  const repeats = times > 1 ? ` ×${times}` : '';
  if (from === undefined) return CAUSES[cause] ?? cause;
  if (why) return `${why}${repeats}${wide ? ` (${cause} from ${from})` : ''}`;
  const sender = wide ? from : from.replace(/^(pawl-\w+):.*/, '$1');
  return `${cause}${repeats}${sender ? ` from ${sender}` : ''}${by ? ` by ${by}` : ''}`;
}

/** Why a pass ran, in words. */
export function causeOf({ triggers }: PassRecord, wide = false): string {
  // What a person asked for comes first, since only the first few are shown.
  const ordered = [...triggers.filter(({ why }) => !why), ...triggers.filter(({ why }) => why)];
  // The watcher and `pawl approve` both report an approval, so equal causes are shown once.
  return some([...new Set(ordered.map((trigger) => triggerText(trigger, wide)))]) || 'the pass before';
}

export interface Changes {
  writes: (Write & { why: string })[];
  /** Steps whose worker was lost, or whose workflow was ended, so that their last writes may be missing. */
  cutShort: number;
}

/** A reset of a workflow copies its history, so a write can be in several passes. */
export function changesSince(passes: PassRecord[], since: number): Changes {
  const writes = new Map<string, Changes['writes'][number]>();
  const cutShort = new Set<string>();
  for (const pass of passes) {
    for (const step of pass.steps) {
      for (const [index, write] of (step.writes ?? []).entries()) {
        const id = [step.startedAt, step.name, index, write.at, changeText(write)].join();
        if (write.at >= since && !writes.has(id)) writes.set(id, { ...write, why: causeOf(pass) });
      }
      if (step.cutShort && (step.endedAt ?? Infinity) >= since)
        cutShort.add([step.startedAt, step.name].join());
    }
  }
  return { writes: [...writes.values()], cutShort: cutShort.size };
}
