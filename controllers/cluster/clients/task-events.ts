/** Tells a Pub/Sub topic of each task that a new Cluster has passed. */
import type { Topic } from '@google-cloud/pubsub';
import { aborted, throughDoor, withDeadline } from 'pawl';

/** A creation waits no longer than this for Pub/Sub. */
const PUBLISH_TIMEOUT_MS = 5_000;
/** The library's default is no limit. A reply holds only message ids. */
const REPLY_LIMIT = { 'grpc.max_receive_message_length': 1024 * 1024 };
/** The library's default codes without RESOURCE_EXHAUSTED, which is how gRPC refuses a larger reply. */
const RETRIED_CODES = [1, 2, 4, 10, 13, 14];

export class TaskEvents {
  #topic?: Promise<Topic>;

  /** `name` is `projects/P/topics/T`. */
  constructor(private readonly name: string) {}

  /** A repeat has the same `id`, so that a subscriber can drop it. */
  async publish(event: { id: string; task: string }, parent: AbortSignal): Promise<void> {
    const topic = await (this.#topic ??= this.#open());
    const message = { json: event, attributes: { id: event.id } };
    await throughDoor(`publish to ${this.name}`, () =>
      withDeadline(parent, PUBLISH_TIMEOUT_MS, async (signal) => {
        await Promise.race([topic.publishMessage(message), aborted(signal)]);
        signal.throwIfAborted();
      }),
    );
  }

  async #open(): Promise<Topic> {
    const { PubSub } = await import('@google-cloud/pubsub');
    // The library's own retries end after a minute, so an outage does not pile messages up in memory.
    return new PubSub({ projectId: this.name.split('/')[1], ...REPLY_LIMIT }).topic(this.name, {
      gaxOpts: { timeout: 60_000, retry: { retryCodes: RETRIED_CODES } },
    });
  }
}
