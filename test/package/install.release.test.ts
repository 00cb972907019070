// Pawl as a stranger gets it: installed into an empty folder, with nothing of this checkout within reach.
import { execFile } from 'node:child_process';
import { cpSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import { packageRoot } from '../../clients/package-root.ts';
import { installProgram } from '../../sandbox/programs.ts';
import { Workspace } from '../../sandbox/workspace.ts';
import { expectWholeDemo, isolated } from '../support/demo.ts';

const MINUTES = 60_000;
const workspace = new Workspace();
afterAll(() => workspace.close());

// npm hands its own settings down to scripts, and they would steer the installs here.
const ownEnv = Object.fromEntries(
  Object.entries(process.env).filter(
    ([name]) => !/^npm_(package|lifecycle|config_(local_prefix|loglevel))/.test(name),
  ),
);

async function run(cwd: string, line: string, env = {}) {
  const [program, ...args] = line.split(' ');
  const options = { cwd, env: { ...ownEnv, ...env }, maxBuffer: 2 ** 26, signal: workspace.signal };
  return (
    await promisify(execFile)(program, args, options).catch((error) => {
      throw new Error(`${line}\n${error.stdout}\n${error.stderr}`);
    })
  ).stdout;
}

async function packed() {
  await run(packageRoot, `npm pack --ignore-scripts --pack-destination ${workspace.directory}`);
  return workspace.path(readdirSync(workspace.directory).find((name) => name.endsWith('.tgz')));
}

const node24 = async () => ({ PATH: `${dirname(await installProgram('node'))}:${process.env.PATH}` });

const WAYS = [
  ['npm pack, on this Node', packed, async () => ({}), process.version],
  ['a git URL, on Node 24', async () => `git+${pathToFileURL(packageRoot)}`, node24, 'v24.'],
];
const installs = new Map();

// Side by side, since an install mostly waits for the registry.
beforeAll(
  () =>
    Promise.all(
      WAYS.map(async ([name, source, environment]) => {
        const [folder, env] = [workspace.path(name.replace(/\W+/g, '-')), await environment()];
        mkdirSync(folder);
        writeFileSync(join(folder, 'package.json'), '{}');
        await run(folder, `npm install --prefer-offline --no-audit --no-fund ${await source()}`, env);
        installs.set(name, { folder, env });
      }),
    ),
  20 * MINUTES,
);

describe.each(WAYS)('installed from %s', (name, _source, _environment, version) => {
  let folder, env;
  beforeAll(() => void ({ folder, env } = installs.get(name)));

  test(
    'the demo plays every scene, exits 0 and leaves nothing behind',
    async () => {
      expect(await run(folder, 'node --version', env)).toContain(version);
      const { TMPDIR, expectNoProcess, files } = isolated(workspace);
      expectWholeDemo(await run(folder, 'node_modules/.bin/pawl demo', { ...env, TMPDIR }));
      await expectNoProcess();
      expect(files()).toEqual([]);
    },
    5 * MINUTES,
  );

  test(
    'the example controller builds and passes its test',
    async () => {
      // One level down, it finds the installed package as any dependency is found.
      const example = join(folder, 'preview');
      cpSync(join(packageRoot, 'examples/preview'), example, { recursive: true });
      await run(example, 'npm install --prefer-offline --no-audit --no-fund', env);
      expect(await run(example, 'npm test', env)).toMatch(/pass 2\n.*fail 0/);
    },
    5 * MINUTES,
  );

  test(
    'a project from "pawl init" installs, builds and passes its test',
    async () => {
      const project = `${folder}-project`;
      await run(folder, `node_modules/.bin/pawl init ${project}`, env);
      await run(project, 'npm install --prefer-offline --no-audit --no-fund', env);
      expect(await run(project, 'npm test', env)).toMatch(/pass 1\n.*fail 0/);
    },
    5 * MINUTES,
  );

  test('nothing but the three entry points can be imported', async () => {
    writeFileSync(join(folder, 'reach.mjs'), "import 'pawl/dist/workers/process.js';");
    await expect(run(folder, 'node reach.mjs', env)).rejects.toThrow('ERR_PACKAGE_PATH_NOT_EXPORTED');
  });
});

describe('crash tests, as an author runs them', () => {
  const USUAL = ['crash', 'lost reply', 'late write', 'frozen worker', 'lost Temporal'];
  const expectEveryFault = (output: string) =>
    expect(output.match(/[\w ]+(?=: [1-9]\d* injected, 0 failed)/g).map((each) => each.trim())).toEqual(
      USUAL,
    );
  let folder, example;

  beforeAll(async () => {
    ({ folder } = installs.get(WAYS[0][0]));
    cpSync(join(packageRoot, 'examples/database'), (example = join(folder, 'database')), { recursive: true });
    await run(example, 'npm install --prefer-offline --no-audit --no-fund');
  }, 5 * MINUTES);

  test(
    'the project from "pawl init" passes',
    async () => expectEveryFault(await run(`${folder}-project`, 'npm run test:crash')),
    15 * MINUTES,
  );

  test(
    'the database example passes, and its other tests too',
    async () => {
      expect(await run(example, 'npm test')).toMatch(/pass 4\n.*fail 0/);
      expectEveryFault(await run(example, 'npm run test:crash'));
    },
    15 * MINUTES,
  );

  test(
    'without the uid in its names, the database example fails at a write that the failure names',
    async () => {
      const source = join(example, 'controller.ts');
      writeFileSync(source, readFileSync(source, 'utf8').replace('_${metadata.uid}', ''));
      await expect(
        run(example, 'npm run test:crash', { FAULT_CASES: 'late write: drop the database' }),
      ).rejects.toThrow(
        /this must never happen: a database in use is dropped[^]*FAULT_CASES='late write: drop the database'/,
      );
    },
    5 * MINUTES,
  );
});
