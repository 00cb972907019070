// The tutorial's files, as a reader would copy them: compiled, then run with only their declared permissions.
import { once } from 'node:events';
import { cpSync, mkdirSync, readFileSync, symlinkSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { parseAllDocuments } from 'yaml';
import * as api from '../../api/index.ts';
import { Deployments, Events, Pods, resourceType } from '../../domain/kubernetes.ts';
import { writeKubeconfig } from '../../sandbox/control-plane.ts';
import { packageRoot } from '../../clients/package-root.ts';
import { grant } from '../../sandbox/rbac.ts';
import { installCrds } from '../../sandbox/sandbox.ts';
import { eventually } from '../support/eventually.ts';
import { exec, Installation } from '../support/pawl.ts';
import { createNamespace, kube, sandbox, workspace } from '../support/stack.ts';

const Sites = resourceType('example.com/v1', 'Site', 'sites');
const Restarts = resourceType('example.com/v1', 'Restart', 'restarts');
const TOKEN = 'planted-dns-token';

const files = readFileSync('docs/tutorial.md', 'utf8').matchAll(/```ts\n\/\/ (\S+)\n([^]*?)```/g);
for (const [, name, source] of files) await workspace.write(name, source);
// The reference's examples are compiled too, each with the tutorial's Site at hand.
const examples = readFileSync('docs/reference.md', 'utf8').matchAll(/Example:\n\n```ts\n([^]*?)```/g);
await workspace.write(
  'examples.ts',
  `import { ${Object.keys(api).join(', ')}, type KubeObject, type ObjectOf, type Step, type Webhook } from 'pawl';
  import { crashTest, startSteps } from 'pawl/testing';
  import { settings, Sites, sites } from './site.js';
  declare const step: Step<ObjectOf<typeof Sites>>;
  ${[...examples].map(([, code]) => `{ ${code} }`).join('\n')}`,
);
await workspace.write('package.json', '{ "type": "module" }');
cpSync('examples/preview/tsconfig.json', workspace.path('tsconfig.json'));
mkdirSync(workspace.path('node_modules'));
symlinkSync(packageRoot, workspace.path('node_modules/pawl'));
symlinkSync(join(packageRoot, 'node_modules/@types'), workspace.path('node_modules/@types'));

const dns = { records: new Set(), refusing: false };
const server = createServer(({ method, url, headers }, response) => {
  if (dns.refusing) return response.writeHead(403).end(`refused ${headers.authorization}`);
  dns.records[method === 'PUT' ? 'add' : 'delete'](url);
  response.end();
});
await once(server.listen(0, '127.0.0.1'), 'listening');
afterAll(() => void server.close());

const PAWL_LOAD = workspace.path('dist/controller.js');
const settings = { PAWL_SITE_DNS: `http://127.0.0.1:${server.address().port}/`, PAWL_SITE_TOKEN: TOKEN };
const installation = Object.assign(new Installation([], { PAWL_LOAD, ...settings }), { controller: 'site' });
const cli = (line) => installation.cli(line, { PAWL_LOAD });

beforeAll(async () => {
  const compiled = await exec('node_modules/.bin/tsc', ['--project', workspace.directory]);
  expect(compiled).toMatchObject({ code: 0, stdout: '' });
  const crds = parseAllDocuments((await cli('crds')).stdout).map((each) => each.toJS());
  await installCrds(kube, crds);
});

test('it does not start without a required setting', async () =>
  expect(await cli('run')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('--site-dns or PAWL_SITE_DNS is required'),
  }));

test('a Site is served, restarted, repaired and cleaned up, and its token is never shown', async () => {
  const script = `const { declaredRules } = await import('./dist/starters/permissions.js');
    console.log(JSON.stringify(declaredRules([(await import(process.argv[1])).default])));`;
  const rules = await exec(process.execPath, ['--input-type=module', '--eval', script, PAWL_LOAD]);
  const user = installation.name;
  await grant(kube, user, JSON.parse(rules.stdout));
  const kubeconfig = await writeKubeconfig(workspace.path('user'), { ...sandbox.admin, as: user });
  const running = await installation.start('run', [`--kubeconfig=${kubeconfig}`]);

  const namespace = await createNamespace();
  const metadata = { namespace, name: 'shop', labels: installation.labels };
  const site = await kube.create(Sites, { metadata, spec: { image: 'web:1', replicas: 2 } });
  const says = (type, reason) =>
    eventually(async () =>
      expect((await kube.get(type, metadata)).status.conditions[0]).toMatchObject({ reason }),
    );
  await says(Sites, 'Serving');
  expect([...dns.records]).toEqual([`/records/shop.${namespace}.example.com`]);

  const pods = () => kube.list(Pods, { namespace });
  await eventually(async () => expect(await pods()).toHaveLength(2));
  const old = (await pods()).map((pod) => pod.metadata);
  // Kubernetes keeps creation times to the second.
  const newest = Math.max(...old.map(({ creationTimestamp }) => Date.parse(creationTimestamp)));
  await eventually(() => expect(Date.now()).toBeGreaterThan(newest + 1000));
  await kube.create(Restarts, { metadata, spec: { site: 'shop', pauseSeconds: 1 } });
  await says(Restarts, 'Restarted');
  const { stdout: history } = await cli(`history restart/shop -n ${namespace}`);
  for (const { name } of old) expect(history).toContain(`delete ${name}`);

  // After the restart, since Kubernetes may add a third pod and remove one well after the repair.
  await says(Sites, 'Serving');
  await kube.patch(Deployments, metadata, { spec: { replicas: 3 } });
  await eventually(async () => expect((await kube.get(Deployments, metadata)).spec.replicas).toBe(2));

  dns.refusing = true;
  await kube.delete(Sites, site.metadata);
  const { stdout: described } = await eventually(async () => {
    const result = await cli(`describe site/shop -n ${namespace}`);
    expect(result.stdout).toContain('Cannot finalize: the DNS service answered: refused Bearer ***');
    return result;
  });
  const stored = [await kube.get(Sites, metadata), await kube.list(Events, { namespace })];
  expect(described + running.daemon.output + JSON.stringify(stored)).not.toContain(TOKEN);

  dns.refusing = false;
  await cli(`retry site/shop -n ${namespace}`);
  await eventually(async () => expect(await kube.get(Sites, metadata)).toBeUndefined());
  await eventually(async () => expect(await kube.get(Deployments, metadata)).toBeUndefined());
  expect(dns.records.size).toBe(0);
});
