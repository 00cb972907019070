import { eventually } from './eventually.ts';

export const NO_ACTIONS = { runs: 0, signals: 0, activities: 0, timers: 0, upserts: 0 };

/** One resource's lifecycle workflow, from the outside. */
export class Workflow {
  constructor(
    public temporal,
    public id: string,
  ) {}

  get handle() {
    return this.temporal.client.workflow.getHandle(this.id);
  }

  /** From the memo, which needs no worker. */
  async reaches(state: string, reason: RegExp = /./) {
    return eventually(async () => {
      const { memo, status } = await this.handle.describe();
      expect({ ...memo, run: status.name }).toMatchObject({
        state,
        reason: expect.stringMatching(reason),
        run: 'RUNNING',
      });
      return memo;
    });
  }

  /** Waits until no pass is running or asked for, and returns the status. */
  idle() {
    return eventually(async () => {
      const status = await this.temporal.call(() => this.handle.query('status'));
      expect([status.requested, status.currentPass]).toEqual([false, undefined]);
      return status;
    });
  }

  /** Waits until Temporal's list, which can lag, shows the workflow as it is. */
  async listed() {
    await this.idle();
    await eventually(async () => {
      const runs = this.temporal.client.workflow.list({ query: `WorkflowId = "${this.id}"` });
      const { value } = await runs[Symbol.asyncIterator]().next();
      expect(value.memo).toEqual((await this.handle.describe()).memo);
    });
  }

  /** Waits until the workflow has stored its digest, and a new watcher would see that. */
  async rests() {
    await eventually(async () => expect((await this.handle.describe()).memo).toHaveProperty('restingDigest'));
    await this.listed();
  }

  /** Has a whole pass look at the present state: the way to show that something does not happen. */
  async reconciled() {
    await this.handle.signal('reconcile');
    return this.idle();
  }

  /** Sends `reconcile` many times at once. One that meets the end of a run is refused, and sent again. */
  flood(count = 25) {
    return Promise.all(
      Array.from({ length: count }, () => eventually(() => this.handle.signal('reconcile'))),
    );
  }

  ended() {
    return eventually(async () => expect((await this.handle.describe()).status.name).toBe('COMPLETED'));
  }

  /** The history of each run, oldest first, back to the last fresh start. */
  async runs() {
    const runs = [];
    let runId;
    do {
      const { events } = await this.temporal.client.workflow.getHandle(this.id, runId).fetchHistory();
      runs.unshift(events);
      runId = events[0].workflowExecutionStartedEventAttributes.continuedExecutionRunId;
    } while (runId);
    return runs;
  }

  async activities(): Promise<string[]> {
    return (await this.runs())
      .flat()
      .flatMap((event) => event.activityTaskScheduledEventAttributes?.activityType.name ?? []);
  }

  /** What Temporal would bill for so far, but for heartbeats and repeated attempts, which leave no event. */
  async actions() {
    const events = (await this.runs()).flat();
    const count = (...kinds: string[]) =>
      events.filter((event) => kinds.some((kind) => event[`${kind}EventAttributes`])).length;
    return {
      runs: count('workflowExecutionStarted'),
      signals: count('workflowExecutionSignaled'),
      activities: count('activityTaskScheduled'),
      timers: count('timerStarted'),
      upserts: count('upsertWorkflowSearchAttributes', 'workflowPropertiesModified'),
    };
  }

  /** The actions that `change` adds. It must wait for its own end. */
  async costOf(change: () => Promise<unknown>) {
    const before = await this.actions();
    await change();
    return Object.fromEntries(
      Object.entries(await this.actions()).map(([kind, count]) => [kind, count - before[kind]]),
    );
  }

  async signals(): Promise<string[]> {
    return (await this.runs())
      .flat()
      .flatMap((event) => event.workflowExecutionSignaledEventAttributes?.signalName ?? []);
  }
}
