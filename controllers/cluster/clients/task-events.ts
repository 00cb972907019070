/** Tells a Pub/Sub topic of each task that a new Cluster has passed. */
import { PubSubTopic, throughDoor, withDeadline } from 'pawl';

/** A creation waits no longer than this for Pub/Sub. */
const PUBLISH_TIMEOUT_MS = 5_000;

export class TaskEvents {
  readonly #topic: PubSubTopic;

  constructor(name: string) {
    this.#topic = new PubSubTopic(name);
  }

  /** A repeat has the same `id`, so that a subscriber can drop it. */
  async publish(event: { id: string; task: string }, parent: AbortSignal): Promise<void> {
    await this.#topic.open();
    await throughDoor(`publish to ${this.#topic.name}`, () =>
      withDeadline(parent, PUBLISH_TIMEOUT_MS, (signal) =>
        this.#topic.publish(event, { id: event.id }, signal),
      ),
    );
  }
}
