import type { Command } from 'commander';
import { settings } from '../../domain/provisioner/settings.ts';
import { connectionSettings } from '../../workers/settings.ts';
import { addCommand, outputOption } from '../help.ts';
import { addSettings, readSettings } from '../settings.ts';
import type { ConsolidationOptions } from './consolidation.ts';

const { consolidationBarePods, consolidationPreferences, consolidationValidation, consolidationDeadline } =
  settings;
/** With a worker to ask, its settings count instead. */
const standaloneSettings = {
  consolidationBarePods,
  consolidationPreferences,
  consolidationValidation,
  consolidationDeadline,
};

export function addConsolidationCommand(program: Command): void {
  const command = addCommand(
    program,
    'consolidation',
    'show which of Karpenter’s nodes could go, and what keeps each of the others',
    ['pawl consolidation', 'pawl consolidation --standalone --context staging', 'pawl consolidation -o json'],
  )
    .addOption(outputOption())
    .option('--standalone', 'evaluate and validate here, with no Temporal and no running Pawl');
  addSettings(command, { ...connectionSettings, ...standaloneSettings }).action(async () => {
    const given = await readSettings(command, { ...connectionSettings, ...standaloneSettings });
    const { consolidation } = await import('./consolidation.ts');
    await consolidation({ ...command.opts<ConsolidationOptions>(), ...given });
  });
}
