import { Option, type Command } from 'commander';

/** Adds a command whose `--help` ends with examples. */
export function addCommand(
  program: Command,
  usage: string,
  description: string,
  examples: string[],
): Command {
  return program
    .command(usage)
    .description(description)
    .addHelpText('after', `\nExamples:\n${examples.map((example) => `  ${example}`).join('\n')}`);
}

export function outputOption(formats = ['json', 'yaml', 'wide']): Option {
  return new Option('-o, --output <format>', 'the output format').choices(formats);
}
