// The controller in test/fixtures/lamp.js, in a folder where `pawl` is a link.
import { cpSync, mkdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { ConfigMaps, Namespaces } from '../../domain/kubernetes.ts';
import { packageRoot } from '../../clients/package-root.ts';
import { Installation } from './pawl.ts';
import { kube as sharedKube, unique, workspace } from './stack.ts';
import { Workflow } from './workflow.ts';

cpSync(join(packageRoot, 'test/fixtures'), workspace.directory, { recursive: true });
mkdirSync(workspace.path('node_modules'));
symlinkSync(packageRoot, workspace.path('node_modules/pawl'));
await workspace.write('package.json', '{ "type": "module" }');

/** An installation that is not started yet. A Suspension goes by name alone, so no two tests' lamps may share one. */
export async function lampSite(env = {}, kube = sharedKube) {
  const namespace = unique('t');
  await kube.create(Namespaces, { metadata: { name: namespace } });
  const flags = [`--lamp-namespace=${namespace}`, '--sweep-interval=1s'];
  const installation = new Installation(flags, { ...env, PAWL_LOAD: workspace.path('lamp.js') });
  installation.controller = 'lamp';

  async function createLamp(name, data = { colour: 'red' }) {
    const metadata = { namespace, name, labels: { lamp: namespace } };
    const created = await kube.create(ConfigMaps, { metadata, data });
    return {
      workflow: new Workflow(installation.temporal, `${installation.name}/lamp/${name}`),
      light: async () => (await kube.get(ConfigMaps, metadata)).metadata.annotations?.light,
      edit: (data) => kube.patch(ConfigMaps, metadata, { data }),
      remove: () => kube.delete(ConfigMaps, created.metadata),
    };
  }
  const cli = (line, extra = {}) => installation.cli(line, { ...installation.env, ...extra });
  return { installation, createLamp, cli };
}
