import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, writeFileSync } from 'node:fs';
import { findProgram } from '../../sandbox/programs.ts';
import { isolated } from '../support/demo.ts';
import { eventually } from '../support/eventually.ts';
import { exec, PAWL, pawl } from '../support/pawl.ts';
import { workspace } from '../support/stack.ts';

function startDev({ TMPDIR }) {
  const child = spawn(process.execPath, [PAWL, 'dev'], { env: { ...process.env, TMPDIR } });
  workspace.signal.addEventListener('abort', () => child.kill('SIGKILL'));
  let output = '';
  child.stdout.on('data', (chunk) => (output += chunk));
  return {
    child,
    exited: once(child, 'exit'),
    printed: (pattern) =>
      eventually(() => (expect(output).toMatch(pattern), pattern.exec(output)[1]), 120_000),
  };
}

test('dev serves kubectl and Temporal UI, runs the examples, and leaves nothing behind after Ctrl-C', async () => {
  const run = isolated(workspace);
  const { child, exited, printed } = startDev(run);
  const KUBECONFIG = await printed(/Kubeconfig +(\S+)/);
  const program = await findProgram('kubectl');
  const kubectl = (line) =>
    exec(program, [`--cache-dir=${workspace.path('kubectl')}`, ...line.split(' ')], { KUBECONFIG });
  expect((await fetch(await printed(/Temporal UI +(\S+)/))).status).toBe(200);

  expect((await kubectl('apply --validate=strict -f examples/zone-aware-update.yaml')).code).toBe(0);
  expect((await kubectl('wait zau/web --for=condition=Ready --timeout=90s')).code).toBe(0);
  const spec = { selector: { matchLabels: { app: 'web' } }, maxUnavailable: 0 };
  const budget = {
    apiVersion: 'zonecontrol.k8s.aws/v1',
    kind: 'ZoneDisruptionBudget',
    metadata: { name: 'web' },
    spec,
  };
  expect(
    (await kubectl(`apply -f ${await workspace.write('budget.json', JSON.stringify(budget))}`)).code,
  ).toBe(0);
  expect((await kubectl('wait zdb/web --for=condition=Ready --timeout=90s')).code).toBe(0);
  expect((await kubectl('drain -l topology.kubernetes.io/zone=us-east-1a --timeout=2s')).stderr).toContain(
    'ZoneDisruptionBudget web allows no disruption',
  );
  expect((await kubectl('apply --validate=strict -f examples/klusterlet.yaml')).code).toBe(0);
  expect((await kubectl('wait klusterlet/klusterlet --for=condition=Available --timeout=90s')).code).toBe(0);
  expect(run.processes().length).toBeGreaterThan(5);

  child.kill('SIGINT');
  expect(await exited).toEqual([0, null]);
  await run.expectNoProcess();
  expect(run.files()).toEqual([]);
});

test.each(['SIGINT', 'SIGKILL'])('%s during start-up leaves no process behind', async (signal) => {
  const run = isolated(workspace);
  const { child, exited } = startDev(run);
  await eventually(() => expect(run.processes().length).toBeGreaterThan(3));
  child.kill(signal);
  await exited;
  await run.expectNoProcess();
});

test('a program that fails to start is named in one line, and the others are stopped', async () => {
  const run = isolated(workspace);
  const bin = workspace.path('bin');
  mkdirSync(bin);
  writeFileSync(`${bin}/kube-apiserver`, '#!/bin/sh\necho "no such flag" >&2; exit 3\n', { mode: 0o755 });
  expect(await pawl(['dev'], { TMPDIR: run.TMPDIR, PATH: `${bin}:${process.env.PATH}` })).toMatchObject({
    code: 1,
    stderr: 'pawl: kube-apiserver exited (3): no such flag\n',
  });
  await run.expectNoProcess();
  expect(run.files()).toEqual([]);
});

test('with no programs and no installer, it says what to install', async () => {
  const { TMPDIR } = isolated(workspace);
  const { code, stderr } = await pawl(['demo'], { PATH: TMPDIR, XDG_CACHE_HOME: TMPDIR });
  expect([code, stderr]).toEqual([
    1,
    expect.stringMatching(/^pawl: etcd is not on PATH: install micromamba.*\n$/),
  ]);
});
