/** A plan as text. */
import { colors } from '../../clients/colors.ts';
import { jsonText } from '../../clients/json.ts';
import type { FieldChange } from '../../domain/field-changes.ts';
import { titleOf } from '../../domain/identity.ts';
import { capital, count, oneLine } from '../../domain/text.ts';
import { paint } from '../on-call/output.ts';
import type { Planned } from './pass.ts';

const MAX_VALUE = 120;

export type Row = Planned & { kind: string; namespace: string; name: string };

function fieldLine({ path, from, to }: FieldChange, wide: boolean): string {
  const shown = (value: unknown): string => {
    const text = jsonText(value, true);
    return oneLine(wide || text.length <= MAX_VALUE ? text : `${text.slice(0, MAX_VALUE)}…`);
  };
  if (from === undefined) return colors.green(`+ ${oneLine(path)}: ${shown(to)}`);
  if (to === undefined) return colors.red(`- ${oneLine(path)}: ${shown(from)}`);
  return colors.yellow(`~ ${oneLine(path)}: ${shown(from)} → ${shown(to)}`);
}

function rowLines(row: Row, wide: boolean): string[] {
  const { writes, state, reason = '', details = [], limit, error } = row;
  const lines = (some: Row['writes']): string[] =>
    some.flatMap(({ step, verb, object, fields = [] }, at) => [
      ...(step === some[at - 1]?.step ? [] : [`  ${capital(step)}`]),
      `    ${verb} ${object}`,
      ...(verb === 'create' && !wide ? [] : fields.map((field) => `      ${fieldLine(field, wide)}`)),
    ]);
  const unsure = writes.some(({ later }) => later)
    ? 'The writes after that state are foreseen, and hold only if nothing else changes.'
    : limit && `Cannot see further: ${limit}`;
  return [
    colors.bold(oneLine(titleOf(row.kind, { namespace: row.namespace || undefined, name: row.name }))),
    ...lines(writes.filter(({ later }) => !later)),
    ...(state
      ? [`  Its state would be ${paint(state)}${reason && `: ${reason.replace(/^Suspended: /, '')}`}`]
      : []),
    ...details.map((line) => `    ${line}`),
    ...lines(writes.filter(({ later }) => later)),
    ...(unsure ? [colors.dim(`  ${unsure}`)] : []),
    ...(error ? [colors.red(`  The plan failed. ${error}`)] : []),
    '',
  ];
}

/** Among several resources, those that are Settled and would stay as they are only count in the summary. */
export function planLines(rows: Row[], wide: boolean): string[] {
  const changing = rows.filter(({ writes }) => writes.length > 0);
  const shown = rows.filter(
    ({ writes, state }) => wide || rows.length === 1 || writes.length > 0 || state !== 'Settled',
  );
  const total = changing.reduce((sum, { writes }) => sum + writes.length, 0);
  return [
    ...shown.flatMap((row) => rowLines(row, wide)),
    `${count(total, 'write')} for ${changing.length} of ${count(rows.length, 'resource')}. Nothing was changed.`,
  ];
}
