// "pawl dev" on a project from "pawl init", while someone edits it.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { packageRoot } from '../../clients/package-root.ts';
import { resourceType } from '../../domain/kubernetes.ts';
import { isolated } from '../support/demo.ts';
import { eventually } from '../support/eventually.ts';
import { exec, PAWL, pawl } from '../support/pawl.ts';
import { connectKube, workspace } from '../support/stack.ts';

const Sites = resourceType('example.com/v1', 'Site', 'sites');
const project = workspace.path('shop');

function edit(from: string, to: string) {
  const file = join(project, 'controller.ts');
  writeFileSync(file, readFileSync(file, 'utf8').replace(from, to));
}

test('an edit is built and reloaded with its CRD, and a broken one waits for the next', async () => {
  expect((await pawl(['init', project])).code).toBe(0);
  expect(await pawl(['init', project])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('already'),
  });
  mkdirSync(join(project, 'node_modules'));
  symlinkSync(packageRoot, join(project, 'node_modules/pawl'));
  for (const name of ['@types', '.bin'])
    symlinkSync(join(packageRoot, 'node_modules', name), join(project, 'node_modules', name));
  expect(await exec('npm', ['--prefix', project, 'run', 'build'])).toMatchObject({ code: 0 });

  const run = isolated(workspace);
  const env = { ...process.env, TMPDIR: run.TMPDIR, NODE_DISABLE_COMPILE_CACHE: '1' };
  const child = spawn(process.execPath, [PAWL, 'dev', '--load', 'dist/controller.js'], { cwd: project, env });
  workspace.signal.addEventListener('abort', () => child.kill('SIGKILL'));
  let output = '';
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (chunk) => (output += chunk));
  const printed = (pattern) => eventually(() => (expect(output).toMatch(pattern), pattern.exec(output)[1]));

  const kube = await connectKube(await printed(/Kubeconfig +(\S+)/));
  const metadata = { namespace: 'default', name: 'shop' };
  await kube.create(Sites, { metadata, spec: { image: 'web' } });
  const shows = (status) =>
    eventually(async () => expect((await kube.get(Sites, metadata)).status).toMatchObject(status));
  await shows({ url: 'http://shop.default' });

  edit('export default', "throw new Error('half written');\nexport default");
  await printed(/stopped until the next edit: .*half written/);
  edit("throw new Error('half written');", '');
  edit('status: z.object({', 'status: z.object({ edition: z.int().optional(),');
  edit('{ url: `', '{ edition: 2, url: `');
  await shows({ edition: 2 });

  const exited = once(child, 'exit');
  child.kill('SIGINT');
  expect(await exited).toEqual([0, null]);
  await run.expectNoProcess();
});
