/**
 * Lets a crash test strike at `step.change`, whatever protocol its work speaks. The worker does not do the work itself.
 * It posts a request to the test's proxy, which sends it back to the worker, and that does the work. So the test can
 * hold the write, or lose its reply, just as it does with a request to the API server.
 */
import { randomUUID } from 'node:crypto';
import { AsyncResource } from 'node:async_hooks';
import { createServer } from 'node:http';
import type { Step } from '../../activities/step.ts';
import { keyText, type KubeObject } from '../../domain/kubernetes.ts';
import { httpProxy, listen, type Exchange, type Proxy } from './proxies.ts';

/** How long a worker waits for a write that the test holds back. */
const HELD_MS = 5_000;

interface Change {
  description: string;
  /** Shows whose copy it is. */
  resource: string;
}

/** The test's side. */
export async function changeProxy(
  signal: AbortSignal,
): Promise<{ proxy: Proxy; nameWrite: (exchange: Exchange) => string }> {
  const back = createServer(({ headers }, response) => {
    const end = (): unknown => response.end();
    fetch(String(headers['x-worker']), { signal }).then(end, end);
  });
  const { address } = await listen(back, signal);
  return {
    proxy: await httpProxy({ server: `http://${address}` }, signal),
    nameWrite: ({ body }) => (JSON.parse(body) as Change).description,
  };
}

/** The worker's side. Resolves to a function that sends a step's changes through the proxy. */
export async function relayChanges(proxy: string): Promise<(step: Step<KubeObject>) => Step<KubeObject>> {
  const pending = new Map<string | undefined, () => Promise<unknown>>();
  const server = createServer(({ url }, response) => {
    void Promise.allSettled([pending.get(url)?.()]).then(() => response.end());
    pending.delete(url);
  });
  const { address } = await listen(server);

  async function relay<R>(
    change: Change,
    work: (signal: AbortSignal) => Promise<R>,
    signal: AbortSignal,
  ): Promise<R> {
    const path = `/${randomUUID()}`;
    const gaveUp = new AbortController();
    const timer = setTimeout(() => gaveUp.abort(new Error('the crash test held this write back')), HELD_MS);
    const outcome: { result?: Promise<R> } = {};
    pending.set(
      path,
      AsyncResource.bind(async () => {
        clearTimeout(timer);
        // A late write is already on its way, so the end of its step does not stop it.
        outcome.result = work(gaveUp.signal.aborted ? new AbortController().signal : signal);
        await outcome.result;
      }),
    );
    const headers = { 'x-worker': `http://${address}${path}` };
    const request = { method: 'POST', headers, body: JSON.stringify(change), signal: gaveUp.signal };
    const reply = await fetch(proxy, request).finally(() => clearTimeout(timer));
    await reply.arrayBuffer();
    return outcome.result ?? Promise.reject(new Error('the crash test refused this write'));
  }

  return (step) => {
    const fenced = step.change.bind(step);
    step.change = (description, work) =>
      fenced(description, (signal) =>
        relay({ description, resource: keyText(step.resource.metadata) }, work, signal),
      );
    return step;
  };
}
