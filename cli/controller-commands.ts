/** Adds the commands that controllers declare. */
import { UsageError } from '../domain/errors.ts';
import type { Invocation } from '../starters/command.ts';
import { connectionSettings } from '../workers/settings.ts';
import { addCommand, outputOption, type Cli } from './cli.ts';
import type { Session } from './on-call/session.ts';
import type { OnCallSettings } from './on-call/settings.ts';
import { addSettings, assertRequired, readSettings } from './settings.ts';

async function askWorkflow(session: Session, args: string[]): ReturnType<Invocation<unknown>['workflow']> {
  const { assertSameCluster } = await import('./on-call/cluster-check.ts');
  const { entry, description } = await session.describe(await session.resource(args));
  assertSameCluster(await session.clusterUid(), [entry]);
  const status = description.status.name === 'RUNNING' ? await session.query(entry) : undefined;
  return { scope: entry.scope, status: typeof status === 'object' ? status : undefined };
}

export function addControllerCommands({ program, controllers, known }: Cli): void {
  program.commandsGroup('For one controller:');
  for (const declared of controllers.flatMap(({ commands }) => commands)) {
    const { name, description, examples, formats, flags = {}, usesTemporal } = declared;
    if (program.commands.some((each) => each.name() === name))
      throw new UsageError(`two commands are named ${name}: rename the controller’s`);
    const command = addCommand(program, name, description, examples);
    if (formats.length > 0) command.addOption(outputOption(formats));
    for (const [flag, help] of Object.entries(flags)) command.option(flag, help);
    const { kubeconfig, context } = connectionSettings;
    const wanted = { kubeconfig, context, ...(usesTemporal && connectionSettings), ...declared.settings };

    addSettings(command, wanted).action(async (options: Invocation<unknown>['flags']) => {
      const settings = await readSettings(command, wanted, known);
      assertRequired(declared.settings, settings);
      const connection = settings as OnCallSettings;
      await declared.run({
        settings,
        flags: options,
        output: options.output as Invocation<unknown>['output'],
        async kube() {
          const { loadKubeconfig } = await import('../clients/kubernetes/config.ts');
          const { connect } = await import('../clients/kubernetes/client.ts');
          return connect(await loadKubeconfig(connection), { userAgent: 'pawl-cli' });
        },
        async workflow({ kind }, resource) {
          const { Session } = await import('./on-call/session.ts');
          return askWorkflow(new Session(connection, controllers), resource ? [kind, resource] : [kind]);
        },
      });
    });
  }
}
