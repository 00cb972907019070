/** Reads a workflow's history as passes and steps. It needs no worker, so it works while all workers are down. */
import { STATES, type Conclusion, type Report, type StepCall, type StepReply } from './lifecycle.ts';
import { REST_SIGNAL } from './rest.ts';
import { oneLine } from './text.ts';
import type { Write } from './writes.ts';

/** The history events that matter, with times in milliseconds. */
export type Happening = { at: number } & (
  | {
      type: 'run';
      cause: 'start' | 'continue' | 'takeover';
      inheritsIntent: boolean;
      suspendedAt?: number;
    }
  | { type: 'cancel'; from: string }
  /** A reset of the workflow has `repeated` each signal that it cut off. */
  | {
      type: 'signal';
      name: string;
      from: string;
      why?: string;
      by?: string;
      firstSentAt?: number;
      repeated?: boolean;
    }
  | { type: 'timer'; firesAt: number }
  | { type: 'timerFired' }
  | { type: 'step'; id: string; name: string; summary: string; call: StepCall; argument: unknown }
  | { type: 'stepStarted'; id: string; attempt: number }
  | {
      type: 'stepEnded';
      id: string;
      outcome: 'Done' | 'Failed' | 'Cancelled';
      result?: unknown;
      error?: string;
      writes?: Write[];
      timedOut?: boolean;
    }
);

export interface Trigger {
  /** A signal's name, or `start`, `timer`, `takeover` or `cancellation`. */
  cause: string;
  from?: string;
  /** The change that the watcher or `pawl approve` reported. */
  why?: string;
  /** Who ran the command. */
  by?: string;
  times: number;
}

export interface StepRecord {
  name: string;
  summary: string;
  startedAt: number;
  endedAt?: number;
  outcome: 'Running' | 'Done' | 'Failed' | 'Cancelled';
  attempts: number;
  error?: string;
  writes?: Write[];
  /** It was meant to change something. */
  acting?: true;
  /** Its worker never reported its end, so its last writes may be missing. */
  cutShort?: true;
}

export interface PassRecord {
  startedAt: number;
  endedAt?: number;
  triggers: Trigger[];
  steps: StepRecord[];
  outcome: Report['state'] | 'Gone' | 'Interrupted' | 'Running';
  reason?: string;
  details?: string[];
  gate?: string;
}

export interface Timeline {
  passes: PassRecord[];
  /** When the timer that is running now will start the next pass. */
  nextPassAt?: number;
}

type Ending = Pick<PassRecord, 'outcome' | 'reason' | 'details' | 'gate'>;

/** How a pass ends if this is its last step's result. */
function endingOf(result: unknown): Ending | undefined {
  const reply = result as StepReply<Partial<Conclusion> | null | undefined> | null | undefined;
  if (reply?.type === 'gone') return { outcome: 'Gone' };
  if (reply?.type !== 'done' && reply?.type !== 'suspended') return undefined;
  const { state, reason, details, gate } = reply.value ?? {};
  if (!state || !STATES.includes(state)) return undefined;
  // Release 0.1.0 stored a reason as the controller gave it.
  return { outcome: state, reason: reason && oneLine(reason), details, gate };
}

/** `happenings` are in order, and may span several runs. */
export function buildTimeline(happenings: Happening[]): Timeline {
  const timeline: Timeline = { passes: [] };
  const open = new Map<string, { pass: PassRecord; step: StepRecord; ending?: Ending }>();
  let triggers: Trigger[] = [];

  /** Whether the workflow is between passes. If not, a timer belongs to `pass.sleep`. */
  const resting = (): boolean => timeline.passes.at(-1)?.outcome !== 'Running';

  function trigger(cause: string, { from, why, by }: Partial<Trigger> = {}): void {
    const same = triggers.find((each) => each.cause === cause && each.from === from && each.why === why);
    if (same) same.times++;
    else triggers.push({ cause, from, why, by, times: 1 });
  }

  function interrupt(at: number): void {
    const last = timeline.passes.at(-1);
    if (last?.outcome !== 'Running') return;
    Object.assign(last, { outcome: 'Interrupted', endedAt: at });
    for (const step of last.steps.filter(({ outcome }) => outcome === 'Running')) {
      Object.assign(step, { outcome: 'Cancelled', endedAt: at, cutShort: true });
    }
  }

  function passFor({ passStartedAt }: StepCall): PassRecord {
    const last = timeline.passes.at(-1);
    if (last?.startedAt === passStartedAt) return last;
    interrupt(passStartedAt);
    const pass: PassRecord = { startedAt: passStartedAt, triggers, steps: [], outcome: 'Running' };
    timeline.passes.push(pass);
    timeline.nextPassAt = undefined;
    triggers = [];
    return pass;
  }

  for (const event of happenings) {
    switch (event.type) {
      case 'run':
        interrupt(event.at);
        timeline.nextPassAt = undefined;
        if (event.cause !== 'continue') trigger(event.cause);
        break;
      case 'signal':
        if (event.name !== REST_SIGNAL) trigger(event.name, event);
        break;
      case 'cancel':
        trigger('cancellation', event);
        break;
      case 'timer':
        if (resting()) timeline.nextPassAt = event.firesAt;
        break;
      case 'timerFired':
        if (resting()) trigger('timer');
        break;
      case 'step': {
        const { name, summary, at } = event;
        const pass = passFor(event.call);
        const step: StepRecord = {
          name,
          summary,
          startedAt: at,
          outcome: 'Running',
          attempts: 0,
          acting: event.call.acting,
        };
        pass.steps.push(step);
        // A failed pass ends as Stuck whether or not the API server takes the report.
        const failure = name === 'reportFailure' ? (event.argument as Report) : undefined;
        open.set(event.id, { pass, step, ending: failure && { outcome: 'Stuck', reason: failure.reason } });
        break;
      }
      case 'stepStarted':
        Object.assign(open.get(event.id)?.step ?? {}, { attempts: event.attempt });
        break;
      case 'stepEnded': {
        const { pass, step, ending = endingOf(event.result) } = open.get(event.id) ?? {};
        const { outcome, at: endedAt, error, writes } = event;
        // A step that is cancelled between two attempts has no start in history, and no report of the earlier attempts.
        const unreported = event.timedOut || (outcome === 'Cancelled' && step?.attempts === 0);
        Object.assign(step ?? {}, { outcome, endedAt, error, writes, cutShort: unreported || undefined });
        if (pass && ending) Object.assign(pass, ending, { endedAt: event.at });
        break;
      }
    }
  }
  return timeline;
}
