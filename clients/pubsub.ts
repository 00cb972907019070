import type { Topic } from '@google-cloud/pubsub';
import { aborted } from './async.ts';

/** The library's default is no limit. A reply holds only message ids. */
const REPLY_LIMIT = { 'grpc.max_receive_message_length': 1024 * 1024 };
/** The library's default codes without RESOURCE_EXHAUSTED, which is how gRPC refuses a larger reply. */
const RETRIED_CODES = [1, 2, 4, 10, 13, 14];

/** A Google Pub/Sub topic. Its library is loaded on first use. */
export class PubSubTopic {
  #topic?: Promise<Topic>;

  /** `name` is `projects/P/topics/T`. */
  constructor(readonly name: string) {}

  /** Loads the library, which can take seconds. `publish` does so too, if nothing has. */
  async open(): Promise<void> {
    await (this.#topic ??= this.#open());
  }

  async publish(json: object, attributes: Record<string, string>, signal: AbortSignal): Promise<void> {
    const topic = await (this.#topic ??= this.#open());
    await Promise.race([topic.publishMessage({ json, attributes }), aborted(signal)]);
    signal.throwIfAborted();
  }

  async #open(): Promise<Topic> {
    const { PubSub } = await import('@google-cloud/pubsub');
    // The library's own retries end after a minute, so an outage does not pile messages up in memory.
    return new PubSub({ projectId: this.name.split('/')[1], ...REPLY_LIMIT }).topic(this.name, {
      gaxOpts: { timeout: 60_000, retry: { retryCodes: RETRIED_CODES } },
    });
  }
}
