// The on-call commands, on kinds whose controller they have not loaded, and across clusters.
import { writeFileSync } from 'node:fs';
import { parseAllDocuments } from 'yaml';
import { resourceType } from '../../domain/kubernetes.ts';
import { installCrds } from '../../sandbox/sandbox.ts';
import { eventually } from '../support/eventually.ts';
import { pawlInProcess } from '../support/in-process-cli.ts';
import '../support/lamp.ts';
import { Installation } from '../support/pawl.ts';
import { createNamespace, kube, workspace } from '../support/stack.ts';

const Policies = resourceType('first.example/v1', 'Policy', 'policies');
const Namesakes = resourceType('a.example/v1', 'Policy', 'policies');
const PAWL_LOAD = workspace.path('policy.js');
writeFileSync(
  PAWL_LOAD,
  `import { defineController, defineReconciler, defineResource, PermanentError, z } from 'pawl';
  const kind = (apiVersion) => defineResource({ apiVersion, kind: 'Policy', plural: 'policies', spec: z.object({}) });
  const reconcile = () => Promise.reject(new PermanentError('no such team'));
  const reconcilers = [defineReconciler({ resource: kind('first.example/v1'), reconcile })];
  export default defineController({ name: 'policy', reconcilers, crds: [kind('a.example/v1')] });`,
);

const [here, there] = [1, 2].map(() =>
  Object.assign(new Installation([], { PAWL_LOAD }), { controller: 'policy' }),
);
const crds = parseAllDocuments((await here.cli('crds', { PAWL_LOAD })).stdout).map((each) => each.toJS());
await installCrds(kube, crds);
const namespace = await createNamespace();
const key = { namespace, name: 'mine' };
await kube.create(Namesakes, { metadata: key, spec: {} });
await kube.create(Policies, { metadata: { ...key, labels: here.labels }, spec: {} });
await kube.create(Policies, { metadata: { namespace, name: 'theirs', labels: there.labels }, spec: {} });
await Promise.all([here.start('run'), there.start('run')]);

const cli = (line) => pawlInProcess([...line.split(' '), '-n', namespace], { PAWL_CLUSTER_NAME: here.name });
const json = async (line) => JSON.parse((await cli(`${line} -o json`)).stdout);
const stuck = ({ name: cluster }, name) => ({ cluster, kind: 'Policy', namespace, name, state: 'Stuck' });

test('get lists the kind, in this cluster or in all, and links to the stuck ones', async () => {
  const both = [stuck(here, 'mine'), stuck(there, 'theirs')].sort((a, b) =>
    a.cluster.localeCompare(b.cluster),
  );
  await eventually(async () => expect(await json('get policies --all-clusters')).toMatchObject(both));
  for (const line of ['get --stuck', 'get policy', 'get Policies.first.example mine'])
    expect(await json(line)).toMatchObject([stuck(here, 'mine')]);

  const { stdout, stderr } = await cli('get policy/theirs --all-clusters');
  expect(stdout).toMatch(
    RegExp(`^CLUSTER +NAMESPACE +KIND .*\\n${there.name} +${namespace} +Policy +theirs +Stuck .*\\n$`),
  );
  expect(decodeURIComponent(stderr)).toContain(
    '/workflows?query=PawlState = "Stuck" AND ExecutionStatus = "Running"\n',
  );
});

test('describe, history and retry work on it', async () => {
  expect(await json('describe policy/mine')).toMatchObject({ error: 'no such team' });
  // A workflow shows as Stuck before its pass has ended.
  await eventually(async () =>
    expect(await json('history policies mine')).toContainEqual(expect.objectContaining({ outcome: 'Stuck' })),
  );
  expect(await cli('retry policy/mine --wait')).toMatchObject({
    code: 1,
    stdout: expect.stringContaining('is Stuck: Cannot reconcile: no such team'),
  });
});

test('bare doctor checks the controller that runs, and no other', async () => {
  const checks = (await json('doctor')).filter(({ check }) => / for /.test(check));
  expect(checks.map(({ check }) => check)).toEqual(['Watchers for policy', 'Workers for policy']);
  expect(checks[1].ok).toBe(true);
});

test('suspend annotates the workflow’s own object, and not one of the same kind in another group', async () => {
  expect(await cli('suspend policy/mine')).toMatchObject({ code: 0 });
  expect((await kube.get(Policies, key)).metadata.annotations).toMatchObject({
    'pawl.dev/suspended': 'true',
  });
  expect((await kube.get(Namesakes, key)).metadata.annotations).toBeUndefined();
  expect(await cli('suspend policy/absent')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('does not exist'),
  });
});

test.each(['nothing', 'policy"OR"a'])('the kind %s is unknown', async (kind) =>
  expect(await cli(`get ${kind}`)).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/unknown kind .*: use /),
  }),
);
