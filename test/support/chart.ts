import { join } from 'node:path';
import { parseAllDocuments } from 'yaml';
import { ClusterRoleBindings, ClusterRoles } from '../../domain/kubernetes.ts';
import { packageRoot } from '../../clients/package-root.ts';
import { findProgram } from '../../sandbox/programs.ts';
import { exec } from './pawl.ts';
import { apiProxy } from './proxies.ts';
import { kube, sandbox, unique, workspace } from './stack.ts';

export const CHART = join(packageRoot, 'deploy/chart');
const program = await findProgram('helm');

export async function helm(args: string[], values = {}, env = {}) {
  const file = await workspace.write(unique('values'), JSON.stringify(values));
  const given = Object.keys(values).length > 0 ? [`--values=${file}`] : [];
  const home = workspace.path('helm');
  return exec(program, [...args, ...given], {
    HOME: home,
    XDG_CACHE_HOME: home,
    XDG_CONFIG_HOME: home,
    ...env,
  });
}

export async function render(values, release = 'pawl', namespace = 'default') {
  const { code, stdout, stderr } = await helm(
    ['template', release, CHART, `--namespace=${namespace}`],
    values,
  );
  if (code !== 0) throw new Error(stderr);
  return parseAllDocuments(stdout).flatMap((document) => document.toJS() ?? []);
}

/**
 * A proxy through which each of Pawl's roles acts as the service account that the chart gives it, with this
 * controller enabled under `settings`.
 */
export async function chartProxy(
  controller: string,
  settings = {},
  { admin, kube: client } = { ...sandbox, kube },
) {
  const release = unique('pawl');
  const objects = await render(
    { controllers: { [controller]: { enabled: true, installCrds: false, settings } } },
    release,
  );
  for (const type of [ClusterRoles, ClusterRoleBindings])
    for (const object of objects.filter(({ kind }) => kind === type.kind)) await client.create(type, object);

  const accounts = Object.fromEntries(
    objects
      .filter(({ kind }) => kind === 'Deployment')
      .map(({ spec: { template } }) => [
        `pawl/${template.spec.containers[0].args[0]}`,
        template.spec.serviceAccountName,
      ]),
  );
  return apiProxy(admin, (agent) => `system:serviceaccount:default:${accounts[agent] ?? 'nobody'}`);
}
