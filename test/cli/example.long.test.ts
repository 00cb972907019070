// A night on call with examples/preview, which has no code for any of these commands.
import { readFileSync } from 'node:fs';
import { transform } from 'esbuild';
import { parseAllDocuments } from 'yaml';
import { Namespaces, resourceType } from '../../domain/kubernetes.ts';
import { receiveNotifications } from '../../sandbox/notifications.ts';
import { installCrds } from '../../sandbox/sandbox.ts';
import { eventually } from '../support/eventually.ts';
import { pawlInProcess } from '../support/in-process-cli.ts';
import '../support/lamp.ts';
import { Installation } from '../support/pawl.ts';
import { createNamespace, kube, temporal, unique, workspace } from '../support/stack.ts';
import { Workflow } from '../support/workflow.ts';

const Previews = resourceType('example.com/v1', 'Preview', 'previews', 'Cluster');
const { code } = await transform(readFileSync('examples/preview/controller.ts', 'utf8'), { loader: 'ts' });
const PAWL_LOAD = await workspace.write('preview.js', code);
const installation = Object.assign(new Installation([], { PAWL_LOAD }), { controller: 'preview' });

const cli = async (line) => {
  const result = await pawlInProcess(line.split(' '), { PAWL_CLUSTER_NAME: installation.name });
  expect(result).toMatchObject({ code: 0 });
  return result.stdout;
};
const json = async (line) => JSON.parse(await cli(`${line} -o json`));

test('plan, freeze, be told, retry, approve, and read the changes', async () => {
  const crds = parseAllDocuments((await installation.cli('crds', { PAWL_LOAD })).stdout);
  await installCrds(
    kube,
    crds.map((each) => each.toJS()),
  );
  const name = unique('shop');
  const [it, workflow] = [`preview/${name}`, new Workflow(temporal, `${installation.name}/preview/${name}`)];
  const plan = async () =>
    JSON.parse((await installation.cli(`plan ${it} -o json`, { PAWL_LOAD })).stdout)[0];
  const reasonColumn = async () => (await workflow.handle.describe()).searchAttributes.PawlReason;
  const { metadata } = await kube.create(Previews, {
    metadata: { name, labels: installation.labels },
    spec: { askFirst: true },
  });
  expect(await plan()).toMatchObject({
    state: 'Settled',
    writes: [{ verb: 'create', object: `Namespace ${name}` }],
  });

  const { url, received } = await receiveNotifications(workspace.signal);
  const told = (type) =>
    eventually(() =>
      expect(received.at(-1)).toMatchObject({ type: `dev.pawl.resource.${type}`, data: { name } }),
    );
  const frozen = `-l installation=${installation.name}`;
  await Promise.all([createNamespace(name), cli(`freeze ${frozen} --reason review`)]);
  await installation.start('run', [`--notify-url=${url}`, '--sweep-interval=500ms']);
  await workflow.reaches('Suspended', /^Frozen by .*: review$/);
  await cli(`unfreeze ${frozen}`);

  await told('stuck');
  expect(await json('get --all-clusters --stuck')).toContainEqual(
    expect.objectContaining({ cluster: installation.name, name }),
  );
  expect(await reasonColumn()).toEqual([expect.stringContaining('exists already')]);
  await kube.patch(Namespaces, { name }, { metadata: { labels: { 'pawl.dev/owner': metadata.uid } } });
  expect(await cli(`retry ${it} --until-settled`)).toContain('is Settled: The namespace lasts until');
  await told('recovered');
  expect(await reasonColumn()).toEqual(['']);
  expect((await plan()).writes).toEqual([]);

  await kube.patch(Previews, { name }, { spec: { seconds: 1 } });
  await told('awaiting-approval');
  expect(await reasonColumn()).toEqual(['Awaits approval to delete its namespace']);
  expect(await cli(`approve ${it} --until-settled`)).toContain('is Settled: Its time is up');
  await eventually(async () =>
    expect(await json(`changes ${it}`)).toMatchObject([
      { verb: 'apply', object: `Namespace ${name}` },
      { verb: 'delete', object: `Namespace ${name}` },
    ]),
  );
});
