// Needs: node-24-slim
// The tutorial's commands, from an empty folder to pods that really run under their generated roles.
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { Pods, resourceType } from '../../domain/kubernetes.ts';
import { findProgram } from '../../sandbox/programs.ts';
import { eventually } from '../support/eventually.ts';
import { exec, PAWL } from '../support/pawl.ts';
import { listen } from '../support/proxies.ts';
import { kube, sandbox, workspace } from '../support/stack.ts';
import { build } from './support/dockerfile.ts';
import { runContainers } from './support/kubelet.ts';

const Sites = resourceType('example.com/v1', 'Site', 'sites');
const IMAGE = 'registry.example.com/site';
const [project, bin] = [workspace.path('site'), workspace.path('bin')];
const read = (page: string) => readFileSync(`docs/${page}.md`, 'utf8');

/** Runs the page's block of commands that contains `text`. */
async function follow(page: string, text: string, folder = project, more = {}) {
  const block = [...read(page).matchAll(/```sh\n([^]*?)```/g)].find(([, lines]) => lines.includes(text))[1];
  const script = `cd "$0"\n${block.replace(/^docker .*/m, '').replace('https://dns.', 'http://dns.')}`;
  const env = { PATH: `${bin}:${process.env.PATH}`, ...more, KUBECACHEDIR: workspace.path('kubectl') };
  const { code, stderr } = await exec('bash', ['-e', '-o', 'pipefail', '-c', script, folder], env);
  if (code !== 0) throw new Error(`${block}\n${stderr}`);
}

const requests = [];
let pods;

beforeAll(async () => {
  mkdirSync(bin);
  symlinkSync(PAWL, join(bin, 'pawl'));
  for (const program of ['kubectl', 'helm']) symlinkSync(await findProgram(program), join(bin, program));
  await follow('tutorial', 'pawl init', workspace.directory);
  for (const [, name, source] of read('tutorial').matchAll(/```ts\n\/\/ (\S+)\n([^]*?)```/g))
    writeFileSync(join(project, name), source);

  const dns = await listen(
    createServer(({ method, url, headers }, response) => {
      requests.push(`${method} ${url} ${headers.authorization}`);
      response.end();
    }),
  );
  pods = runContainers({ [IMAGE]: await build(project, workspace.path('image')) }, [
    { 'temporal-frontend.temporal:7233': sandbox.address, 'dns.example.com:80': dns.address },
  ]);
}, 900_000);

async function expectServedAndCleanedUp(name: string) {
  const logs = () => pods.map(({ error, output }) => error + output.slice(-600)).join('\n');
  const site = await eventually(() =>
    kube.create(Sites, { metadata: { namespace: 'default', name }, spec: { image: 'web:1' } }),
  );
  await eventually(async () => {
    if (!(await kube.get(Sites, site.metadata)).status.host) throw new Error(logs());
  });
  await kube.delete(Sites, site.metadata);
  await eventually(async () => expect(await kube.get(Sites, site.metadata)).toBeUndefined());
  const record = `/records/${name}.default.example.com Bearer the-token`;
  expect(new Set(requests.splice(0))).toEqual(new Set([`PUT ${record}`, `DELETE ${record}`]));
  expect(pods.filter(({ runs }) => runs.length > 1).map(({ output }) => output)).toEqual([]);
}

test('the controller runs from "pawl manifests", and then from the Helm chart', async () => {
  await follow('tutorial', 'pawl manifests');
  await expectServedAndCleanedUp('shop');

  const made = 'deployments,configmaps,serviceaccounts,poddisruptionbudgets,clusterroles,clusterrolebindings';
  await exec(join(bin, 'kubectl'), [
    'delete',
    made,
    '-n',
    'pawl',
    '-l',
    'app.kubernetes.io/name=pawl',
    `--cache-dir=${workspace.path('kubectl')}`,
  ]);
  await eventually(async () => expect(await kube.list(Pods, { namespace: 'pawl' })).toEqual([]));

  writeFileSync(join(project, 'values.yaml'), 'worker: { replicas: 1 }');
  await follow('deploy', '--helm-values', project, { PAWL_SITE_DNS: 'http://dns.example.com' });
  await expectServedAndCleanedUp('blog');
});
