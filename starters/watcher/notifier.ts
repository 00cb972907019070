/** Sends notifications from what the sweep lists, so they cost Temporal nothing and a dead receiver delays no pass. */
import { persist, withDeadline } from '../../clients/async.ts';
import { postJson } from '../../clients/post.ts';
import { PubSubTopic } from '../../clients/pubsub.ts';
import { runLink, stuckLink } from '../../clients/temporal/ui.ts';
import { messageOf } from '../../domain/errors.ts';
import {
  eventsOf,
  newsOf,
  newsOfGone,
  slackMessageOf,
  type CloudEvent,
  type Notice,
  type Sender,
} from '../../domain/notifications.ts';
import type { Installation } from '../installation.ts';
import type { Fleet } from './fleet.ts';

const SEND_TIMEOUT_MS = 10_000;
const CLOUD_EVENT = 'application/cloudevents+json; charset=utf-8';

export interface NotifySettings {
  notifyUrl?: string;
  notifyFormat: 'cloudevents' | 'slack';
  notifyTopic?: string;
  temporalUi?: string;
}

type Send = (event: CloudEvent, signal: AbortSignal) => Promise<void>;

/** One receiver's notices. While the receiver is down, it keeps the latest for each resource. */
class Outbox {
  readonly #waiting = new Map<string, Notice>();
  #sending = false;

  constructor(
    private readonly part: string,
    private readonly send: Send,
    private readonly sender: Sender,
    private readonly installation: Pick<Installation, 'readiness' | 'signal'>,
  ) {}

  add(notices: Notice[]): void {
    for (const notice of notices) this.#waiting.set(notice.run.workflowId, notice);
    // It rejects only when the process stops.
    if (!this.#sending) this.#drain().catch(() => undefined);
  }

  async #drain(): Promise<void> {
    this.#sending = true;
    while (this.#waiting.size > 0) {
      const events = eventsOf([...this.#waiting.values()], this.sender);
      this.#waiting.clear();
      for (const event of events) await persist(() => this.#attempt(event), this.installation.signal);
    }
    this.#sending = false;
  }

  async #attempt(event: CloudEvent): Promise<void> {
    const { readiness, signal } = this.installation;
    try {
      await withDeadline(signal, SEND_TIMEOUT_MS, (soon) => this.send(event, soon));
      readiness.ok(this.part);
    } catch (error) {
      readiness.degraded(this.part, messageOf(error));
      throw error;
    }
  }
}

function receiversOf({ notifyUrl, notifyFormat, notifyTopic }: NotifySettings): [string, Send][] {
  const receivers: [string, Send][] = [];
  if (notifyUrl) {
    receivers.push([
      'notifications by HTTP',
      (event, signal) =>
        notifyFormat === 'slack'
          ? postJson(notifyUrl, slackMessageOf(event), signal)
          : postJson(notifyUrl, event, signal, CLOUD_EVENT),
    ]);
  }
  if (notifyTopic) {
    const topic = new PubSubTopic(notifyTopic);
    receivers.push([
      'notifications by Pub/Sub',
      (event, signal) => topic.publish(event, { id: event.id, 'content-type': CLOUD_EVENT }, signal),
    ]);
  }
  return receivers;
}

export class Notifier {
  readonly #outboxes: Outbox[];
  /** For each controller, the last notice about each workflow that is not well. */
  readonly #told = new Map<string, Map<string, Notice>>();

  constructor(settings: NotifySettings, installation: Installation) {
    const { clusterName, temporal } = installation;
    const sender: Sender = {
      clusterName,
      linkTo: (run) => runLink(temporal.config, settings.temporalUi, run),
      listLink: stuckLink(temporal.config, settings.temporalUi, clusterName),
    };
    this.#outboxes = receiversOf(settings).map(
      ([part, send]) => new Outbox(part, send, sender, installation),
    );
  }

  /** Call it after a sweep, with the fleets that this watcher speaks for. One that takes over repeats what still holds. */
  report(fleets: Fleet[]): void {
    if (this.#outboxes.length === 0) return;
    for (const name of this.#told.keys())
      if (!fleets.some(({ controller }) => controller.name === name)) this.#told.delete(name);
    const notices = fleets.flatMap((fleet) => this.#newsOf(fleet));
    for (const outbox of this.#outboxes) outbox.add(notices);
  }

  #newsOf({ controller, running, resources }: Fleet): Notice[] {
    const told = this.#told.get(controller.name) ?? new Map<string, Notice>();
    this.#told.set(controller.name, told);
    const notices: Notice[] = [];
    for (const [id, last] of told) {
      if (resources.has(id)) continue;
      notices.push(...[newsOfGone(last) ?? []].flat());
      told.delete(id);
    }
    // During continue-as-new the list can hold two runs, and the newer comes first.
    for (const [id, run] of new Map(running.toReversed().map((each) => [each.workflowId, each]))) {
      const notice = resources.has(id) ? newsOf(run, told.get(id)) : undefined;
      if (notice) notices.push(notice);
      if (notice?.type === 'recovered') told.delete(id);
      else if (notice) told.set(id, notice);
    }
    return notices;
  }
}
