// What a user gets when they install Pawl.
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { projectName } from '../../cli/init.ts';

const { files, devDependencies } = JSON.parse(readFileSync('package.json', 'utf8'));
const isPacked = (path) =>
  existsSync(path) && [...files, 'README.md', 'LICENSE'].some((entry) => `${path}/`.startsWith(`${entry}/`));

test('every link in the packed docs leads to a packed file', () => {
  const docs = readdirSync('docs', { recursive: true }).map((file) => join('docs', file));
  const pages = [...readdirSync('.'), ...docs].filter((file) => file.endsWith('.md') && isPacked(file));
  const links = pages.flatMap((page) =>
    [...readFileSync(page, 'utf8').matchAll(/\]\((?!https?:)([^)#]+)/g)].map(([, target]) =>
      join(dirname(page), target),
    ),
  );
  expect(links).toContain('docs/tutorial.md');
  expect(links.filter((path) => !isPacked(path))).toEqual([]);
});

test.each([
  ['/home/me/My Shöp!', 'my-shop'],
  ['2024_backups', 'backups'],
  ['数据库', 'site'],
  ['cluster', 'my-cluster'],
  ['watcher', 'my-watcher'],
  [`${'a'.repeat(59)} b`, 'a'.repeat(59)],
])('a project in %s is named %s', (folder, name) => expect(projectName(folder, ['cluster'])).toBe(name));

test('every package that the build leaves outside, or that the public types name, is installed with Pawl', () => {
  const packed = readdirSync('dist/packed').map((file) => join('dist/packed', file));
  const types = new Set(
    readdirSync('dist/api').flatMap((file) => (file.endsWith('.d.ts') ? join('dist/api', file) : [])),
  );
  const named = (file, pattern) => [...readFileSync(file, 'utf8').matchAll(pattern)].map(([, name]) => name);
  for (const file of types)
    for (const path of named(file, /(?:from |import\()['"](\.[^'"]+)\.[jt]s/g))
      types.add(join(dirname(file), `${path}.d.ts`));

  const imported = [...packed, ...types].flatMap((file) =>
    named(file, /(?:from ?|import\(|require\()['"]((?:@[\w-]+\/)?\w[\w.-]*)['"/]/g),
  );
  expect(imported).toEqual(expect.arrayContaining(['@temporalio/worker', 'zod']));
  expect([...new Set(imported)].filter((name) => name in devDependencies)).toEqual([]);
});

test('no CommonJS package is packed for a dynamic import, which would lose its named exports', () => {
  const chunks = readdirSync('dist/packed').map((file) => join('dist/packed', file));
  expect(chunks.filter((file) => /export default require_\w+\(\);/.test(readFileSync(file, 'utf8')))).toEqual(
    [],
  );
});
