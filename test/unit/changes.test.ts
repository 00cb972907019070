import fc from 'fast-check';
import { changeBy } from '../../clients/kubernetes/changes.ts';
import { causeOf, changesSince } from '../../domain/changes.ts';
import { changeText, writesIn } from '../../domain/writes.ts';
import { ownChange } from '../../starters/watcher/essentials.ts';

const PODS = '/api/v1/namespaces/db/pods';

test.each([
  ['Pod', { method: 'DELETE', path: `${PODS}/web-0` }, 'delete Pod db/web-0'],
  ['Pod', { method: 'POST', path: `${PODS}/web-0/eviction` }, 'evict Pod db/web-0'],
  ['Pod', { method: 'POST', path: PODS }, 'create Pod db/stored'],
  ['Pod', { method: 'PATCH', path: `${PODS}/web-0/status` }, undefined],
  ['Pod', { method: 'PUT', path: `${PODS}/web-0`, body: { metadata: { resourceVersion: '7' } } }, undefined],
  [
    'Pod',
    { method: 'PUT', path: `${PODS}/web-0`, body: { metadata: { resourceVersion: '6' } } },
    'update Pod db/web-0',
  ],
  ['Namespace', { method: 'DELETE', path: '/api/v1/namespaces/db' }, 'delete Namespace db'],
  ['Namespace', { method: 'PATCH', path: '/api/v1/namespaces/db/status' }, undefined],
  [
    'ClusterRole',
    { method: 'PATCH', path: '/apis/rbac/v1/clusterroles/a%3Ab', query: { fieldManager: 'pawl' } },
    'apply ClusterRole a:b',
  ],
])('a write to a %s by %j is recorded as %s', (kind, request, expected) => {
  const change = changeBy(kind, request, { metadata: { name: 'stored', resourceVersion: '7' } });
  expect(change && changeText(change)).toBe(expected);
});

test('each write in the period is listed once, however often a reset has copied its pass', () => {
  const write = fc.record({ at: fc.nat(9), verb: fc.constant('delete'), object: fc.constantFrom('a', 'b') });
  fc.assert(
    fc.property(fc.array(fc.array(write)), fc.nat(), fc.nat(9), (lists, copied, since) => {
      const passes = lists.map((writes, startedAt) => ({
        triggers: [],
        steps: [{ name: 'act', startedAt, writes }],
      }));
      const { writes } = changesSince([...passes, ...passes.slice(0, copied)], since);
      expect(writes).toMatchObject(lists.flat().filter(({ at }) => at >= since));
    }),
    { seed: 1 },
  );
});

test('a person’s request is named before any number of changes', () => {
  const seen = [...'abcde'].map((name) => ({
    cause: 'reconcile',
    from: 'pawl-watcher:1@h',
    why: `a change to Pod ${name}`,
    times: 1,
  }));
  const asked = { cause: 'retry', from: 'pawl-cli:2@h', by: 'ana', times: 1 };
  expect(causeOf({ triggers: [...seen, asked] })).toMatch(
    /^retry from pawl-cli by ana, a change to Pod a, .* and 2 more$/,
  );
});

test('an approval that both the command and the watcher report is named once', () => {
  const triggers = ['pawl-cli:2@h', 'pawl-watcher:1@h'].map((from) => ({
    cause: 'reconcile',
    from,
    why: 'an approval by ana',
    times: 1,
  }));
  expect(causeOf({ triggers })).toBe('an approval by ana');
});

test('writes from history cannot drive a terminal, and malformed ones are dropped', () =>
  expect(writesIn([null, { at: '1' }, { at: 1, verb: 'a\u001b[2J', object: 'b\nc' }])).toEqual([
    { at: 1, verb: 'a [2J', object: 'b c' },
  ]));

const live = { uid: 'u', generation: 1, deleting: false, suspended: false };
test.each([
  [undefined, live, 'its creation'],
  [live, { ...live, uid: 'v' }, 'its creation'],
  [live, { ...live, generation: 2 }, 'an edit of its spec'],
  [live, { ...live, generation: 2, deleting: true }, 'its deletion'],
  [live, undefined, 'its deletion'],
  [{ ...live, suspended: true }, live, 'the end of its suspension'],
  [undefined, { name: 'virtual' }, undefined],
])('from %j to %j is %s', (before, after, words) => expect(ownChange(before, after)).toBe(words));
