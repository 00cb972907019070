import fc from 'fast-check';
import { statusPatch } from '../../domain/status-patch.ts';

const isMap = (value) => typeof value === 'object' && value !== null && !Array.isArray(value);
const sent = (value) => JSON.parse(JSON.stringify(value));

/** RFC 7386. */
function merge(target, patch) {
  if (!isMap(patch)) return patch;
  const merged = { ...(isMap(target) && target) };
  for (const [key, value] of Object.entries(patch)) {
    if (value === null) delete merged[key];
    else merged[key] = merge(merged[key], value);
  }
  return merged;
}

test.each([
  ['a field set to undefined', { url: 'a', other: 1 }, { url: undefined }, { url: null }],
  ['a key that a map has lost', { zones: { a: 1, b: 2 } }, { zones: { a: 1 } }, { zones: { a: 1, b: null } }],
  ['a field that is absent already', { other: 1 }, { url: undefined, note: null }, undefined],
  ['an undefined inside a list', { tasks: [{ a: 1 }] }, { tasks: [{ a: 1, b: undefined }] }, undefined],
  ['a date that is stored already', { at: new Date(0).toJSON() }, { at: new Date(0) }, undefined],
  ['a key named as a built-in', { map: { constructor: 1 } }, { map: {} }, { map: { constructor: null } }],
])('%s', (_, live, wanted, patch) => expect(statusPatch(live, wanted)).toEqual(patch));

test('one patch gives each wanted field its value and leaves the others, and no second patch follows', () => {
  const mapOf = (value) => fc.dictionary(fc.constantFrom('a', 'b', 'c'), value, { noNullPrototype: true });
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 3 },
      fc.nat(2),
      fc.constant(undefined),
      fc.array(fc.nat(2)),
      mapOf(tie('value')),
    ),
  }));
  fc.assert(
    fc.property(mapOf(value).map(sent), mapOf(value), (live, wanted) => {
      const after = merge(live, sent(statusPatch(live, wanted) ?? {}));
      expect(after).toEqual(sent({ ...live, ...wanted }));
      expect(statusPatch(after, wanted)).toBeUndefined();
    }),
    { seed: 1, numRuns: 500 },
  );
});
