import fc from 'fast-check';
import { keepingSecrets, noteValues } from '../../clients/secrets.ts';
import { fieldChanges } from '../../domain/field-changes.ts';
import { mergePatched } from '../../domain/patches.ts';
import { statusPatch } from '../../domain/status-patch.ts';

fc.configureGlobal({ seed: 20_261_231, numRuns: 300 });

const between = (before, after) => fieldChanges('Site', { spec: before }, { spec: after });

test.each([
  ['a value', { size: 1 }, { size: 2 }, [{ path: 'spec.size', from: 1, to: 2 }]],
  ['a key with dots', {}, { tags: { 'a.io/b': 'c' } }, [{ path: 'spec.tags["a.io/b"]', to: 'c' }]],
  ['an empty value, which the server drops', {}, { args: [], labels: {} }, []],
  [
    'an empty selector and an empty text',
    {},
    { selector: {}, note: '' },
    [
      { path: 'spec.selector', to: {} },
      { path: 'spec.note', to: '' },
    ],
  ],
  ['a quantity’s spelling', { limits: { cpu: '500m' } }, { limits: { cpu: 0.5 } }, []],
  [
    'the order',
    { init: [{ name: 'a' }, { name: 'b' }] },
    { init: [{ name: 'b' }, { name: 'a' }] },
    [{ path: 'spec.init[].name', from: ['a', 'b'], to: ['b', 'a'] }],
  ],
  ['a value that becomes false', { on: true }, { on: false }, [{ path: 'spec.on', from: true, to: false }]],
  [
    'items by name',
    { env: [{ name: 'A', value: '1' }, { name: 'B' }] },
    { env: [{ name: 'C' }, { name: 'A', value: '2' }] },
    [
      { path: 'spec.env[A].value', from: '1', to: '2' },
      { path: 'spec.env[B]', from: { name: 'B' } },
      { path: 'spec.env[C]', to: { name: 'C' } },
    ],
  ],
  ['an inserted item', { args: ['a', 'c'] }, { args: ['a', 'b', 'c'] }, [{ path: 'spec.args[]', to: 'b' }]],
  [
    'one line of a text',
    { toml: 'a=1\nb=2\nc=3' },
    { toml: 'a=1\nb=5\nc=3' },
    [{ path: 'spec.toml', from: 'b=2', to: 'b=5' }],
  ],
])('the change of %s', (_, before, after, expected) => expect(between(before, after)).toEqual(expected));

test('a Secret’s values are hidden, however short, and so is a secret in any other object', () =>
  keepingSecrets(async () => {
    const copy = { 'kubectl.kubernetes.io/last-applied-configuration': '{"data":{"pin":"MQ=="}}' };
    const changes = fieldChanges(
      'Secret',
      { data: { pin: 'MQ==' }, metadata: { annotations: copy } },
      { data: { pin: 'Mg==' } },
    );
    expect(changes[0]).toEqual({ path: 'data.pin', from: '***', to: '***' });
    expect(JSON.stringify(changes)).not.toMatch(/M[Qg]==/);

    noteValues(['new-password', 'first line\nsecond line']);
    expect(between({ url: 'db://old-password' }, { url: 'db://new-password' })).toEqual([
      { path: 'spec.url', from: '***', to: 'db://***' },
    ]);
    expect(
      JSON.stringify(
        between({ key: 'first line' }, { key: 'first line\nsecond line', env: [['new-password']] }),
      ),
    ).not.toMatch(/second|new-/);
  }));

const { map } = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 3 },
    fc.integer(),
    fc.constantFrom('a', 'b\nc', 'c\nb'),
    fc.array(tie('value'), { minLength: 1, maxLength: 3 }),
    tie('map'),
  ),
  map: fc.dictionary(fc.constantFrom('a', 'b', 'constructor'), tie('value'), {
    minKeys: 1,
    noNullPrototype: true,
  }),
}));

test('two objects have a change exactly if they differ', () =>
  fc.assert(
    fc.property(map, map, (before, after) => {
      expect(between(before, JSON.parse(JSON.stringify(before)))).toEqual([]);
      expect(between(before, after).length > 0).toBe(
        JSON.stringify(before, ['a', 'b', 'constructor']) !==
          JSON.stringify(after, ['a', 'b', 'constructor']),
      );
    }),
  ));

test('a merge patch made for a wanted value gives that value', () =>
  fc.assert(
    fc.property(map, map, (live, wanted) => {
      expect(mergePatched({ live }, statusPatch({ live }, { live: wanted }) ?? {})).toEqual({ live: wanted });
    }),
  ));
