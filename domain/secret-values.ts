/** What a Secret holds, and the forms in which another system may quote it. */
import type { KubeObject } from './kubernetes.ts';

interface Content {
  data?: unknown;
  stringData?: unknown;
  items?: unknown;
}

function textsOf(map: unknown, encoding: 'base64' | 'utf8'): string[] {
  const values = Object.values(Object(map) as object).filter((value) => typeof value === 'string');
  return values.map((value) => Buffer.from(value, encoding).toString());
}

/** The values in a Secret, a patch of one or a list of them. A URL with a password also gives that password. */
export function valuesIn(json: unknown): string[] {
  const { data, stringData, items } = Object(json) as Content;
  if (Array.isArray(items)) return items.flatMap(valuesIn);
  return [...textsOf(data, 'base64'), ...textsOf(stringData, 'utf8')].flatMap((value) => [
    value,
    value.trim(),
    ...(/^[\w+.:-]+:\/\/[^\s/:]*:([^\s/]+)@/.exec(value)?.slice(1) ?? []),
  ]);
}

/** A value as it is, in base64, and escaped for JSON, a URL and SQL. */
export function spellingsOf(value: string): string[] {
  return [
    value,
    Buffer.from(value).toString('base64'),
    JSON.stringify(value).slice(1, -1),
    encodeURIComponent(value),
    value.replaceAll("'", "''"),
  ];
}

/**
 * The part of a resource that its author wrote, for all who can read it. A Secret's value that is also here, such as a
 * database's name, is no secret. The status does not count, since a secret may have leaked into it.
 */
export function publicText({ metadata: { namespace, name }, spec }: KubeObject & { spec?: unknown }): string {
  return JSON.stringify([namespace, name, spec]);
}
