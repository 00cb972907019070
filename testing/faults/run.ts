/** One copy of a scenario, from its first act to the verdict on what it left. */
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { WorkflowExecutionDescription, WorkflowHandle } from '@temporalio/client';
import { unlessNotFound } from '../../clients/temporal/connection.ts';
import { objectName } from '../../domain/objects.ts';
import { OWNER_LABEL } from '../../domain/owned.ts';
import { eventually } from '../../sandbox/eventually.ts';
import { whatHappened, wholeCopy, type WholeAct, type WholeCopy } from './copy.ts';
import type { Exchange, Handler } from './proxies.ts';
import type { Site } from './site.ts';
import { unnumbered } from './traffic.ts';

const PATIENCE_MS = 90_000;
/** The more copies are under way, the less often each asks, or asking would take most of a small machine. */
const POLL_MS_A_COPY = 150;

export type End = 'settled' | 'removed';

export class Run {
  /** Each is numbered if it repeats an earlier one, which makes it a place that another run can be stopped at. */
  readonly writes: string[] = [];
  /** Takes over this copy's writes. */
  onWrite?: (name: string, exchange: Exchange) => unknown;
  /** Takes over this copy's reads, but not its watches. */
  onRead?: Handler;
  /** Stands in for each act's `do`. */
  onAct = (act: WholeAct): Promise<unknown> => act.do();
  /** A disturbance under way. A user's next act waits for it, since the API server may be down. */
  hindrance?: () => Promise<unknown> | undefined;
  /** The writes that are to be struck, and have not come yet. */
  awaited = new Set<string>();
  /** What the run is waiting for. */
  doing = 'set up';
  readonly #repeats = new Map<string, number>();

  private constructor(
    readonly site: Site,
    readonly id: string,
    readonly copy: WholeCopy,
  ) {}

  static async open(site: Site): Promise<Run> {
    const id = `f${randomBytes(4).toString('hex')}`;
    const { kube } = site.rig;
    const run = new Run(site, id, wholeCopy(await site.scenario.copy(id, kube), kube));
    if (!run.owns(JSON.stringify(run.copy.resource.key)))
      throw new Error('copies run side by side, so put the id that copy() is given in the resource’s name');
    site.traffic.writers.add(run);
    return run;
  }

  async close(): Promise<void> {
    this.onWrite = undefined;
    this.site.traffic.writers.delete(this);
    await this.copy.close?.();
  }

  get #aliases(): string[] {
    return [...(this.copy.aliases?.() ?? []), this.id];
  }

  owns(text: string): boolean {
    return this.site.lanes === 1 || this.#aliases.some((alias) => text.includes(alias));
  }

  write(request: string, exchange: Exchange): unknown {
    const plain = this.#aliases.reduce((text, alias) => text.replaceAll(alias, '*'), request);
    const count = (this.#repeats.get(plain) ?? 0) + 1;
    this.#repeats.set(plain, count);
    const name = count > 1 ? `${plain} #${count}` : plain;
    this.writes.push(name);
    return this.onWrite ? this.onWrite(name, exchange) : exchange.pass();
  }

  read(exchange: Exchange): unknown {
    return this.onRead ? this.onRead(exchange) : exchange.pass();
  }

  /** The writes after the first `count`, except those that every pass makes. */
  writesAfter(count: number): string[] {
    return this.writes
      .slice(count)
      .filter((write) => !this.site.reference.resting.includes(unnumbered(write)));
  }

  get handles(): WorkflowHandle[] {
    const { rig, temporal } = this.site;
    return this.copy.workflows.map((id) => temporal.client.workflow.getHandle(`${rig.clusterName}/${id}`));
  }

  /** Something that must never happen ends the wait at once. Any other error may be an outage's, and is waited out. */
  async until(doing: string, check: () => unknown): Promise<void> {
    this.doing = doing;
    const happened = await eventually(async () => {
      const [checked] = await Promise.allSettled([Promise.resolve().then(check)]);
      const found = await whatHappened(this.copy);
      if (found !== undefined || checked.status === 'fulfilled') return found;
      await sleep(POLL_MS_A_COPY * this.site.traffic.writers.size);
      throw checked.reason;
    }, this.site.scenario.patienceMs ?? PATIENCE_MS);
    if (happened) throw new Error(`this must never happen: ${happened}`);
  }

  async play(...acts: WholeAct[]): Promise<void> {
    for (const act of acts) {
      this.doing = act.name;
      await this.hindrance?.();
      await this.onAct(act);
      await this.until(act.name, act.done);
    }
  }

  /** The acts, then the removal, with a verdict after each. */
  async live(): Promise<void> {
    await this.play(...this.copy.acts);
    await this.endsAs('settled');
    await this.remove();
  }

  async remove(): Promise<void> {
    await this.play(this.copy.removal);
    await this.endsAs('removed');
  }

  /** Nothing here signals until the state is right, or a stall would go unseen. */
  async endsAs(end: End): Promise<void> {
    await this.until(`end as a run with no fault does (${end})`, async () => {
      await this.idle();
      assert.deepEqual(await this.state(), this.site.reference[end]);
    });
    const before = this.writes.length;
    await this.lookAgain();
    this.doing = `write nothing more (${end})`;
    assert.deepEqual(this.writesAfter(before), []);
  }

  async lookAgain({ orFailing = false } = {}): Promise<void> {
    await this.until('take a signal', () =>
      Promise.all(this.handles.map((each) => each.signal('reconcile').catch(unlessNotFound))),
    );
    await this.until('come to rest', () => this.idle(orFailing));
  }

  /** By what Temporal has pending, since a query fails on a history that the worker's release cannot replay. */
  async idle(orFailing = false): Promise<void> {
    for (const { raw, historyLength } of await this.running()) {
      const step = raw.pendingActivities?.find(({ attempt }) => !orFailing || attempt === 1);
      if (step)
        throw new Error(`${step.activityType?.name ?? ''} is running. ${step.lastFailure?.message ?? ''}`);
      assert.ok(!raw.pendingWorkflowTask, 'a workflow task is pending');
      assert.ok(historyLength >= 4, 'the first pass has not begun');
    }
  }

  /** The names of the objects that this copy's resources own. */
  async owned(): Promise<string[]> {
    const { kube, owns } = this.site.rig;
    const owned = owns.map(async (type) =>
      (await kube.list(type, { labelSelector: OWNER_LABEL }))
        .filter(({ metadata }) =>
          JSON.stringify([metadata.ownerReferences, metadata.namespace]).includes(this.id),
        )
        .map(({ metadata }) => objectName(type, metadata)),
    );
    return (await Promise.all(owned)).flat();
  }

  async state(): Promise<unknown> {
    const states = (await this.running()).map(({ workflowId, memo }): [string, unknown] => [
      workflowId,
      memo?.state,
    ]);
    const state = {
      state: await this.copy.state?.(),
      owned: await this.owned(),
      workflows: Object.fromEntries(states),
    };
    return JSON.parse(JSON.stringify(state).replaceAll(this.id, '*'));
  }

  /** For the report of a failure. */
  async whereabouts(): Promise<string> {
    const running = await this.running().catch(() => []);
    const states = running.map(({ workflowId, memo }) => [workflowId, memo?.state, memo?.reason].join(': '));
    return [...states, `Last writes: ${this.writes.slice(-6).join(', ')}`].join('\n');
  }

  async running(): Promise<WorkflowExecutionDescription[]> {
    const described = await Promise.all(this.handles.map((each) => each.describe().catch(unlessNotFound)));
    return described.flatMap((each) => (each?.status.name === 'RUNNING' ? each : []));
  }
}
