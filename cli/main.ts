import { createRequire } from 'node:module';
import { Command, CommanderError } from 'commander';
import { messageOf } from '../domain/errors.ts';
import { oneLine } from '../domain/text.ts';
import { settingsFor } from '../workers/settings.ts';
import type { Loaded } from './cli.ts';
import { addCompletion } from './completion.ts';
import { addControllerCommands } from './controller-commands.ts';
import { addManifestCommands } from './manifests/command.ts';
import { addOnCallCommands } from './on-call/commands.ts';
import { onCallSettings } from './on-call/settings.ts';
import { addPlan } from './plan/command.ts';
import { addRunCommands } from './run-commands.ts';
import { addUninstall } from './uninstall/command.ts';

const pkg = createRequire(import.meta.url)('pawl/package.json') as { version: string; description: string };

export async function main(loaded: Loaded): Promise<void> {
  process.stdout.on('error', (error: NodeJS.ErrnoException) => {
    // When a reader such as `head` closes the pipe, exit quietly with SIGPIPE's code.
    if (error.code === 'EPIPE') process.exit(141);
    process.stderr.write(`pawl: cannot write the output: ${messageOf(error)}\n`);
    process.exit(1);
  });
  const program = new Command('pawl')
    .description(`${pkg.description}.`)
    .version(pkg.version)
    .exitOverride()
    .configureHelp({ subcommandTerm: (command) => command.name() })
    .configureOutput({
      outputError: (text, write) => write(`pawl: ${oneLine(text.replace(/^error: /, ''))}\n`),
    });
  const settings = settingsFor(loaded.controllers, loaded.defaults);
  const ofCommands = loaded.controllers
    .flatMap(({ commands }) => commands)
    .flatMap((each) => Object.entries(each.settings));
  const known = { ...Object.fromEntries(ofCommands), ...onCallSettings, ...settings };
  const cli = { ...loaded, program, settings, known };
  for (const add of [
    addRunCommands,
    addManifestCommands,
    addOnCallCommands,
    addPlan,
    addUninstall,
    addCompletion,
    addControllerCommands,
  ])
    add(cli);
  program.commandsGroup('Other:');
  program.helpCommand(true);

  await program.parseAsync().catch((error: unknown) => {
    // Commander has already printed its own errors.
    if (!(error instanceof CommanderError)) throw error;
    process.exitCode = error.exitCode === 0 ? 0 : 2;
  });
}
