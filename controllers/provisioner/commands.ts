import type { Command } from 'pawl';
import { commandSettings } from './domain/settings.ts';

export const consolidation: Command<typeof commandSettings> = {
  name: 'consolidation',
  description: 'show which of Karpenter’s nodes could go, and what keeps each of the others',
  examples: [
    'pawl consolidation',
    'pawl consolidation --standalone --context staging',
    'pawl consolidation -o json',
  ],
  formats: ['json', 'yaml', 'wide'],
  flags: { '--standalone': 'evaluate and validate here, with no Temporal and no running Pawl' },
  settings: commandSettings,
  usesTemporal: true,
  run: async (invocation) => (await import('./command-consolidation.ts')).showConsolidation(invocation),
};
