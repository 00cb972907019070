import { createReadStream } from 'node:fs';
import * as YAML from 'yaml';
import { messageOf, UsageError } from '../domain/errors.ts';
import { expandedSize, MAX_DEPTH, nestsTooDeeply, TOO_DEEP } from '../domain/nesting.ts';
import { readSavedText } from './read.ts';

interface Options extends YAML.ParseOptions, YAML.SchemaOptions {
  /** Refuses input that YAML would read as null: a blank file, or text that looks like markup, such as `!legacy`. */
  literal?: boolean;
}
type Refuse = (problem: string) => Error;

const MAX_ALIASED_VALUES = 100_000;
const BAD_ALIAS = 'is not valid YAML: an alias is undefined or expands too far';
const QUOTE_IT = 'put a value that starts with punctuation, such as ! & * or @, in quotes';

/** The mapping in a YAML or JSON file. Errors never quote the file, which may hold credentials. */
export async function readYamlFile(
  what: string,
  path: string,
  maxMiB: number,
  options?: Options,
): Promise<Record<string, unknown>> {
  const refuse = (problem: string): UsageError => new UsageError(`${what} ${path} ${problem}`);
  const text = await readSavedText(createReadStream(path), maxMiB).catch((error: unknown) => {
    throw refuse(`cannot be read: ${messageOf(error)}`);
  });
  return parseYamlMapping(text, refuse, options);
}

/** Stops at the nesting limit, because the library's later stages recurse and could overflow the stack. */
function* tokensOf(text: string, lines: YAML.LineCounter, refuse: Refuse): Generator<YAML.CST.Token> {
  const parser = new YAML.Parser(lines.addNewLine);
  lines.addNewLine(0);
  // The library does not take a lone CR for a line's end, so one comment would swallow the whole file.
  for (const lexeme of new YAML.Lexer().lex(text.replace(/\r(?!\n)/g, '\n'))) {
    yield* parser.next(lexeme);
    // Besides the open collections, the stack holds the document and one scalar.
    if (parser.stack.length > MAX_DEPTH + 2) throw refuse(`is ${TOO_DEEP}`);
  }
  yield* parser.end();
}

/** The first tag other than `!!str`, anchor that no alias uses, or alias that has no anchor. */
function strayMarkup(document: YAML.Document): YAML.Node | undefined {
  const nodes: YAML.Node[] = [];
  YAML.visit(document, { Node: (_, node) => void nodes.push(node) });
  const aliased = new Set(nodes.filter(YAML.isAlias).map(({ source }) => source));
  const anchors = new Set(nodes.map(({ anchor }) => anchor));
  return nodes.find((node) =>
    YAML.isAlias(node)
      ? !anchors.has(node.source)
      : (node.tag && node.tag !== 'tag:yaml.org,2002:str') || (node.anchor && !aliased.has(node.anchor)),
  );
}

export function parseYamlMapping(
  text: string,
  refuse: Refuse,
  { literal, ...options }: Options = {},
): Record<string, unknown> {
  const lines = new YAML.LineCounter();
  const invalid = (offset: number, kind: string, fix?: string): Error =>
    refuse(`is not valid YAML: fix line ${lines.linePos(offset).line} (${kind})${fix ? `; ${fix}` : ''}`);

  function valueOf(document: YAML.Document): unknown {
    const [error] = document.errors;
    if (error) {
      const fix = literal && !/KEY|INDENT/.test(error.code) ? QUOTE_IT : undefined;
      throw invalid(error.pos[0], error.code.toLowerCase().replaceAll('_', ' '), fix);
    }
    const stray = literal ? strayMarkup(document) : undefined;
    if (stray) throw invalid(stray.range?.[0] ?? 0, 'a stray tag, anchor or alias', QUOTE_IT);
    try {
      return document.toJS();
    } catch {
      throw refuse(BAD_ALIAS);
    }
  }

  const composer = new YAML.Composer({ ...options, merge: true, logLevel: 'error' });
  const documents = [...composer.compose(tokensOf(text, lines, refuse))];
  const [given, extra] = documents.map(valueOf).filter((each) => each !== null);
  // A file of comments was written by a person. A failed script leaves a blank file, or `null`.
  if (literal && given === undefined && !text.includes('#'))
    throw refuse('is empty: write {} in it if that is meant');
  const value = given ?? {};
  if (extra !== undefined) throw refuse('holds several YAML documents: merge them into one');
  if (typeof value !== 'object' || Array.isArray(value)) throw refuse('must hold "key: value" lines');
  // Aliases add depth that the text does not show.
  if (nestsTooDeeply(value)) throw refuse(`is ${TOO_DEEP}`);
  // The library's own limit on aliases does not count empty collections.
  if (expandedSize(value) > text.length + MAX_ALIASED_VALUES) throw refuse(BAD_ALIAS);
  return value as Record<string, unknown>;
}
