import { namesOf } from '../../workers/settings.ts';
import { addCommand, type Cli } from '../cli.ts';
import { onCallSettings } from '../on-call/settings.ts';
import { addSettings, readSettings } from '../settings.ts';
import type { Consent } from './uninstall.ts';

export function addUninstall({ program, defaults, known, settings: all }: Cli): void {
  const uninstallSettings = {
    ...onCallSettings,
    namespace: { ...all.namespace, help: 'only this namespace; by default the whole cluster' },
    controllers: { ...all.controllers, help: 'the controllers to uninstall', default: namesOf(defaults) },
    selector: { ...all.selector, help: 'the selector that Pawl ran with' },
  };
  program.commandsGroup('Other:');
  const command = addCommand(
    program,
    'uninstall',
    'end this cluster’s workflows and remove Pawl’s finalizers, taints and webhooks; a dry run without --yes',
    ['pawl uninstall', `pawl uninstall --controllers ${defaults[0]?.name ?? ''} --cluster-name prod --yes`],
  )
    .option('--yes', 'make the changes')
    .option('--force', 'make the changes even though Temporal has no workflow of this cluster');
  addSettings(command, uninstallSettings).action(async (options: Consent) => {
    const settings = await readSettings(command, uninstallSettings, known);
    await (await import('./uninstall.ts')).uninstall(settings, options);
  });
}
