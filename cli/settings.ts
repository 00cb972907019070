/** Reads settings from flags, then `PAWL_*` variables, then the settings file, then `alsoFrom`, then their defaults. */
import type { Command } from 'commander';
import { readYamlFile } from '../clients/yaml-file.ts';
import { UsageError } from '../domain/errors.ts';
import type { Settings, Values } from '../domain/settings.ts';
import { allSettings } from '../workers/settings.ts';
import { onCallSettings } from './on-call/settings.ts';

/** Finding a repeated key takes quadratic time, which at 1 MiB would be minutes. */
const MAX_FILE_MIB = 1 / 16;

const flagOf = (name: string): string => `--${name.replace(/[A-Z]/g, '-$&').toLowerCase()}`;
const variableOf = (name: string): string => `PAWL_${name.replace(/[A-Z]/g, '_$&').toUpperCase()}`;

export function addSettings(command: Command, settings: Settings): Command {
  command.option('--config <file>', 'a YAML file of settings (env: PAWL_CONFIG)');
  // Read in launch.ts, before there are commands.
  command.option('--load <module>', 'a module of your own controllers; may be repeated (env: PAWL_LOAD)');
  for (const [name, { placeholder, help, short, default: fallback, alsoFrom }] of Object.entries(settings)) {
    const notes = `${fallback ? `default: ${fallback}, ` : ''}env: ${variableOf(name)}${alsoFrom ? ` or ${alsoFrom}` : ''}`;
    command.option(`${short ? `${short}, ` : ''}${flagOf(name)} <${placeholder}>`, `${help} (${notes})`);
  }
  return command;
}

async function readFile(path: string): Promise<Record<string, string | undefined>> {
  // As text, like a flag: otherwise the namespace 007 would become 7.
  const file = await readYamlFile('settings file', path, MAX_FILE_MIB, {
    schema: 'failsafe',
    customTags: ['null'],
  });
  const known = Object.keys({ ...allSettings, ...onCallSettings });
  const asText = (name: string, value: unknown): string | undefined => {
    if (!known.includes(name)) {
      const meant = known.find((each) => each.toLowerCase() === name.replace(/[-_]/g, '').toLowerCase());
      const fix = meant ? `write it as ${meant}` : `the settings are ${known.join(', ')}`;
      throw new UsageError(`${path}: "${name.slice(0, 60)}" is not a setting; ${fix}`);
    }
    const items: unknown[] = value === null ? [] : Array.isArray(value) ? value : [value];
    if (items.some((item) => typeof item === 'object')) {
      throw new UsageError(`${path}: ${name} must be a plain value, written as for ${flagOf(name)}`);
    }
    return value === null ? undefined : items.join(',');
  };
  return Object.fromEntries(Object.entries(file).map(([name, value]) => [name, asText(name, value)]));
}

/** `defaults` replaces the settings' own, for one command. */
export async function readSettings<S extends Settings>(
  command: Command,
  settings: S,
  defaults: Record<string, string> = {},
): Promise<Values<S>> {
  const flags = command.opts<Record<string, string | undefined>>();
  // Deployment templates leave variables empty to mean "not set".
  const variable = (name: string): string | undefined => process.env[variableOf(name)] || undefined;
  const path = flags.config ?? variable('config');
  const file = path ? await readFile(path) : {};
  const values = Object.entries(settings).map(([name, setting]) => {
    const sources = [
      [flagOf(name), flags[name]],
      [variableOf(name), variable(name)],
      [`${path ?? ''}: ${name}`, file[name]],
      [setting.alsoFrom, (setting.alsoFrom && process.env[setting.alsoFrom]) || undefined],
    ];
    const [where = name, text = defaults[name] ?? setting.default] =
      sources.find(([, value]) => value !== undefined) ?? [];
    const { data, error } = setting.schema.safeParse(text);
    if (error) throw new UsageError(`${where} ${error.issues[0]?.message ?? 'is not valid'}`);
    return [name, data];
  });
  return Object.fromEntries(values) as Values<S>;
}
