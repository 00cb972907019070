import { dnsLabel, positiveInteger, text, type Command } from 'pawl';
import { checkSettings } from './domain/settings.ts';

/** These have the same names as a worker's settings, so a worker's settings file works here too. */
const settings = {
  namespace: {
    ...text('name', 'check only Clusters in this namespace', dnsLabel),
    short: '-n',
    limiting: true,
  },
  selector: { ...text('labels', 'check only Clusters that match this label selector'), limiting: true },
  concurrency: positiveInteger('Clusters checked at once', '10'),
  ...checkSettings,
};

export const dryRun: Command<typeof settings> = {
  name: 'dry-run',
  description: 'show what this release would change in TiDB Clusters, and change nothing',
  examples: [
    'pawl dry-run --config settings.yaml',
    'pawl dry-run --selector cloud.pawl.dev/tenant=42 -o json --metrics-file dry-run.prom',
  ],
  formats: ['json', 'yaml'],
  flags: { '--metrics-file <file>': 'also write the results there, as Prometheus metrics' },
  settings,
  run: async (invocation) => (await import('./command-dry-run.ts')).runDryRun(invocation),
};

const backupSettings = {
  namespace: {
    ...text('name', 'the Cluster’s namespace, or else "default"', dnsLabel),
    short: '-n',
    limiting: true,
  },
};

export const backup: Command<typeof backupSettings> = {
  name: 'backup',
  description: 'back a TiDB Cluster up now, wait for the end, and print where the backup is',
  examples: ['pawl backup --cluster shop -n team-a', 'pawl backup --cluster shop --detach'],
  formats: ['json', 'yaml'],
  flags: { '--cluster <name>': 'the Cluster', '--detach': 'only ask for the backup' },
  settings: backupSettings,
  run: async (invocation) => (await import('./command-backup.ts')).runBackup(invocation),
};
