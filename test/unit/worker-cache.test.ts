import { WorkerCache } from 'pawl';

test('a worker’s cache says that it is current only while its watch is', async () => {
  const { signal } = new AbortController();
  let follower;
  const feed = (given) => new Promise(() => (follower = given));
  const cache = new WorkerCache('pod', feed, ({ metadata }) => metadata, { signal, log: console });
  const state = async () => (await cache.check(signal)).state;
  function list(name) {
    const listing = follower.relist();
    listing.add({ metadata: { name } });
    return () => (listing.commit(), follower.contact());
  }

  const first = state();
  list('a')();
  expect([await first, cache.values()]).toEqual(['current', [{ name: 'a' }]]);

  const finish = list('b');
  expect([await state(), cache.values()]).toEqual(['listing', [{ name: 'a' }]]);
  finish();
  expect([await state(), cache.values()]).toEqual(['current', [{ name: 'b' }]]);

  follower.failure(new Error('refused'));
  expect(await cache.check(signal)).toEqual({ state: 'failing', problem: 'refused' });
});
