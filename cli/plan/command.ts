import { Option } from 'commander';
import { namesOf } from '../../workers/settings.ts';
import { addCommand, outputOption, type Cli } from '../cli.ts';
import { allKinds, exampleOf } from '../on-call/resources.ts';
import { onCallSettings } from '../on-call/settings.ts';
import { addSettings, readSettings } from '../settings.ts';
import type { PlanCall } from './plan.ts';

export function addPlan({ program, controllers, defaults, known, settings: all }: Cli): void {
  const command = addCommand(
    program,
    'plan [resource...]',
    'show what Pawl would change; needs only read access, and no Temporal',
    ['pawl plan -A --context prod', `pawl plan ${exampleOf(allKinds(defaults)[0])} -n db -o json`],
  )
    .usage('[KIND[/NAME]] [options]')
    .addOption(outputOption())
    .addOption(new Option('-A, --all-namespaces', 'in every namespace'))
    .option('--if-resumed', 'plan suspended and frozen resources as if they were not');
  const ofControllers = Object.fromEntries(controllers.flatMap(({ settings }) => Object.entries(settings)));
  const { kubeconfig, context, selector } = all;
  const { namespace } = onCallSettings;
  // A plan is for deciding what to switch on, so it includes the controllers that are opt-in.
  const chosen = { ...all.controllers, help: 'the controllers to plan', default: namesOf(defaults) };
  const shown = { namespace, selector, kubeconfig, context, controllers: chosen, ...ofControllers };
  addSettings(command, shown).action(async (args: string[], flags: PlanCall) => {
    const settings = await readSettings(command, { ...all, ...shown }, known);
    await (await import('./plan.ts')).plan({ ...flags, args, settings, loaded: controllers });
  });
}
