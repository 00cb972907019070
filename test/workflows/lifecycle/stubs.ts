// Workflows whose every activity waits until the test answers it.
import { ApplicationFailure, Context } from '@temporalio/activity';
import { REFUSED_FAILURE } from '../../../domain/pressure.ts';
import { eventually } from '../../support/eventually.ts';
import { unique } from '../../support/stack.ts';
import { ACTIVITY_NAMES, Lifecycle } from './worker.ts';

export const SEEN = { uid: 'first', generation: 1 };
export const SETTLED = { state: 'Settled', cause: 'Done', reason: 'All is well' };

class Stubbed extends Lifecycle {
  /** Attempts that have begun, and that `next` has not returned yet. */
  #begun = [];

  constructor(target) {
    super(target);
    for (const name of ACTIVITY_NAMES) this.handlers[name] = (call, ...args) => this.#hold(name, call, args);
  }

  #hold(name, call, args) {
    const context = Context.current();
    const heartbeats = setInterval(() => context.heartbeat(), 50);
    return new Promise((reply, reject) => {
      context.cancelled.catch(reject);
      this.#begun.push({
        name,
        call,
        args,
        info: context.info,
        cancelled: context.cancelled.catch(() => undefined),
        reply,
        reject,
        /** Answers as a controller's step that returned `value`. */
        done: (value = SETTLED, seen = SEEN) => reply({ type: 'done', seen, value }),
        /** Fails with no further attempt. */
        fail: (message, type = REFUSED_FAILURE) => reject(ApplicationFailure.nonRetryable(message, type)),
      });
    }).finally(() => clearInterval(heartbeats));
  }

  /** The next attempt to begin, which must be at the step `name`. */
  async next(name) {
    await eventually(() => expect(this.#begun).not.toHaveLength(0));
    const attempt = this.#begun.shift();
    expect(attempt.name).toBe(name);
    return attempt;
  }

  /** Answers the next attempt, and returns it. */
  async answer(name, value = undefined, seen = undefined) {
    const attempt = await this.next(name);
    attempt.done(value, seen);
    return attempt;
  }

  /** Fails the next attempt, and lets the loop record the failure. Returns the status once the loop rests. */
  async failPass(name, message = 'no', type = undefined) {
    (await this.next(name)).fail(message, type);
    (await this.next('reportFailure')).reply(SEEN);
    return this.idle();
  }
}

/** Starts a workflow of test/fixtures/all-workflows.js. A Plain has one step, `read`, which returns the conclusion. */
export function stubbed(kind = 'Plain', { virtual = undefined, searchAttributes = true } = {}) {
  return new Stubbed({ kind, name: unique('r'), virtual }).start({ searchAttributes });
}

/** A Plain whose first pass has ended. */
export async function settled() {
  const workflow = await stubbed();
  await workflow.answer('read');
  await workflow.idle();
  return workflow;
}
