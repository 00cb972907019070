// How the watcher orders and paces its signals, on a clock that only the test moves.
import { jest } from '@jest/globals';

// Jest's fake timers do not reach this module by themselves.
jest.unstable_mockModule('node:timers/promises', () => ({
  setTimeout: (ms) => new Promise((resolve) => setTimeout(resolve, ms)),
}));
const { Dispatcher } = await import('../../starters/watcher/dispatcher.ts');

let stop, sent;
beforeEach(() => {
  jest.useFakeTimers();
  [stop, sent] = [new AbortController(), []];
});
afterEach(() => {
  stop.abort();
  jest.useRealTimers();
});

const record = (id) => async (signal) => void sent.push(`${signal} ${id}`);
const idle = async () => false;
const never = () => new Promise(() => undefined);
const background = { signal: 'reconcile', urgent: false };
const live = { signal: 'retry', urgent: true };
/** Moves the clock past every pause and backoff, so that the dispatcher has done all that it can. */
const settle = () => jest.advanceTimersByTimeAsync(4_000);

test('a live change overtakes a backlog, and the signals for one key merge into the strongest', async () => {
  const dispatcher = new Dispatcher(10, idle, stop.signal);
  for (const id of 'abcd') dispatcher.wake('queue', id, background, record(id));
  for (const id of 'ed') dispatcher.wake('queue', id, live, record(id));
  dispatcher.wake('queue', 'd', background, record('d'));
  await settle();
  expect(sent).toEqual(['retry e', 'retry d', 'reconcile a', 'reconcile b', 'reconcile c']);
  expect(dispatcher.depth).toBe(0);
});

test('a backlog waits while the workflow that was signalled last is at work, and a live change does not', async () => {
  const [asked, finish] = [[], []];
  const isBusy = (id) => (asked.push(id), new Promise((resolve) => finish.push(() => resolve(false))));
  const dispatcher = new Dispatcher(10, isBusy, stop.signal);
  for (const id of 'abcd') dispatcher.wake('queue', id, background, record(id));
  await settle();
  expect(asked).toEqual(['b']);
  dispatcher.wake('queue', 'live', live, record('live'));
  await settle();
  expect(sent).toEqual(['reconcile a', 'reconcile b', 'retry live']);
  expect(dispatcher.awaited).toEqual(['c', 'd']);
  finish[0]();
  await settle();
  expect(sent.slice(3)).toEqual(['reconcile c']);
});

test.each([
  ['a whole wave goes once the workers have caught up', { busy: false, urgent: false }, 20],
  ['a quarter of a wave goes to workers that are still behind', { busy: true, urgent: false }, 5],
  ['a quarter of a wave goes 4 s after a live change', { busy: false, urgent: true }, 5],
])('%s', async (_, { busy, urgent }, size) => {
  const isBusy = async () => (sent.length === 1 ? busy : never());
  const dispatcher = new Dispatcher(100, isBusy, stop.signal);
  dispatcher.wake('queue', 'first', { signal: 'reconcile', urgent }, record('first'));
  await settle();
  for (let id = 0; id < 30; id++) dispatcher.wake('queue', `${id}`, background, record(id));
  await settle();
  expect(dispatcher.depth).toBe(30 - size);
});

test.each([
  ['a workflow stays at work', async () => true],
  ['Temporal does not say whether a workflow is at work', () => Promise.reject(new Error('no'))],
])('a backlog goes on when %s, and past a signal that is never answered', async (_, isBusy) => {
  const dispatcher = new Dispatcher(5, isBusy, stop.signal);
  for (const id of 'ab') dispatcher.wake('queue', id, background, record(id));
  dispatcher.wake('queue', 'hung', background, never);
  dispatcher.wake('queue', 'c', background, record('c'));
  await settle();
  expect(sent).toEqual(['reconcile a', 'reconcile b', 'reconcile c']);
});

test('a backlog does not wait for the workers of another task queue', async () => {
  const isBusy = (id) => (id === 'a' ? never() : idle());
  const dispatcher = new Dispatcher(5, isBusy, stop.signal);
  for (const id of 'ab') dispatcher.wake('slow', id, background, record(id));
  for (const id of 'cd') dispatcher.wake('quick', id, background, record(id));
  await settle();
  expect(sent).toEqual(['reconcile a', 'reconcile c', 'reconcile d']);
});

test('a live change stays ahead of the backlog when its signal fails after a list has queued another', async () => {
  const dispatcher = new Dispatcher(1000, never, stop.signal);
  dispatcher.wake('queue', 'first', background, record('first'));
  await settle();
  let refuse;
  const refused = (signal) => (refuse ? record('a')(signal) : new Promise((_, reject) => (refuse = reject)));
  dispatcher.wake('queue', 'a', live, refused);
  await settle();
  dispatcher.wake('queue', 'a', background, record('a'));
  refuse(new TypeError('no'));
  await settle();
  expect(sent).toEqual(['reconcile first', 'retry a']);
});

test('a refused signal is kept, and holds up no other key', async () => {
  const dispatcher = new Dispatcher(1000, idle, stop.signal);
  const refuse = async (signal) =>
    sent.length > 0 ? record('a')(signal) : Promise.reject(new TypeError('no'));
  dispatcher.wake('queue', 'a', live, refuse);
  dispatcher.wake('queue', 'b', background, record('b'));
  await settle();
  expect(sent).toEqual(['reconcile b', 'retry a']);
});

test('changes that come while a signal is on its way get one more signal, after the first is answered', async () => {
  const dispatcher = new Dispatcher(1000, idle, stop.signal);
  let acknowledge;
  dispatcher.wake('queue', 'a', live, (signal) =>
    new Promise((resolve) => (acknowledge = resolve)).then(() => record('a')(signal)),
  );
  await settle();
  for (const id of 'aab') dispatcher.wake('queue', id, background, record(id));
  await settle();
  expect(sent).toEqual(['reconcile b']);
  acknowledge();
  await settle();
  expect(sent).toEqual(['reconcile b', 'retry a', 'reconcile a']);
  expect(dispatcher.depth).toBe(0);
});
