import { MAX_DEPTH, nestsTooDeeply, TOO_DEEP } from 'pawl';
import { parse } from 'smol-toml';

/** TOML as parsed, or what PD's API returns. */
export type Table = Partial<Record<string, unknown>>;

/** Throws a TomlError or a RangeError. Integers and floats stay apart, since TiDB's parser refuses one for the other. */
export function parseToml(text: string): Table {
  const value = parse(text, { integersAsBigInt: true, maxDepth: MAX_DEPTH });
  // Dotted keys nest without the parser counting them.
  if (nestsTooDeeply(value)) throw new RangeError(TOO_DEEP);
  return value;
}

export function isTable(value: unknown): value is Table {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

export function valueAt(table: Table, dottedName: string): unknown {
  return dottedName
    .split('.')
    .reduce<unknown>((found, key) => (isTable(found) ? found[key] : undefined), table);
}

const STRING_OR_COMMENT = /"""(?:\\.|[^\\])*?"{3,5}|'''.*?'{3,5}|"(?:\\.|[^"\\])*"|'[^']*'|#[^\n]*/gs;

function breaksAnInlineTable(outline: string): boolean {
  const open: string[] = [];
  for (const mark of outline.match(/[[\]{}\n]/g) ?? []) {
    if (mark === '[' || mark === '{') open.push(mark);
    else if (mark !== '\n') open.pop();
    else if (open.at(-1) === '{') return true;
  }
  return false;
}

/** A version of TOML whose parsers accept the spelling of this valid text. `beyondToml04` checks its values. */
export function syntaxOf(text: string): '0.4' | '1.0' | '1.1' {
  const quoted = (text.match(STRING_OR_COMMENT) ?? []).filter((each) => !each.startsWith('#'));
  const outline = text.replace(STRING_OR_COMMENT, (each) => (each.startsWith('#') ? '' : 's'));
  const escapes = quoted.flatMap((each) => (each.startsWith('"') ? (each.match(/\\./gs) ?? []) : []));
  const hasNewEscape = escapes.some((each) => each === '\\e' || each === '\\x');
  if (hasNewEscape || /^\uFEFF|,\s*\}/.test(outline) || breaksAnInlineTable(outline)) return '1.1';
  const hasLongString = quoted.some((each) => /^("""|''')/.test(each));
  // A dotted key, or an integer in another base.
  return hasLongString || /\.[\w \t-]*=|\b0[xob]/.test(outline) ? '1.0' : '0.4';
}

const kindOf = (value: unknown): string => (Array.isArray(value) ? 'array' : typeof value);

/** Names a value that a parser of TOML 0.4 cannot read and write back, however it is spelled. */
export function beyondToml04(value: unknown, name = ''): string | undefined {
  const at = (what: string): string => `${what} in ${name || 'its top level'}`;
  if (value instanceof Date) return at('a date or time');
  if (typeof value === 'number' && !Number.isFinite(value)) return at('inf or nan');
  if (typeof value === 'bigint' && BigInt.asIntN(64, value) !== value) return at('an integer over 64 bits');
  if (Array.isArray(value)) {
    if (new Set(value.map(kindOf)).size > 1) return at('an array of mixed types');
    if (value.some(Array.isArray) && value.flat(Infinity).some(isTable))
      return at('a table in an array of arrays');
    return value.map((item) => beyondToml04(item, name)).find(Boolean);
  }
  if (!isTable(value)) return undefined;
  if ('' in value) return at('an empty key');
  return Object.entries(value)
    .map(([key, each]) => beyondToml04(each, name ? `${name}.${key}` : key))
    .find(Boolean);
}
