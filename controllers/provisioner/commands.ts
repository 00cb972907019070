import type { Command } from 'pawl';
import { settings } from './domain/settings.ts';

const { consolidationBarePods, consolidationPreferences, consolidationValidation, consolidationDeadline } =
  settings;
/** When a worker answers, its own settings are used in place of these. */
const standaloneSettings = {
  consolidationBarePods,
  consolidationPreferences,
  consolidationValidation,
  consolidationDeadline,
};

export const consolidation: Command<typeof standaloneSettings> = {
  name: 'consolidation',
  description: 'show which of Karpenter’s nodes could go, and what keeps each of the others',
  examples: [
    'pawl consolidation',
    'pawl consolidation --standalone --context staging',
    'pawl consolidation -o json',
  ],
  formats: ['json', 'yaml', 'wide'],
  flags: { '--standalone': 'evaluate and validate here, with no Temporal and no running Pawl' },
  settings: standaloneSettings,
  usesTemporal: true,
  run: async (invocation) => (await import('./command-consolidation.ts')).showConsolidation(invocation),
};
