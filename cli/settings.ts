/**
 * Reads settings from flags, then `PAWL_*` variables, then the settings file, then `alsoFrom`, then their defaults.
 * A default is often the widest choice, so a misspelt or empty setting is refused instead of getting its default.
 */
import type { Command } from 'commander';
import { closest, distance } from 'fastest-levenshtein';
import { readYamlFile } from '../clients/yaml-file.ts';
import { conceal, UsageError } from '../domain/errors.ts';
import type { Setting, Settings, Values } from '../domain/settings.ts';

/** 64 KiB. The YAML parser's check for repeated keys takes quadratic time, which at 1 MiB would be minutes. */
const MAX_FILE_MIB = 1 / 16;

const flagOf = (name: string): string => `--${name.replace(/[A-Z]/g, '-$&').toLowerCase()}`;
export const variableOf = (name: string): string => `PAWL_${name.replace(/[A-Z]/g, '_$&').toUpperCase()}`;
const isBlank = (text: string | undefined): boolean => text?.trim() === '';
const emptyError = (where: string, more = ''): UsageError =>
  new UsageError(`${where} is empty: give it a value, or remove it${more}`);

export function addSettings(command: Command, settings: Settings): Command {
  command.option('--config <file>', 'a YAML file of settings (env: PAWL_CONFIG)');
  // launch.ts reads this flag, before any command is built.
  command.option('--load <module>', 'a module of your own controllers; may be repeated (env: PAWL_LOAD)');
  for (const [name, setting] of Object.entries(settings)) {
    const { placeholder, help, short, default: fallback, alsoFrom, required, secret } = setting;
    const notes = `${required ? 'required, ' : ''}${secret ? 'secret, so prefer ' : ''}${fallback ? `default: ${fallback}, ` : ''}env: ${variableOf(name)}${alsoFrom ? ` or ${alsoFrom}` : ''}`;
    command.option(`${short ? `${short}, ` : ''}${flagOf(name)} <${placeholder}>`, `${help} (${notes})`);
  }
  // For other flags the last value wins. For --config, that would drop every limit that the first file sets.
  let first: string | undefined;
  command.on('option:config', (path: string) => {
    if ((first ??= path) !== path) throw new UsageError('--config is given twice: merge the two into one');
  });
  return command;
}

/** The name that `typed` is a misspelling of, if any. */
function meantBy(typed: string, names: string[]): string | undefined {
  const letters = (name: string): string => name.replace(/[-_]/g, '').toLowerCase();
  const nearest = closest(letters(typed), names.map(letters));
  const allowed = Math.min(2, Math.floor(nearest.length / 5));
  return distance(letters(typed), nearest) <= allowed
    ? names.find((name) => letters(name) === nearest)
    : undefined;
}

/** Refuses only likely misspellings of a setting, because Kubernetes sets variables such as PAWL_PORT for a Service named pawl. */
function checkVariableNames(known: Settings): void {
  const names = ['config', 'load', ...Object.keys(known)];
  for (const variable of Object.keys(process.env).filter((each) => /^PAWL_/i.test(each))) {
    const typed = variable.slice('PAWL_'.length);
    const meant =
      meantBy(typed, names) ?? meantBy(typed.replace(/^(LABEL|WATCH)_|_(FILE|PATH)$/i, ''), names);
    if (meant && variable !== variableOf(meant))
      throw new UsageError(`${variable} is not a setting; write it as ${variableOf(meant)}`);
  }
}

/** `--selector $UNSET --suspend-signals=false` makes the second flag the value of the first. */
function checkFlagValues(command: Command): void {
  for (const [name, value] of Object.entries(command.opts())) {
    const swallowed = command.options.find(({ long }) => long === String(value).split('=')[0]);
    if (swallowed) throw new UsageError(`${flagOf(name)} needs a value before ${swallowed.long ?? ''}`);
  }
}

function fileValue(where: string, { schema }: Setting<unknown>, value: unknown): string {
  const items: unknown[] = Array.isArray(value) ? value : [value];
  if (items.includes(null)) throw emptyError(where, '. A value that starts with # needs quotes');
  // An empty list means "none" to a setting that is itself a list. To the others it would mean "not set".
  const lost = items.length === 0 ? !Array.isArray(schema.safeParse('').data) : items.includes('');
  if (Array.isArray(value) && lost) throw emptyError(where);
  return items.join(',');
}

async function readFile(path: string, known: Settings): Promise<Record<string, string | undefined>> {
  // Values are read as text, like flags. Otherwise the namespace 007 would become 7.
  const file = await readYamlFile('settings file', path, MAX_FILE_MIB, {
    schema: 'failsafe',
    customTags: ['null'],
    literal: true,
  });
  const asText = (name: string, value: unknown): string => {
    const setting = Object.hasOwn(known, name) ? known[name] : undefined;
    if (!setting) {
      // Show only the start of the key. If a colon is missing, the rest is a value and may be a password.
      const shown = /^[\w.-]{0,60}/.exec(name)?.[0] ?? '';
      const meant = meantBy(shown, Object.keys(known));
      const fix = meant ? `write it as ${meant}` : `the settings are ${Object.keys(known).join(', ')}`;
      throw new UsageError(`${path}: "${shown}${shown === name ? '' : '…'}" is not a setting; ${fix}`);
    }
    if ([value].flat().some((item) => typeof item === 'object' && item !== null))
      throw new UsageError(`${path}: ${name} must be a plain value, written as for ${flagOf(name)}`);
    return fileValue(`${path}: ${name}`, setting, value);
  };
  return Object.fromEntries(Object.entries(file).map(([name, value]) => [name, asText(name, value)]));
}

/** A setting as it was typed, and the flag, variable or file that has it. */
interface Found {
  where: string;
  text?: string;
}

/** The file and the variables may also name any setting in `known`. */
export async function findSettings(
  command: Command,
  settings: Settings,
  known: Settings,
): Promise<Record<string, Found>> {
  checkVariableNames(known);
  checkFlagValues(command);
  const flags = command.opts<Record<string, string | undefined>>();
  const variable = (name: string): string | undefined => process.env[variableOf(name)];
  for (const name of ['config', 'load']) {
    if (isBlank(flags[name] ?? variable(name)))
      throw emptyError(name in flags ? flagOf(name) : variableOf(name));
  }
  const path = flags.config ?? variable('config');
  const file = path ? await readFile(path, known) : {};
  const found = Object.entries(settings).map(([name, setting]): [string, Found] => {
    const sources = [
      [flagOf(name), flags[name]],
      // Deployment templates leave variables empty to mean "not set".
      [variableOf(name), variable(name) || undefined],
      [`${path ?? ''}: ${name}`, file[name]],
      [setting.alsoFrom, (setting.alsoFrom && process.env[setting.alsoFrom]) || undefined],
      [variableOf(name), setting.limiting ? variable(name) : undefined],
    ];
    const [where = name, given] = sources.find(([, value]) => value !== undefined) ?? [];
    if (setting.limiting && isBlank(given)) throw emptyError(where);
    if (setting.secret && given) conceal(given);
    return [name, { where, text: given }];
  });
  return Object.fromEntries(found);
}

export function parseSettings<S extends Settings>(
  settings: S,
  found: Record<string, Found>,
  defaults: Record<string, string> = {},
): Values<S> {
  const values = Object.entries(settings).map(([name, setting]) => {
    const { where = name, text } = found[name] ?? {};
    const { data, error } = setting.schema.safeParse(text ?? defaults[name] ?? setting.default);
    if (error) throw new UsageError(`${where} ${error.issues[0]?.message ?? 'is not valid'}`);
    return [name, data];
  });
  return Object.fromEntries(values) as Values<S>;
}

/** `defaults` overrides defaults for one command. */
export async function readSettings<S extends Settings>(
  command: Command,
  settings: S,
  known: Settings,
  defaults?: Record<string, string>,
): Promise<Values<S>> {
  return parseSettings(settings, await findSettings(command, settings, known), defaults);
}

export function assertRequired(settings: Settings, values: Values<Settings>): void {
  const missing = Object.entries(settings).find(
    ([name, { required }]) => required && (values[name] ?? '') === '',
  );
  if (!missing) return;
  const [name, { help }] = missing;
  throw new UsageError(`${flagOf(name)} or ${variableOf(name)} is required: ${help}`);
}
