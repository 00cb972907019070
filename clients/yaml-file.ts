import { createReadStream } from 'node:fs';
import { parseAllDocuments, type ParseOptions, type SchemaOptions } from 'yaml';
import { messageOf, UsageError } from '../domain/errors.ts';
import { readText } from './read.ts';

type Options = ParseOptions & SchemaOptions;

/** The mapping in a YAML or JSON file. Errors never quote the file, which may hold credentials. */
export async function readYamlFile(
  what: string,
  path: string,
  maxMiB: number,
  options?: Options,
): Promise<Record<string, unknown>> {
  const refuse = (problem: string): UsageError => new UsageError(`${what} ${path} ${problem}`);
  const text = await readText(createReadStream(path), maxMiB, 'it').catch((error: unknown) => {
    throw refuse(`cannot be read: ${messageOf(error)}`);
  });
  return parseYamlMapping(text, refuse, options);
}

export function parseYamlMapping(
  text: string,
  refuse: (problem: string) => Error,
  options?: Options,
): Record<string, unknown> {
  const values = parseAllDocuments(text, { ...options, merge: true, logLevel: 'error' }).flatMap(
    (document): unknown[] => {
      const [error] = document.errors;
      if (error) {
        const kind = error.code.toLowerCase().replaceAll('_', ' ');
        throw refuse(`is not valid YAML: fix line ${error.linePos?.[0].line ?? 1} (${kind})`);
      }
      try {
        const value: unknown = document.toJS();
        return value === null ? [] : [value];
      } catch {
        throw refuse('is not valid YAML: an alias is undefined or expands too far');
      }
    },
  );
  const [value = {}, extra] = values;
  if (extra !== undefined) throw refuse('holds several YAML documents: merge them into one');
  if (typeof value !== 'object' || Array.isArray(value)) throw refuse('must hold "key: value" lines');
  return value as Record<string, unknown>;
}
