import { readFileSync, writeFileSync } from 'node:fs';
import '../../workers/process.ts';
import { pawlInProcess } from '../support/in-process-cli.ts';
import '../support/lamp.ts';
import { pawl } from '../support/pawl.ts';
import { sandbox, unique, workspace } from '../support/stack.ts';

const ANY_PORT = { PAWL_LISTEN: '127.0.0.1:0' };

function expectMisuse({ code, stderr }, message) {
  expect(stderr).toMatch(/^pawl: .*\n$/);
  expect(stderr).toMatch(message);
  expect(code).toBe(2);
}

function file(content) {
  const path = workspace.path(unique('file'));
  writeFileSync(path, content);
  return path;
}

test.concurrent.each([
  ['an unknown flag', ['run', '--namespce=a'], {}, /unknown option.*--namespace/],
  [
    'an unknown controller',
    ['worker', '--controllers=zau'],
    {},
    /--controllers must be some of: zone-aware-update/,
  ],
  [
    'a namespace for cluster-wide resources',
    ['run', '--controllers=klusterlet', '--namespace=a'],
    {},
    /--namespace cannot narrow/,
  ],
  ['a bad address', ['run', '--listen=8080'], {}, /--listen must be HOST:PORT/],
  [
    'a bad variable',
    ['run'],
    { PAWL_ROLLOUT_GATE_INTERVAL: '10' },
    /PAWL_ROLLOUT_GATE_INTERVAL must be a duration/,
  ],
  [
    'a bad settings file',
    ['run', `--config=${file('cluster-name: a')}`],
    {},
    /"cluster-name" is not a setting; write it as clusterName/,
  ],
  ['a selector that YAML would drop', ['run', `--config=${file('selector: !legacy')}`], {}, /line 1.*quotes/],
  ['an empty selector', ['run'], { PAWL_SELECTOR: '' }, /PAWL_SELECTOR is empty/],
  ['a missing kubeconfig', ['run'], { KUBECONFIG: '/nonexistent' }, /no kubeconfig at \/nonexistent/],
  ['an unknown context', ['run', '--context=prod'], {}, /no context is named "prod"; it has pawl-sandbox/],
  [
    'a Temporal URL',
    ['run'],
    { TEMPORAL_ADDRESS: `http://${sandbox.address}` },
    /TEMPORAL_ADDRESS must be host:port/,
  ],
])('%s gives one clear line and exit code 2', async (_, args, env, message) => {
  expectMisuse(await pawlInProcess(args, { ...ANY_PORT, ...env }), message);
});

describe('in a process of its own', () => {
  test.concurrent.each([
    ['lamp-workflow.js', 'const Switchboard', 'const switchboard', /export const Switchboard = lifecycle/],
    ['lamp.js', 'finish: (step) =>', 'reportFailure: (step) =>', /step of its own named reportFailure/],
  ])('a slip in %s is refused at the start: %s', async (file, from, to, message) => {
    const prefix = unique('slip');
    for (const each of ['lamp.js', 'lamp-workflow.js']) {
      const source = readFileSync(workspace.path(each), 'utf8').replace('./lamp-', `./${prefix}lamp-`);
      await workspace.write(prefix + each, each === file ? source.replace(from, to) : source);
    }
    const args = ['worker', `--load=${workspace.path(`${prefix}lamp.js`)}`, `--cluster-name=${prefix}`];
    expect(await pawl(args, ANY_PORT)).toMatchObject({ code: 2, stderr: expect.stringMatching(message) });
  });

  test.concurrent.each([
    ['an unknown command', ['rnu'], /unknown command 'rnu'.*run/],
    ['an address in use', ['watcher', `--listen=${sandbox.address}`], /cannot listen .*EADDRINUSE.*--listen/],
    [
      'a bad selector',
      ['watcher', '--cluster-name=misuse', '--selector=a b'],
      /--selector must be a label selector/,
    ],
    [
      'a broken kubeconfig',
      ['dev', `--kubeconfig=${file('token: [hunter2')}`],
      /kubeconfig \S+ is not valid YAML: fix line 1 \([a-z ]+\)$/m,
    ],
  ])('%s gives one clear line and exit code 2', async (_, args, message) => {
    expectMisuse(await pawl(args, ANY_PORT), message);
  });
});
