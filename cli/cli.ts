import type { Command } from 'commander';
import type { Settings } from '../domain/settings.ts';
import type { Controller } from '../starters/controller.ts';
import type { AllSettings } from '../workers/settings.ts';

export interface Loaded {
  controllers: Controller[];
  /** Those that run unless `--controllers` is given. Help takes its examples from the first. */
  defaults: Controller[];
  /** The modules that `--load` named. */
  modules: string[];
}

/** What each group of commands is built from. */
export interface Cli extends Loaded {
  program: Command;
  /** The settings of `pawl run`. */
  settings: AllSettings;
  /** The settings of every command, since one settings file serves them all. */
  known: Settings;
}
