import { colors } from '../../clients/colors.ts';
import { jsonText } from '../../clients/json.ts';
import type { FieldChange } from '../../domain/field-changes.ts';
import { oneLine } from '../../domain/text.ts';

const MAX_VALUE = 120;

/** A line such as `~ spec.replicas: 1 → 3`, as `pawl plan` prints it. Long values are cut, unless `wide` is set. */
export function fieldText({ path, from, to }: FieldChange, wide = false): string {
  const shown = (value: unknown): string => {
    const text = jsonText(value, true);
    return oneLine(wide || text.length <= MAX_VALUE ? text : `${text.slice(0, MAX_VALUE)}…`);
  };
  if (from === undefined) return colors.green(`+ ${oneLine(path)}: ${shown(to)}`);
  if (to === undefined) return colors.red(`- ${oneLine(path)}: ${shown(from)}`);
  return colors.yellow(`~ ${oneLine(path)}: ${shown(from)} → ${shown(to)}`);
}
