// The rules of the source tree: who may import and name what.
import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { Linter } from 'eslint';
import { controllers } from '../../controllers/index.ts';
import { ownFolder } from '../../scripts/own-folder.js';

const sources = new Map(
  JSON.parse(readFileSync('tsconfig.json', 'utf8'))
    .include.flatMap((folder) => readdirSync(folder, { recursive: true }).map((file) => join(folder, file)))
    .filter((file) => file.endsWith('.ts'))
    .map((file) => [file, readFileSync(file, 'utf8')]),
);

test('no file imports itself through others, not even for a type', () => {
  const importsOf = (file) =>
    [...sources.get(file).matchAll(/(?:from |import\()'(\.[^']+\.ts)'/g)].map(([, path]) =>
      join(dirname(file), path),
    );
  const [done, circles] = [new Set(), []];
  function visit(file, trail) {
    if (trail.includes(file)) circles.push([...trail.slice(trail.indexOf(file)), file].join(' → '));
    else if (!done.has(file)) importsOf(file).forEach((each) => visit(each, [...trail, file]));
    done.add(file);
  }
  for (const file of sources.keys()) visit(file, []);
  expect(circles).toEqual([]);
});

test('shared code names no built-in controller', () => {
  // "cluster" is also an ordinary word here, so that controller is looked for by its subject.
  const names = /zone-?aware|\bzau\b|zone-?disruption|\bzdb\b|klusterlet|calico|karpenter|provisioner|tidb/i;
  expect(controllers.filter(({ name }) => !names.test(name))).toMatchObject([{ name: 'cluster' }]);
  const naming = [...sources].filter(([file, text]) => !file.startsWith('controllers/') && names.test(text));
  expect(naming.map(([file]) => file)).toEqual([]);
});

test.each([
  ["import 'pawl'; import 'pawl/workflow'; import 'pawl/testing'; import 'yaml'; import '../watch.ts';", 0],
  ["import '../../../domain/text.ts';", 1],
  ["import '../../other/controller.ts';", 1],
  ["export * from '../../../api/index.ts';", 1],
  ["await import('../../../cli/main.ts');", 1],
  ["import 'pawl/dist/cli/main.js';", 1],
  ["import '@temporalio/workflow';", 1],
])('in a controller, ESLint finds in %s %i bad imports', (code, count) => {
  const config = { plugins: { pawl: { rules: { own: ownFolder } } }, rules: { 'pawl/own': 'error' } };
  const problems = new Linter().verify(code, config, resolve('controllers/mine/domain/plan.js'));
  expect(problems.map(({ ruleId }) => ruleId)).toEqual(Array(count).fill('pawl/own'));
});

test.each(['index', 'workflow', 'testing'])('the API manual names every export of api/%s.ts', (entry) => {
  const [source, manual] = [sources.get(`api/${entry}.ts`), readFileSync('docs/api.md', 'utf8')];
  const exported = source.matchAll(
    /export (?:(?:type )?\{([^}]*)\}|(?:\* as|async function|interface) (\w+))/g,
  );
  const names = [...exported].flatMap(([, list, name]) => name ?? list.match(/\b(?!type\b)\w+/g));
  expect(names.length).toBeGreaterThan(3);
  expect(names.filter((name) => !RegExp(`\`${name}\\b`).test(manual))).toEqual([]);
});
