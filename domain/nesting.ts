/** The limit on how deeply outside input may nest. Parsers and comparisons recurse, and a full stack can abort Node. */

/** Several times the depth of the largest CRD schemas in use. */
export const MAX_DEPTH = 100;
export const TOO_DEEP = `nested more than ${MAX_DEPTH} levels deep`;
/** The JSON string that stands for a part that was cut off. */
export const CUT = JSON.stringify(`(cut by Pawl: ${TOO_DEEP})`);

const isCollection = (value: unknown): value is object => typeof value === 'object' && value !== null;

/** Also true of a value that contains itself, as one read from YAML can. A shared part is visited once for each level. */
export function nestsTooDeeply(value: unknown): boolean {
  let level = [value].filter(isCollection);
  for (let depth = 0; depth < MAX_DEPTH && level.length > 0; depth++)
    level = [...new Set(level.flatMap((each): unknown[] => Object.values(each)).filter(isCollection))];
  return level.length > 0;
}

/** How many values there would be if each shared part were copied. The value must not nest too deeply. */
export function expandedSize(value: unknown, known = new Map<object, number>()): number {
  if (!isCollection(value)) return 1;
  const size =
    known.get(value) ??
    Object.values(value).reduce((sum: number, each) => sum + expandedSize(each, known), 1);
  known.set(value, size);
  return size;
}

function endOfString(json: string, start: number): number {
  for (let end = json.indexOf('"', start + 1); end >= 0; end = json.indexOf('"', end + 1)) {
    let backslashes = 0;
    while (json[end - 1 - backslashes] === '\\') backslashes++;
    if (backslashes % 2 === 0) return end;
  }
  return json.length;
}

/** Reading on from `start`, which is at `depth`, the position of the first bracket that leads to `wanted`, or -1. */
function findDepth(json: string, start: number, depth: number, wanted: number): number {
  for (let at = start; at < json.length; at++) {
    const character = json[at];
    if (character === '"') at = endOfString(json, at);
    else if (character === '[' || character === '{') depth++;
    else if (character === ']' || character === '}') depth--;
    if (depth === wanted) return at;
  }
  return -1;
}

/** Works on the text, since parsing megabytes of brackets would take gigabytes. */
export function jsonNestsTooDeeply(json: string): boolean {
  return findDepth(json, 0, 0, MAX_DEPTH + 1) >= 0;
}

/** The text with `CUT` for each part that is past the limit, so that one such object cannot spoil a whole list. */
export function cutDeepJson(json: string): string {
  let kept = '';
  let from = 0;
  for (let open = findDepth(json, 0, 0, MAX_DEPTH + 1); open >= 0;) {
    kept += json.slice(from, open) + CUT;
    from = findDepth(json, open, MAX_DEPTH, MAX_DEPTH) + 1 || json.length;
    open = findDepth(json, from, MAX_DEPTH, MAX_DEPTH + 1);
  }
  return kept + json.slice(from);
}
