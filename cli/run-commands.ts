/** The commands that run Pawl. Each imports its code when it runs, so that `pawl` starts quickly. */
import type { Command } from 'commander';
import { otherVariables } from '../domain/settings.ts';
import type { Role } from '../workers/process.ts';
import type { ProcessSettings } from '../workers/settings.ts';
import { addCommand, type Cli } from './cli.ts';
import { onInterrupt } from './interrupt.ts';
import { addSettings, assertRequired, readSettings } from './settings.ts';

const ROLES: [name: string, roles: Role[], description: string][] = [
  ['run', ['watcher', 'worker'], 'run the watcher and the worker in one process'],
  ['worker', ['worker'], 'run only the worker, which carries out workflows and their steps'],
  ['watcher', ['watcher'], 'run only the watcher, which turns watch events into signals'],
];

export function addRunCommands(cli: Cli): void {
  const { program, defaults, known, settings: allSettings } = cli;
  async function readToRun(command: Command, fallbacks?: Record<string, string>): Promise<ProcessSettings> {
    const values = await readSettings(command, allSettings, known, fallbacks);
    for (const { settings } of values.controllers) assertRequired(settings, values);
    return values;
  }

  program.commandsGroup('Try it:');
  addCommand(program, 'demo', 'start a sandbox and show the controllers at work', ['pawl demo']).action(
    async () => {
      const signal = onInterrupt();
      await (await import('./demo.ts')).runDemo(cli, signal);
    },
  );

  addCommand(program, 'init <folder>', 'write a project for a controller of your own', [
    'pawl init my-controller',
  ]).action(async (folder: string) => (await import('./init.ts')).init(folder, cli.controllers));

  const dev = addCommand(
    program,
    'dev',
    'run Pawl in a sandbox, or on your own cluster with an embedded Temporal',
    [
      'pawl dev',
      'pawl dev --load dist/controller.js',
      'pawl dev --kubeconfig ~/.kube/config --context staging --namespace db',
    ],
  );
  addSettings(dev, allSettings).action(async () => {
    const signal = onInterrupt();
    const read = (): Promise<ProcessSettings> => readToRun(dev, { listen: '127.0.0.1:0' });
    // A setting's `alsoFrom` variable belongs to another program and points at a real system. A sandbox ignores it.
    if (!(await read()).kubeconfig)
      for (const name of otherVariables(allSettings)) Reflect.deleteProperty(process.env, name);
    const settings = await read();
    await (await import('./dev.ts')).runDev(settings, cli.modules, signal);
  });

  program.commandsGroup('Run it:');
  for (const [name, roles, description] of ROLES) {
    const command = addCommand(program, name, description, [
      `TEMPORAL_ADDRESS=temporal:7233 pawl ${name} --cluster-name prod --listen 0.0.0.0:8080`,
      `pawl ${name} --controllers ${defaults[0]?.name ?? ''} --namespace db --selector managed-by=pawl`,
    ]);
    addSettings(command, allSettings).action(async () => {
      const signal = onInterrupt();
      const settings = await readToRun(command);
      await (await import('../workers/process.ts')).runProcess(roles, settings, signal);
    });
  }
}
