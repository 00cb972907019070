/** The commands that run Pawl. Each imports its code when it runs, so that `pawl` starts quickly. */
import type { Command } from 'commander';
import { otherVariables } from '../domain/settings.ts';
import type { Role } from '../workers/process.ts';
import { namesOf, type ProcessSettings } from '../workers/settings.ts';
import { addCommand, type Cli } from './cli.ts';
import { onInterrupt } from './interrupt.ts';
import { addSettings, assertRequired, readSettings } from './settings.ts';

const ROLES: [name: Role | 'run', description: string][] = [
  ['run', 'run the watcher and the worker in one process'],
  ['worker', 'run only the worker, which carries out workflows and their steps'],
  ['watcher', 'run only the watcher, which turns watch events into signals'],
  ['webhook', 'run only the controllers’ admission webhooks, which do not need Temporal'],
];

export function addRunCommands(cli: Cli): void {
  const { program, defaults, known, settings: allSettings } = cli;
  async function readToRun(command: Command, fallbacks?: Record<string, string>): Promise<ProcessSettings> {
    const values = await readSettings(command, allSettings, known, fallbacks);
    for (const { settings } of values.controllers) assertRequired(settings, values);
    return values;
  }

  program.commandsGroup('Try it:');
  const scenes = cli.controllers.flatMap(({ name, demo }) => (demo ? name : []));
  addCommand(program, 'demo', 'start a sandbox and show the controllers at work', [
    'pawl demo',
    `pawl demo ${scenes[0] ?? 'NAME'}`,
  ])
    .argument('[scene...]', `the scenes to play, if not all: ${scenes.join(', ')}`)
    .action(async (chosen: string[]) => {
      const signal = onInterrupt();
      await (await import('./demo.ts')).runDemo(cli, chosen, signal);
    });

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
    const fallbacks: Record<string, string> = { listen: '127.0.0.1:0' };
    const read = (): Promise<ProcessSettings> => readToRun(dev, fallbacks);
    if (!(await read()).kubeconfig) {
      // A setting's `alsoFrom` variable belongs to another program and points at a real system. A sandbox ignores it.
      for (const name of otherVariables(allSettings)) Reflect.deleteProperty(process.env, name);
      // Nothing else drives a sandbox's resources, so opt-in controllers run too.
      fallbacks.controllers = namesOf(defaults);
    }
    await (await import('./dev.ts')).runDev(read, cli.modules, signal);
  });

  program.commandsGroup('Run it:');
  const guard = defaults.find(({ webhooks }) => webhooks.length > 0)?.name ?? 'NAME';
  for (const [name, description] of ROLES) {
    const examples =
      name === 'webhook'
        ? [
            `pawl webhook --controllers ${guard} --admission-listen :9443 --admission-secret pawl/pawl-webhook`,
          ]
        : [
            `TEMPORAL_ADDRESS=temporal:7233 pawl ${name} --cluster-name prod --listen 0.0.0.0:8080`,
            `pawl ${name} --controllers ${defaults[0]?.name ?? ''} --namespace db --selector managed-by=pawl`,
          ];
    const command = addCommand(program, name, description, examples);
    addSettings(command, allSettings).action(async () => {
      const signal = onInterrupt();
      const settings = await readToRun(command);
      const { everyRole, runProcess } = await import('../workers/process.ts');
      await runProcess(name === 'run' ? everyRole(settings) : [name], settings, signal);
    });
  }
}
