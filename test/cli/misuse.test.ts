import { writeFileSync } from 'node:fs';
import { pawl } from '../support/pawl.ts';
import { sandbox, unique, workspace } from '../support/stack.ts';

function file(content) {
  const path = workspace.path(unique('file'));
  writeFileSync(path, content);
  return path;
}

test.concurrent.each([
  ['an unknown command', ['rnu'], {}, /unknown command 'rnu'.*run/],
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
    'an address in use',
    ['watcher', `--listen=${sandbox.address}`],
    {},
    /cannot listen .*EADDRINUSE.*--listen/,
  ],
  [
    'a bad variable',
    ['run'],
    { PAWL_ROLLOUT_GATE_INTERVAL: '10' },
    /PAWL_ROLLOUT_GATE_INTERVAL must be a duration/,
  ],
  [
    'a bad selector',
    ['watcher', '--listen=127.0.0.1:0', '--cluster-name=misuse', '--selector=a b'],
    {},
    /--selector must be a label selector/,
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
  [
    'a broken kubeconfig',
    ['dev', `--kubeconfig=${file('token: [hunter2')}`],
    {},
    /kubeconfig \S+ is not valid YAML: fix line 1 \([a-z ]+\)$/m,
  ],
  ['an unknown context', ['run', '--context=prod'], {}, /no context is named "prod"; it has pawl-sandbox/],
  [
    'a Temporal URL',
    ['run'],
    { TEMPORAL_ADDRESS: 'http://127.0.0.1:7233' },
    /TEMPORAL_ADDRESS must be host:port/,
  ],
])('%s gives one clear line and exit code 2', async (_, args, env, message) => {
  const { code, stderr } = await pawl(args, env);
  expect(stderr).toMatch(/^pawl: .*\n$/);
  expect(stderr).toMatch(message);
  expect(code).toBe(2);
});
