import ms, { type StringValue } from 'ms';
import * as z from 'zod';

/**
 * One setting. Its name gives its key in the settings file, its flag and its environment variable.
 *
 * @example
 * const settings = {
 *   siteDns: required(httpUrl('the address of the DNS service')), // --site-dns, PAWL_SITE_DNS
 *   siteToken: secret(text('token', 'the token for the DNS service')),
 *   siteResync: duration('how often each record is checked', '10m'),
 * };
 */
export interface Setting<T> {
  /** Shown in `--help`, as in `--listen <host:port>`. */
  placeholder: string;
  /** Shown in `--help`, and when a required setting is missing. */
  help: string;
  /** A flag of one letter, such as `-n`. */
  short?: string;
  /** Reads the text that a person typed. Its error messages complete "<name> ...". */
  schema: z.ZodType<T>;
  /** As a person would type it. */
  default?: string;
  /** Another program's variable for the same thing. It counts when the setting is not given in any other way. */
  alsoFrom?: string;
  /** The setting limits what Pawl acts on, so an empty value, such as an unset shell variable leaves, is refused. */
  limiting?: boolean;
  /** Set by `required`. */
  required?: boolean;
  /** Set by `secret`. */
  secret?: boolean;
}

export type Settings = Record<string, Setting<unknown>>;
/** The values of some settings, as in `Values<typeof settings>`. */
export type Values<S extends Settings> = { [Name in keyof S]: z.output<S[Name]['schema']> };

/** Node's timers overflow at about 25 days. */
const MAX_TIMER_MS = ms('24d');

/** A setting such as `30s` or `1h30m`, read as milliseconds. */
export function duration(help: string, defaultValue: string): Setting<number> {
  const error = 'must be a duration such as 30s or 1h30m, from 100ms to 24d';
  const schema = z
    .string()
    .regex(/^(\d{1,9}(\.\d{1,3})?(ms|s|m|h|d))+$/, { error })
    .transform((given) =>
      given.split(/(?<=[a-z])(?=\d)/).reduce((sum, span) => sum + ms(span as StringValue), 0),
    )
    .refine((value) => value >= 100 && value <= MAX_TIMER_MS, { error });
  return { placeholder: 'duration', help, schema, default: defaultValue };
}

/** A setting that is a whole number from 1 to 999999. */
export function positiveInteger(help: string, defaultValue?: string): Setting<number> {
  const schema = z
    .string()
    .regex(/^[1-9]\d{0,5}$/, { error: 'must be a whole number from 1 to 999999' })
    .transform(Number);
  return { placeholder: 'number', help, schema, default: defaultValue };
}

/** A setting that is true or false. It takes Go's spellings too, for variables that Go programs also read. */
export function onOff(help: string, defaultValue?: string): Setting<boolean> {
  const words = { truthy: ['true', 't', '1'], falsy: ['false', 'f', '0'] };
  const schema = z.stringbool({ ...words, error: 'must be true or false' });
  return { placeholder: 'true|false', help, schema, default: defaultValue, limiting: true };
}

/** A setting that is one of two words. */
export function choice<const T extends string>(help: string, options: [T, T], defaultValue?: T): Setting<T> {
  const known = z.enum(options, { error: `must be ${options.join(' or ')}` });
  // Not a pipe from a string, which would hide the options from the Helm chart. The chart picks permissions by them.
  const schema = z.preprocess((given?: string) => given?.toLowerCase(), known);
  return { placeholder: options.join('|'), help, schema, default: defaultValue, limiting: true };
}

/** An optional setting that is an http:// or https:// URL. */
export function httpUrl(help: string): Setting<string | undefined> {
  const schema = z.url({ protocol: /^https?$/, error: 'must be an http:// or https:// URL' }).optional();
  return { placeholder: 'url', help, schema };
}

/** For `text`: a name such as a namespace has. */
export const dnsLabel = z.string().regex(/^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/, {
  error: 'must be at most 63 lower-case letters, digits and dashes',
});

/** An optional setting of free text, or of text that `schema` accepts. */
export function text(placeholder: string, help: string, schema = z.string()): Setting<string | undefined> {
  return { placeholder, help, schema: schema.optional() };
}

/** The same setting with no default, so its value is `undefined` unless given. */
export function optional<T>(setting: Setting<T>): Setting<T | undefined> {
  return { ...setting, schema: setting.schema.optional(), default: undefined };
}

/** The controller does not start without it. Commands that do not run the controller, such as `pawl get`, do not ask. */
export function required<T>(setting: Setting<T>): Setting<NonNullable<T>> {
  return { ...(optional(setting) as Setting<NonNullable<T>>), required: true };
}

/** Its value is masked in errors, logs, reasons and Events, if it has 6 characters or more. */
export function secret<T>(setting: Setting<T>): Setting<T> {
  return { ...setting, secret: true };
}

/** The values of `settings`, from what is `given` as a person would type it, and otherwise their defaults. */
export function defaultsOf(settings: Settings, given: Record<string, string> = {}): Values<Settings> {
  return Object.fromEntries(
    Object.entries(settings).map(([name, each]) => [name, each.schema.parse(given[name] ?? each.default)]),
  );
}

/** The variables of other programs that `settings` also come from. */
export function otherVariables(settings: Settings): string[] {
  return Object.values(settings).flatMap(({ alsoFrom }) => alsoFrom ?? []);
}
