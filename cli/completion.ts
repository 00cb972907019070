/** Shell completion. The scripts only pass the words typed so far to `pawl __complete`. */
import { Argument, type Command } from 'commander';
import { addCommand, type Cli } from './cli.ts';
import { allKinds } from './on-call/resources.ts';
import { onCallSettings } from './on-call/settings.ts';
import { readSettings } from './settings.ts';

const LOOKUP_TIMEOUT_MS = 4_000;

const SCRIPTS = {
  bash: `_pawl() {
  local IFS=$'\\n'
  COMPREPLY=($(pawl __complete -- "\${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null))
}
complete -o default -F _pawl pawl
`,
  zsh: `#compdef pawl
_pawl() {
  local -a found
  found=(\${(f)"$(pawl __complete -- "\${(@)words[2,CURRENT]}" 2>/dev/null)"})
  if (( $#found )); then compadd -a found; else _files; fi
}
compdef _pawl pawl
`,
  fish: `complete -c pawl -f -a '(pawl __complete -- (commandline -opc)[2..-1] (commandline -ct) 2>/dev/null)'
complete -c pawl -l kubeconfig -l config -r -F
`,
};

/** The names of a kind's resources, or without `kind` the namespaces, from Temporal's list of workflows. */
async function lookUp({ controllers, known }: Cli, command: Command, kind?: string): Promise<string[]> {
  const { inNamespace, Session } = await import('./on-call/session.ts');
  const session = new Session(await readSettings(command, onCallSettings, known), controllers);
  const entries = await session.list((await session.parse(kind ? [kind] : [])).kind);
  if (!kind) return entries.flatMap(({ namespace }) => namespace ?? []);
  return inNamespace(entries, await session.namespace()).map(({ name }) => name);
}

async function candidates(cli: Cli, typed: string[], current: string): Promise<string[]> {
  const { program, controllers } = cli;
  const help = program.createHelp();
  const [name, ...rest] = typed;
  if (name === undefined) return help.visibleCommands(program).map((each) => each.name());
  const command = program.commands.find((each) => each.name() === name);
  if (!command) return [];

  const awaiting = command.options.find(
    ({ required, short, long }) => required && [short, long].includes(rest.at(-1) ?? ''),
  );
  const { operands } = command.parseOptions(awaiting ? rest.slice(0, -1) : rest);
  if (awaiting?.long === '--controllers') return controllers.map((controller) => controller.name);
  if (awaiting) return awaiting.short === '-n' ? lookUp(cli, command) : (awaiting.argChoices ?? []);
  if (current.startsWith('-')) return help.visibleOptions(command).flatMap(({ long }) => long ?? []);

  const [argument] = command.registeredArguments;
  if (argument?.name() !== 'resource') return argument?.argChoices ?? [];
  const [kind, ...more] = operands;
  if (kind !== undefined) return more.length > 0 || kind.includes('/') ? [] : lookUp(cli, command, kind);
  const prefix = /^(.+)\//.exec(current)?.[1];
  if (prefix) return (await lookUp(cli, command, prefix)).map((each) => `${prefix}/${each}`);
  return allKinds(controllers).flatMap(({ type }) => [type.kind.toLowerCase(), ...(type.shortNames ?? [])]);
}

export function addCompletion(cli: Cli): void {
  const { program } = cli;
  program.commandsGroup('Other:');
  addCommand(program, 'completion', 'print a completion script for a shell', [
    'source <(pawl completion bash)',
    'source <(pawl completion zsh)',
    'pawl completion fish | source',
  ])
    .addArgument(new Argument('<shell>').choices(Object.keys(SCRIPTS)))
    .action((shell: keyof typeof SCRIPTS) => void process.stdout.write(SCRIPTS[shell]));

  program.command('__complete [words...]', { hidden: true }).action(async (words: string[]) => {
    const current = words.at(-1) ?? '';
    // bash passes the = in --flag=value as a separate word.
    const typed = words.slice(0, -1).filter((word) => word !== '=');
    const giveUp = new Promise<string[]>((resolve) => setTimeout(resolve, LOOKUP_TIMEOUT_MS, []));
    const found = await Promise.race([candidates(cli, typed, current).catch(() => []), giveUp]);
    // The shell inserts a match without quotes, so offer only words that need none.
    const matches = [...new Set(found)].filter((word) => word.startsWith(current) && /^[\w./-]+$/.test(word));
    process.stdout.write(matches.map((word) => `${word}\n`).join(''));
  });
}
