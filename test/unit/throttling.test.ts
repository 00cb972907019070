import http from 'node:http';
import { jest } from '@jest/globals';
import { Pods } from '../../domain/kubernetes.ts';

/** Every wait of the client ends at once, unless a test holds it. The client must be imported after this. */
const sleep = jest.fn(async () => undefined);
jest.unstable_mockModule('node:timers/promises', () => ({ setTimeout: sleep }));
const { deniedOf } = await import('../../clients/kubernetes/access.ts');
const { Kube } = await import('../../clients/kubernetes/client.ts');
const { kubeconfigOf } = await import('../../clients/kubernetes/config.ts');
const { follow } = await import('../../clients/kubernetes/follow.ts');
const { Transport } = await import('../../clients/kubernetes/transport.ts');
const { reply, serve } = await import('../../controllers/cluster/sandbox/serve.ts');

const PAGES = 40;
const NAMES = Array.from({ length: PAGES }, (_, page) => `p${page}`);
const KEY = { namespace: 'n', name: 'a', uid: 'u' };

let stop: AbortController;
beforeEach(() => (stop = new AbortController()));
afterEach(() => stop.abort());

const refuse = (response: http.ServerResponse, code = 429, retryAfter = '0.01') =>
  reply(retryAfter ? response.setHeader('retry-after', retryAfter) : response, code, { message: 'not now' });

/** A server of one pod to a page. `interfere` gets each request's number, and returns something if it has answered. */
async function connect(interfere: (count: number, response: http.ServerResponse) => unknown) {
  const seen = { requests: 0 };
  const address = await serve(http.createServer(), stop.signal, async ({ url }, response) => {
    const query = new URL(url, 'http://127.0.0.1').searchParams;
    if (query.has('watch')) return response.flushHeaders();
    if (interfere(++seen.requests, response)) return;
    const page = Number(query.get('continue'));
    reply(response, 200, {
      metadata: { resourceVersion: '7', continue: page + 1 < PAGES ? String(page + 1) : undefined },
      items: [{ metadata: { name: NAMES[page] } }],
      status: { allowed: true },
    });
  });
  const cluster = { server: `http://${address}`, 'insecure-skip-tls-verify': true };
  return { seen, kube: new Kube(new Transport(await kubeconfigOf('test', cluster, {})), stop.signal) };
}

/** Follows pods until their first complete list. */
async function firstList(kube) {
  const [names, failures] = [[], []];
  const listed = new AbortController();
  await follow(
    kube,
    Pods,
    { watchTimeoutMs: 60_000, signal: listed.signal },
    {
      relist() {
        names.length = 0;
        return { add: ({ metadata }) => names.push(metadata.name), commit: () => listed.abort() };
      },
      change: () => undefined,
      failure: (error: Error) => failures.push(error.message),
    },
  );
  return { names, failures };
}

test.each([
  ['a 429', (response) => refuse(response)],
  ['a 429 with no Retry-After', (response) => refuse(response, 429, '')],
  ['a 503', (response) => refuse(response, 503, '')],
  ['a broken connection', (response) => response.destroy()],
])('a list goes on from the same page when every 20th request gets %s', async (_, fail) => {
  const { kube, seen } = await connect((count, response) => count % 20 === 0 && fail(response));
  expect((await kube.list(Pods)).map(({ metadata }) => metadata.name)).toEqual(NAMES);
  expect(seen.requests).toBe(PAGES + 2);
});

test('a follower lists in 42 requests, and reports nothing, when every 20th is refused', async () => {
  const { kube, seen } = await connect((count, response) => count % 20 === 0 && refuse(response));
  const { names, failures } = await firstList(kube);
  expect([names, failures]).toEqual([NAMES, []]);
  expect(seen.requests).toBe(42);
});

test('a follower reports a page that is refused again and again, and keeps its place', async () => {
  const { kube, seen } = await connect((count, response) => count > 5 && count <= 11 && refuse(response));
  const { names, failures } = await firstList(kube);
  expect([names, failures[0], seen.requests]).toEqual([NAMES, 'not now', PAGES + 6]);
});

test('a follower starts again when its place in the list has expired', async () => {
  const { kube, seen } = await connect((count, response) => count === 3 && refuse(response, 410, ''));
  expect([(await firstList(kube)).names, seen.requests]).toEqual([NAMES, PAGES + 3]);
});

test('a list fails in the end if a page never comes', async () => {
  const { kube, seen } = await connect((count, response) => count > 1 && refuse(response));
  await expect(kube.list(Pods)).rejects.toMatchObject({ code: 429 });
  expect(seen.requests).toBe(12);
});

test.each([
  ['a read', (kube) => kube.get(Pods, KEY)],
  ['an access review', (kube) => deniedOf(kube, [{ verb: 'get', type: Pods }])],
])('%s is repeated once Retry-After has passed', async (_, ask) => {
  const { kube, seen } = await connect((count, response) => count === 1 && refuse(response, 429, '0.2'));
  const waiting = new Promise((began) =>
    sleep.mockImplementationOnce((ms) => new Promise((end) => began({ ms, end }))),
  );
  const answer = ask(kube);
  const { ms, end } = await waiting;
  expect([ms, seen.requests]).toEqual([200, 1]);
  end();
  await answer;
  expect(seen.requests).toBe(2);
});

test.each([
  ['a deletion', '0.01', (kube) => kube.delete(Pods, KEY)],
  ['an eviction', '0.01', (kube) => kube.evict(KEY)],
  ['a read that must wait for long', '60', (kube) => kube.get(Pods, KEY)],
])('%s is left to its caller to repeat', async (_, retryAfter, ask) => {
  const { kube, seen } = await connect((_, response) => refuse(response, 429, retryAfter));
  await expect(ask(kube)).rejects.toMatchObject({ code: 429, retryAfterMs: Number(retryAfter) * 1000 });
  expect(seen.requests).toBe(1);
});
