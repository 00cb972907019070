/** Runs one pass of a resource in this process, with writes switched off. */
import type { HostedKind } from '../../activities/attempt.ts';
import { runStep } from '../../activities/run-step.ts';
import type { Tools } from '../../activities/step.ts';
import { withDeadline } from '../../clients/async.ts';
import { Plan, type PlannedWrite } from '../../clients/plan.ts';
import { messageOf, PermanentError } from '../../domain/errors.ts';
import type { Key } from '../../domain/kubernetes.ts';
import { isConclusion, type Foreseen, type State, type StepReply } from '../../domain/lifecycle.ts';
import { oneLine } from '../../domain/text.ts';
import { safely } from '../../domain/writes.ts';
import type { PassFunction, StepOptions } from '../../workflows/pass.ts';

const STEP_TIMEOUT_MS = 120_000;
const MAX_STEPS = 200;

export type PlannedKind = Tools & HostedKind & { pass: PassFunction<unknown, unknown>; asIfResumed: boolean };

interface Ending {
  /** The state in which the pass would end, if the plan got that far. */
  state?: State | 'Gone';
  reason?: string;
  details?: string[];
  /** Why the plan cannot see further. */
  limit?: string;
  /** Why the plan failed, as for lack of a permission. */
  error?: string;
}

/** `later` marks a write that this pass would not make itself. */
export type Planned = Ending & { writes: (PlannedWrite & { later?: true })[] };

/** As Temporal carries a step's arguments and result. */
const throughJson = <T>(value: T): T => (JSON.parse(JSON.stringify({ value })) as { value: T }).value;

export async function planPass(kind: PlannedKind, key: Key): Promise<Planned> {
  const plan = new Plan();
  const target = { ...key, kind: kind.type.kind, clusterUid: '', scope: kind.scope };
  const call = { target, passStartedAt: Date.now() };
  const running: Promise<unknown>[] = [];
  /** How many writes there had been when each call was last made. */
  const writesAt = new Map<string, number>();
  let later: Planned['writes'] = [];
  let ending: Ending | undefined;
  let wake = (): void => undefined;
  const ended = new Promise<void>((resolve) => (wake = resolve));

  /** Never settles, so that no `catch` in the pass can plan the clean-up after a failure that would not happen. */
  function end(how: Ending): Promise<never> {
    ending ??= how;
    wake();
    return new Promise(() => undefined);
  }

  function foresee(would: Foreseen[]): void {
    later = would.flatMap(({ summary, changes }) =>
      changes.map((change) => ({ ...safely(change), step: messageOf(summary), later: true as const })),
    );
  }

  function attempt(
    summary: string,
    name: string,
    args: never[],
    timeoutMs: number,
  ): Promise<StepReply<unknown> | Ending> {
    const planning = { asIfResumed: kind.asIfResumed, foresee };
    return plan.run(summary, (door) =>
      withDeadline(kind.signal, timeoutMs, (signal) => {
        const body = kind.steps[name];
        if (!body) throw new Error(`${kind.type.kind} has no step ${name}`);
        const kube = kind.kube.withSignal(signal, door);
        return runStep({ ...kind, kube, call, signal, door, planning, suspendSignals: false }, (step) =>
          body(step, ...args),
        );
      }).catch((error: unknown): Ending => {
        const reason = `Cannot ${summary}: ${messageOf(error)}`;
        return error instanceof PermanentError ? { state: 'Stuck', reason } : { error: reason };
      }),
    );
  }

  async function step(summary: string, name: string, args: never[], options: StepOptions): Promise<unknown> {
    const id = JSON.stringify([name, args]);
    if (ending || running.length >= MAX_STEPS || writesAt.get(id) === plan.writes.length)
      return end({ limit: `it would ${summary} again, until something else has changed` });
    writesAt.set(id, plan.writes.length);
    const attempted = attempt(summary, name, throughJson(args), options.timeoutMs ?? STEP_TIMEOUT_MS);
    running.push(attempted);
    const reply = await attempted;
    if (plan.unknown) return end({ limit: `what follows depends on the result of "${plan.unknown}"` });
    if (!('type' in reply)) return end(reply);
    if (reply.type === 'done') return throughJson(reply.value);
    return end(
      reply.type === 'suspended' ? { state: 'Suspended', reason: reply.value.reason } : { state: 'Gone' },
    );
  }

  const calls = (summary: string, options: StepOptions = {}): object =>
    new Proxy(
      {},
      {
        get:
          (_, name: string) =>
          (...args: never[]) =>
            step(oneLine(summary), name, args, options),
      },
    );

  async function run(): Promise<Ending> {
    const conclusion: unknown = await kind.pass({
      look: calls,
      act: calls,
      memory: undefined,
      forecast: undefined,
      // A wait after a write is for others to react, which they have not done.
      sleep: (summary, durationMs) =>
        durationMs > 0 && plan.writes.length > 0
          ? end({ limit: `it would wait here: ${oneLine(summary)}` })
          : Promise.resolve(),
    });
    if (!isConclusion(conclusion)) throw new Error('the pass did not return what step.conclude gave it');
    const { state, reason, details, waiting } = conclusion;
    const listed = new Set(later.map((each) => each.step));
    return {
      state,
      reason: oneLine(reason),
      details: details?.filter(
        (line) => !listed.has(line) && !(listed.size > 0 && /^and \d+ more$/.test(line)),
      ),
      limit: waiting && 'what follows depends on how that wait ends',
    };
  }

  void run().then(end, (error: unknown) => end({ error: messageOf(error) }));
  await ended;
  await Promise.all(running);
  return { writes: [...plan.writes, ...later], ...ending };
}
