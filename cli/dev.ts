import { loadKubeconfig } from '../clients/kubernetes/config.ts';
import { UsageError } from '../domain/errors.ts';
import { startSandbox, temporalEnv } from '../sandbox/sandbox.ts';
import { startTemporal, type TemporalServer } from '../sandbox/temporal.ts';
import { inWorkspace } from '../sandbox/workspace.ts';
import { runProcess } from '../workers/process.ts';
import type { ProcessSettings } from '../workers/settings.ts';
import { shellLine } from './on-call/output.ts';

/** How to reach a running sandbox from another terminal. */
export function connectionHints(
  { uiUrl, address }: TemporalServer,
  kubeconfig: string,
  { context, clusterName }: Partial<ProcessSettings> = {},
): string {
  // Commands need the context and the cluster name too, or they would look at a different cluster and refuse.
  const variables = Object.entries({
    KUBECONFIG: kubeconfig,
    TEMPORAL_ADDRESS: address,
    PAWL_CONTEXT: context,
    PAWL_CLUSTER_NAME: clusterName,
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

export async function runDev(settings: ProcessSettings, signal: AbortSignal): Promise<void> {
  const { kubeconfig, context, controllers } = settings;
  if (context && !kubeconfig)
    throw new UsageError('--context needs --kubeconfig; without it, "pawl dev" starts a sandbox');
  // A bad kubeconfig should fail before anything is installed or started.
  if (kubeconfig) await loadKubeconfig(settings);

  await inWorkspace(signal, async (workspace) => {
    const sandbox = kubeconfig ? undefined : await startSandbox(workspace, controllers);
    const temporal = sandbox?.temporal ?? (await startTemporal(workspace));
    adopt(sandbox?.env ?? temporalEnv(temporal.address));
    process.stdout.write(`${connectionHints(temporal, sandbox?.kubeconfig ?? kubeconfig ?? '', settings)}\n`);

    const daemons = sandbox?.daemons ?? [temporal.daemon];
    await Promise.race([
      runProcess(['watcher', 'worker'], settings, signal),
      ...daemons.map((each) => each.crashed()),
    ]);
  });
}
