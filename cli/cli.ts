/** What each group of commands is built from. */
import { Option, type Command } from 'commander';
import type { Settings } from '../domain/settings.ts';
import type { Controller } from '../starters/controller.ts';
import type { AllSettings } from '../workers/settings.ts';

export interface Loaded {
  controllers: Controller[];
  /** The controllers that run unless `--controllers` is given. Help takes its examples from the first. */
  defaults: Controller[];
  /** The modules that `--load` named. */
  modules: string[];
}

export interface Cli extends Loaded {
  program: Command;
  /** The settings of `pawl run`. */
  settings: AllSettings;
  /** The settings of every command, since one settings file serves them all. */
  known: Settings;
}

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
