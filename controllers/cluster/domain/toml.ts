import { MAX_DEPTH, nestsTooDeeply, TOO_DEEP } from 'pawl';
import { parse } from 'smol-toml';

/** Throws a TomlError or a RangeError. Integers and floats stay apart, since TiDB's parser refuses one for the other. */
export function parseToml(text: string): Record<string, unknown> {
  const value = parse(text, { integersAsBigInt: true, maxDepth: MAX_DEPTH });
  // Dotted keys nest without the parser counting them.
  if (nestsTooDeeply(value)) throw new RangeError(TOO_DEEP);
  return value;
}
