// One copy of a scenario, from its first act to the verdict on what it left.
import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { WorkflowNotFoundError } from '@temporalio/client';
import { eventually } from '../../../sandbox/eventually.ts';
import type { Exchange } from '../../support/proxies.ts';
import type { Act, Copy } from './scenario.ts';
import type { Site } from './site.ts';

const PATIENCE_MS = Number(process.env.FAULT_PATIENCE_MS ?? 240_000);
/** The more copies are under way, the less often each asks, or asking would take most of a small machine. */
const POLL_MS_A_COPY = 150;

/** For `.catch`. */
export function unlessEnded(error: unknown) {
  if (!(error instanceof WorkflowNotFoundError)) throw error;
}

export class Run {
  id = `f${randomBytes(4).toString('hex')}`;
  copy: Copy;
  /** Each is numbered if it repeats an earlier one, which makes it a place that another run can be stopped at. */
  writes: string[] = [];
  /** Takes over this copy's writes. */
  onWrite?: (name: string, exchange: Exchange) => unknown;
  /** Takes over this copy's reads, but not its watches. */
  onRead?: (exchange: Exchange) => unknown;
  /** Stands in for each act's `do`. */
  onAct = (act: Act) => act.do();
  /** A disturbance under way. A user's next act waits for it, since the API server may be down. */
  hindrance?: () => Promise<unknown> | undefined;
  /** The writes that are to be struck, and have not come yet. */
  awaited = new Set<string>();
  /** What the run is waiting for. */
  doing = 'set up';
  #repeats = new Map<string, number>();

  constructor(public site: Site) {}

  async open() {
    this.copy = await this.site.setting.stage(this.id);
    this.site.traffic.writers.add(this);
  }

  async close() {
    this.onWrite = undefined;
    this.site.traffic.writers.delete(this);
    await this.copy?.close?.();
  }

  get #marks() {
    return [...(this.copy.marks?.() ?? []), this.id];
  }

  owns(text: string) {
    return this.site.scenario.lanes === 1 || this.#marks.some((mark) => text.includes(mark));
  }

  write(request: string, exchange: Exchange) {
    const plain = this.#marks.reduce((text, mark) => text.replaceAll(mark, '*'), request);
    this.#repeats.set(plain, (this.#repeats.get(plain) ?? 0) + 1);
    const name = this.#repeats.get(plain) > 1 ? `${plain} #${this.#repeats.get(plain)}` : plain;
    this.writes.push(name);
    return this.onWrite ? this.onWrite(name, exchange) : exchange.pass();
  }

  read(exchange: Exchange) {
    return this.onRead ? this.onRead(exchange) : exchange.pass();
  }

  get handles() {
    const { name, temporal } = this.site.setting.installation;
    return this.copy.workflows.map((id) => temporal.client.workflow.getHandle(`${name}/${id}`));
  }

  /** A broken safety rule ends the wait at once. Any other error may be an outage's, and is waited out. */
  async until(doing: string, check: () => unknown) {
    this.doing = doing;
    let broken;
    await eventually(async () => {
      const [checked] = await Promise.allSettled([(async () => check())()]);
      [broken] = await this.copy.brokenRules();
      if (broken || checked.status === 'fulfilled') return;
      await sleep(POLL_MS_A_COPY * this.site.traffic.writers.size);
      throw checked.reason;
    }, PATIENCE_MS);
    if (broken) throw new Error(`a safety rule is broken: ${broken}`);
  }

  async play(...acts: Act[]) {
    for (const act of acts) {
      this.doing = act.name;
      await this.hindrance?.();
      await this.onAct(act);
      await this.until(act.name, () => act.done());
    }
  }

  /** The acts, then the removal, with a verdict after each. */
  async live() {
    await this.play(...this.copy.acts);
    await this.endsAs('settled');
    await this.remove();
  }

  async remove() {
    await this.play(this.copy.removal);
    await this.endsAs('removed');
  }

  /** Nothing here signals until the state is right, or a stall would go unseen. */
  async endsAs(end: 'settled' | 'removed') {
    await this.until(`end as an undisturbed run does (${end})`, async () => {
      await this.idle();
      expect(await this.state()).toEqual(this.site.reference[end]);
    });
    const before = this.writes.length;
    await this.lookAgain();
    this.doing = `write nothing more (${end})`;
    expect(this.writes.slice(before)).toEqual([]);
  }

  async lookAgain({ orFailing = false } = {}) {
    await this.until('take a signal', () =>
      Promise.all(this.handles.map((each) => each.signal('reconcile').catch(unlessEnded))),
    );
    await this.until('come to rest', () => this.idle(orFailing));
  }

  /** By what Temporal has pending, since a query fails on a history that the worker's release cannot replay. */
  async idle(orFailing = false) {
    for (const { raw, historyLength } of await this.running()) {
      const activities = raw.pendingActivities.filter(({ attempt }) => !orFailing || attempt === 1);
      const pending = [raw.pendingWorkflowTask && 'a workflow task', ...activities.map(describeActivity)];
      expect([...pending, historyLength < 4 && 'the first pass'].filter(Boolean)).toEqual([]);
    }
  }

  async state() {
    const workflows = Object.fromEntries(
      (await this.running()).map(({ workflowId, memo }) => [workflowId, memo.state]),
    );
    const state = JSON.stringify({ world: await this.copy.state(), workflows });
    return JSON.parse(state.replaceAll(this.id, '*'));
  }

  /** For the report of a failure. */
  async whereabouts() {
    const running = await this.running().catch(() => []);
    const states = running.map(({ workflowId, memo }) => `${workflowId}: ${memo.state}: ${memo.reason}`);
    return [...states, `last writes: ${this.writes.slice(-6).join(', ')}`].join('\n');
  }

  async running() {
    const described = await Promise.all(this.handles.map((each) => each.describe().catch(unlessEnded)));
    return described.filter((each) => each?.status.name === 'RUNNING');
  }
}

const describeActivity = ({ activityType, lastFailure }) =>
  `${activityType.name} ${lastFailure?.message ?? ''}`;
