/** A plan as text. */
import { colors } from '../../clients/colors.ts';
import { titleOf } from '../../domain/identity.ts';
import { capital, count, oneLine } from '../../domain/text.ts';
import { paint } from '../on-call/output.ts';
import { fieldText } from './field-text.ts';
import type { Planned } from './pass.ts';

export type Row = Planned & { kind: string; namespace: string; name: string };

function rowLines(row: Row, wide: boolean): string[] {
  const { writes, state, reason = '', details = [], limit, error } = row;
  const lines = (some: Row['writes']): string[] =>
    some.flatMap(({ step, verb, object, fields = [] }, at) => [
      ...(step === some[at - 1]?.step ? [] : [`  ${capital(step)}`]),
      `    ${verb} ${object}`,
      ...(verb === 'create' && !wide ? [] : fields.map((field) => `      ${fieldText(field, wide)}`)),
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
