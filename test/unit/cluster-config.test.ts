// What each operator is given of a revision's TOML. test/real shows that the real operators need this.
import { sizeOf } from '../../controllers/cluster/domain/holds.ts';
import { operatorV1 } from '../../controllers/cluster/domain/operator-v1.ts';
import { operatorV2 } from '../../controllers/cluster/domain/operator-v2.ts';
import { parseToml, syntaxOf } from '../../controllers/cluster/domain/toml.ts';
import { blueprintOf } from '../support/cluster-objects.ts';

function render(operator, config) {
  const blueprint = blueprintOf('kubernetes', { revision: { config } });
  return operator.render(blueprint, sizeOf(blueprint.cluster.spec), {});
}
const givenToV1 = (tikv) => render(operatorV1, { tikv })[0].content.spec.tikv.config;
const givenToV2 = (tikv) => render(operatorV2, { tikv })[2].content.spec.template.spec.config;

test.each([
  ['0.4', '# a.b = 0x1\n[a.b]\nc = "d.e = 0x1, }"\n"f.g" = 1.5\nh = { i = 1.5, j = [\n1,\n] }'],
  ['0.4', 'a = "\\\\e"\nb = \'\\x\''],
  ['1.0', 'log.level = "warn"'],
  ['1.0', '"a" . "b" = 1'],
  ['1.0', 'a = { b.c = 1 }'],
  ['1.0', 'a = [0x10, 0o7]'],
  ['1.0', 'a = """\n{\nb""""'],
  ['1.1', 'a = {\n  b = 1\n}'],
  ['1.1', 'a = { b = 1, }'],
  ['1.1', 'a = "\\x41"'],
])('TOML %s is spelled anew only for an operator that cannot read it: %j', (syntax, text) => {
  const given = [givenToV1(text), givenToV2(text)];
  expect(syntaxOf(text)).toBe(syntax);
  expect(given.map((each) => each === text)).toEqual([syntax === '0.4', syntax !== '1.1']);
  expect(given.map(parseToml)).toEqual([parseToml(text), parseToml(text)]);
  expect(syntaxOf(given[0])).toBe('0.4');
});

test.each([
  ['[a]\nb = [1, "c"]', 'an array of mixed types in a.b'],
  ['a = [1, 1.5]', 'an array of mixed types in a'],
  ['a = [[{ b = 1 }]]', 'a table in an array of arrays in a'],
  ['[[a]]\nb = inf', 'inf or nan in a.b'],
  ['a = 07:30:00', 'a date or time in a'],
  ['a = 9223372036854775808', 'an integer over 64 bits in a'],
  ['"" = 1', 'an empty key in its top level'],
])('operator v1 is never given %j', (text, what) =>
  expect(() => givenToV1(text)).toThrow(`spec.config.tikv of ConfigRevision r1 has ${what}, which`),
);

test('operator v2 is never given a setting that it sets itself', () => {
  expect(() => givenToV2('[storage]\ndata-dir = "/data"')).toThrow('sets storage.data-dir, which only');
  expect(() => render(operatorV2, { tidb: 'labels.rack = "a"' })).toThrow('sets labels, which only');
  const empty = 'storage.data-dir = ""\npd.endpoints = []';
  expect(givenToV2(empty)).toBe(empty);
});
