import { execFile } from 'node:child_process';
import { resolve } from 'node:path';
import { promisify } from 'node:util';
import { parseAllDocuments } from 'yaml';
import type { Kube } from '../clients/kubernetes/client.ts';
import { loadKubeconfig } from '../clients/kubernetes/config.ts';
import type { Crd } from '../domain/crd.ts';
import { UsageError } from '../domain/errors.ts';
import { Crds } from '../domain/kubernetes.ts';
import { startSandbox, temporalEnv } from '../sandbox/sandbox.ts';
import { startTemporal, type TemporalServer } from '../sandbox/temporal.ts';
import { inWorkspace } from '../sandbox/workspace.ts';
import { everyRole, runProcess } from '../workers/process.ts';
import { namesOf, type ProcessSettings } from '../workers/settings.ts';
import { remark, shellLine } from './on-call/output.ts';
import { runAndReload } from './reload.ts';

/** How to reach a running sandbox from another terminal. */
export function connectionHints(
  { uiUrl, address }: TemporalServer,
  kubeconfig: string,
  { context, clusterName }: Partial<ProcessSettings> = {},
  modules: string[] = [],
): string {
  // Commands need the context and the cluster name too, or they would look at a different cluster and refuse.
  const variables = Object.entries({
    KUBECONFIG: kubeconfig,
    TEMPORAL_ADDRESS: address,
    PAWL_CONTEXT: context,
    PAWL_CLUSTER_NAME: clusterName,
    PAWL_LOAD: modules.map((path) => resolve(path)).join(','),
  }).flatMap(([name, value]) => (value ? [`${name}=${shellLine([value])}`] : []));
  return [
    `Temporal UI  ${uiUrl}`,
    `Kubeconfig   ${kubeconfig}`,
    '',
    'For kubectl, temporal and pawl in another terminal:',
    `  export ${variables.join(' ')}`,
    '',
  ].join('\n');
}

function adopt(env: NodeJS.ProcessEnv): void {
  for (const [name, value] of Object.entries(env)) {
    if (value === undefined) Reflect.deleteProperty(process.env, name);
    else process.env[name] = value;
  }
}

/** Runs Pawl in a process of its own, which an edit replaces. A sandbox also gets each edit's CRDs. */
function runEdited(
  settings: ProcessSettings,
  modules: string[],
  kube: Kube | undefined,
  signal: AbortSignal,
): Promise<void> {
  const [entry = '', ...args] = process.argv.slice(1);
  const { host = '', port } = settings.listen;
  const listen = `--listen=${host.includes(':') ? `[${host}]` : host}:${port}`;
  const names = `--controllers=${namesOf(settings.controllers)}`;

  async function prepare(): Promise<void> {
    if (!kube) return;
    const crds = [entry, 'crds', names, ...modules.map((path) => `--load=${path}`)];
    const { stdout } = await promisify(execFile)(process.execPath, crds, { maxBuffer: 2 ** 26 }).catch(
      (error: unknown) => {
        throw new Error((error as { stderr: string }).stderr.replace(/^pawl: /, ''));
      },
    );
    for (const document of parseAllDocuments(stdout)) await kube.apply(Crds, document.toJS() as Crd);
  }

  const command = [process.execPath, entry, ...args.with(args.indexOf('dev'), 'run'), listen, names];
  return runAndReload({ modules, command, prepare, signal });
}

/** `readSettings` is called again once the sandbox has set its variables. */
export async function runDev(
  readSettings: () => Promise<ProcessSettings>,
  modules: string[],
  signal: AbortSignal,
): Promise<void> {
  const given = await readSettings();
  const { kubeconfig, context, controllers } = given;
  if (context && !kubeconfig)
    throw new UsageError('--context needs --kubeconfig; without it, "pawl dev" starts a sandbox');
  // A bad kubeconfig should fail before anything is installed or started.
  if (kubeconfig) await loadKubeconfig(given);

  await inWorkspace(signal, async (workspace) => {
    const sandbox = kubeconfig ? undefined : await startSandbox(workspace, controllers);
    const temporal = sandbox?.temporal ?? (await startTemporal(workspace));
    adopt(sandbox?.env ?? temporalEnv(temporal.address));
    adopt((await sandbox?.registerWebhooks(given)) ?? {});
    const settings = await readSettings();
    if (!settings.admissionSecret && controllers.some(({ webhooks }) => webhooks.length > 0))
      remark(
        'No webhook is served: your cluster may not reach this machine. A sandbox or the chart serves them.',
      );
    process.stdout.write(
      `${connectionHints(temporal, sandbox?.kubeconfig ?? kubeconfig ?? '', settings, modules)}\n`,
    );

    const daemons = sandbox?.daemons ?? [temporal.daemon];
    await Promise.race([
      modules.length > 0
        ? runEdited(settings, modules, sandbox?.kube, workspace.signal)
        : runProcess(everyRole(settings), settings, signal),
      ...daemons.map((each) => each.crashed()),
    ]);
  });
}
