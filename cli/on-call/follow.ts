/** `--until-settled`: follows a resource through its passes. */
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../../domain/errors.ts';
import type { Progress } from '../../domain/lifecycle.ts';
import type { PassRecord } from '../../domain/timeline.ts';
import { paint, print, showingProgress } from './output.ts';
import { title } from './resources.ts';
import type { Entry, Session } from './session.ts';

const POLL_MS = 500;
const BAR_WIDTH = 24;

export function progressBar({ done, total, text }: Progress): string {
  const filled = Math.min(Math.max(Math.floor((BAR_WIDTH * done) / total) || 0, 0), BAR_WIDTH);
  return `${'█'.repeat(filled)}${'░'.repeat(BAR_WIDTH - filled)} ${text}`;
}

/** Prints each new reason until the resource stops moving by itself. A wait for approval does not end it. */
export function untilSettled(
  session: Session,
  resource: Entry,
  deadline: number,
  after: PassRecord,
): Promise<Entry> {
  return showingProgress(async (show) => {
    let [told, standing] = ['', 'it has not been read yet'];
    do {
      // A rollout can outlast a restart of Temporal.
      const found = await session
        .describe(resource)
        .catch((error: unknown) => void (standing = messageOf(error)));
      if (found) {
        const { state, reason, progress } = found.entry;
        // Just after that pass, the memo may still show the state from before it.
        const isCurrent = Date.parse(found.entry.since) >= after.startedAt;
        if (isCurrent && state !== 'Waiting' && state !== 'Progressing') return found.entry;
        standing = `it is ${state}: ${reason}`;
        const line = `  ${paint(state)}: ${reason}${progress ? ` (${progress.text})` : ''}`;
        show('');
        if (line !== told) print((told = line));
        if (progress) show(progressBar(progress));
      }
      await sleep(POLL_MS);
    } while (Date.now() < deadline);
    throw new Error(`timed out before ${title(resource)} settled: ${standing}`);
  });
}
