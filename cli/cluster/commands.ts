import type { Command } from 'commander';
import { checkSettings } from '../../domain/cluster/settings.ts';
import type { Values } from '../../domain/settings.ts';
import { processSettings } from '../../workers/settings.ts';
import { addCommand, outputOption } from '../help.ts';
import type { Format } from '../on-call/output.ts';
import { addSettings, readSettings } from '../settings.ts';

const { kubeconfig, context, namespace, selector, concurrency } = processSettings;

/** They share names with a worker's, so that the settings file of the release under test serves here too. */
const dryRunSettings = {
  ...{ kubeconfig, context },
  namespace: { ...namespace, short: '-n', help: 'check only Clusters in this namespace' },
  selector: { ...selector, help: 'check only Clusters that match this label selector' },
  concurrency: { ...concurrency, help: 'Clusters checked at once', default: '10' },
  ...checkSettings,
};

export type DryRunOptions = Values<typeof dryRunSettings> & { output?: Format; metricsFile?: string };

export function addClusterCommands(program: Command): void {
  program.commandsGroup('Before a release:');
  const command = addCommand(
    program,
    'dry-run',
    'show what this release would change in TiDB Clusters, and change nothing',
    [
      'pawl dry-run --config settings.yaml',
      'pawl dry-run --selector cloud.pawl.dev/tenant=42 -o json --metrics-file dry-run.prom',
    ],
  )
    .addOption(outputOption(['json', 'yaml']))
    .option('--metrics-file <file>', 'also write the results there, as Prometheus metrics');
  addSettings(command, dryRunSettings).action(async () => {
    const settings = await readSettings(command, dryRunSettings);
    const { output, metricsFile } = command.opts<DryRunOptions>();
    await (await import('./dry-run.ts')).runDryRun({ ...settings, output, metricsFile });
  });
}
