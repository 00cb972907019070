// Runs each suite in test/real whose programs are in PAWL_REAL_BIN, and says which suites it left out.
// A suite names its programs in its first line: "// Needs: calicoctl, calico-crds".
import { spawnSync } from 'node:child_process';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseArgs } from 'node:util';

const FOLDER = 'test/real';
const programs = process.env.PAWL_REAL_BIN;
const { values, positionals: names } = parseArgs({
  allowPositionals: true,
  options: { testNamePattern: { type: 'string', short: 't', default: '' } },
});

function fail(message) {
  console.error(message);
  process.exit(1);
}

function missingFor(file) {
  const [, needs] = /^\/\/ Needs: (.+)/.exec(readFileSync(join(FOLDER, file), 'utf8')) ?? [];
  if (!needs) fail(`${FOLDER}/${file} must begin with "// Needs: PROGRAM, PROGRAM".`);
  return needs.split(', ').filter((name) => !existsSync(join(programs, name)));
}

if (!programs || !existsSync(programs))
  fail('Set PAWL_REAL_BIN to a folder that holds the programs which docs/testing.md lists.');

const suites = readdirSync(FOLDER)
  .filter((file) => file.endsWith('.test.ts'))
  .filter((file) => names.length === 0 || names.some((name) => file.includes(name)))
  .map((file) => ({ file, missing: missingFor(file) }));
const ready = suites.filter(({ missing }) => missing.length === 0).map(({ file }) => join(FOLDER, file));

// A file whose set-up throws runs no afterAll, and its servers would keep Jest from ending.
const jest = [
  '--selectProjects=real',
  '--runInBand',
  '--forceExit',
  `--testNamePattern=${values.testNamePattern}`,
];
const run = () =>
  spawnSync('npm', ['run', '--silent', 'jest', '--', ...jest, '--runTestsByPath', ...ready], {
    stdio: 'inherit',
  });
const status = ready.length > 0 ? run().status : undefined;

for (const { file, missing } of suites.filter(({ missing }) => missing.length > 0))
  console.error(`Left out ${file}: ${programs} has no ${missing.join(', ')}.`);
if (ready.length === 0) fail('No suite ran.');
process.exit(status ?? 1);
