/** How the on-call commands print. */
import { stripVTControlCharacters } from 'node:util';
import { createLogUpdate } from 'log-update';
import { stringify } from 'yaml';
import { spanText, toSecond } from '../../domain/text.ts';
import { colors } from '../../clients/colors.ts';

export type Format = 'json' | 'yaml' | 'wide' | undefined;

const PAINT: Record<string, (text: string) => string> = {
  Settled: colors.green,
  Done: colors.green,
  Progressing: colors.cyan,
  Running: colors.cyan,
  Waiting: colors.yellow,
  Stuck: colors.red,
  Failed: colors.red,
  Suspended: colors.magenta,
};

/** A state such as Stuck in its colour, if the output is a terminal. */
export function paint(state: string): string {
  return PAINT[state]?.(state) ?? state;
}

export function print(...lines: string[]): void {
  process.stdout.write(lines.map((line) => `${line}\n`).join(''));
}

/** Writes to stderr, so that the line is not piped along with the result. */
export function remark(line: string): void {
  process.stderr.write(`${line}\n`);
}

/** Runs `work`, which can show a line that is replaced by the next and removed at the end. Only a terminal gets it. */
export async function showingProgress<T>(work: (show: (line: string) => void) => Promise<T>): Promise<T> {
  const line = process.stderr.isTTY ? createLogUpdate(process.stderr) : undefined;
  try {
    return await work((text) => (text ? line?.(text) : line?.clear()));
  } finally {
    line?.clear();
    line?.done();
  }
}

/** JSON leaves some characters as they are that a terminal would act on. */
function escaped(json: string): string {
  return json.replace(
    /[\x7f-\x9f\p{Bidi_Control}]/gu,
    (each) => `\\u${each.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}

/** Prints `value` as JSON or YAML if that was asked for, and otherwise the lines of `text`. */
export function printAs(format: Format, value: unknown, text: () => string[]): void {
  if (format === 'json') print(escaped(JSON.stringify(value, null, 2)));
  else if (format === 'yaml') process.stdout.write(stringify(value, { aliasDuplicateObjects: false }));
  else print(...text());
}

const widthOf = (text: string): number => stripVTControlCharacters(text).length;

/** Aligns columns. With `fit`, on a terminal, the last column is cut to keep each row on one line. */
export function table(rows: string[][], fit = false): string[] {
  const widths = (rows[0] ?? []).map((_, column) =>
    rows.reduce((max, row) => Math.max(max, widthOf(row[column] ?? '')), 0),
  );
  return rows.map((row) => {
    const lead = row
      .slice(0, -1)
      .map((cell, column) => cell + ' '.repeat((widths[column] ?? 0) - widthOf(cell) + 3))
      .join('');
    const last = row.at(-1) ?? '';
    const room =
      fit && process.stdout.isTTY ? Math.max(20, process.stdout.columns - widthOf(lead)) : Infinity;
    return (lead + (last.length > room ? `${last.slice(0, room - 1)}…` : last)).trimEnd();
  });
}

/** "45ms", "1.2s", "3m20s". */
export function duration(millis: number): string {
  if (millis < 1000) return `${Math.max(0, millis)}ms`;
  return millis < 10_000 ? `${(millis / 1000).toFixed(1)}s` : spanText(millis);
}

export function age(since: string): string {
  return spanText(Date.now() - Date.parse(since));
}

/** "2026-03-01T09:30:00Z (5m ago)". */
export function when(time: string): string {
  const ahead = Date.parse(time) - Date.now();
  return `${toSecond(time)} (${ahead > 0 ? `in ${spanText(Math.max(1000, ahead))}` : `${age(time)} ago`})`;
}

/** Words as a line that is safe to paste into a shell. */
export function shellLine(words: string[]): string {
  return words
    .map((word) => (/^[\w@:./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`))
    .join(' ');
}
