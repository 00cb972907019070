/** The fields of a kubeconfig's entries. As in Go, null counts as absent. */
import * as z from 'zod';

/** kubectl accepts a repeated key, and looking for one takes quadratic time. */
export const KUBECONFIG_YAML = { uniqueKeys: false };

const optional = <T>(schema: z.ZodType<T>): z.ZodType<T | undefined> =>
  schema.nullish().transform((value) => value ?? undefined);
export const text = optional(z.string().transform((value) => value || undefined));
const texts = z.array(z.string());

/** kubectl reads YAML 1.1, in which these words are booleans too. */
const WORDS = { truthy: ['true', 'yes', 'y', 'on'], falsy: ['false', 'no', 'n', 'off'] };
export const yamlBoolean = optional(
  z.union([z.boolean(), z.stringbool(WORDS)], { error: 'must be true or false' }),
);

/** As with kubectl, only the entries that are used have to be valid. */
const entries = z.array(z.looseObject({ name: z.string().nullish() }).nullable()).nullish();
export const fileSchema = z.object({
  'current-context': z.string().nullish(),
  contexts: entries,
  clusters: entries,
  users: entries,
});

export type KubeconfigFile = z.output<typeof fileSchema>;
export type EntryKind = 'context' | 'cluster' | 'user';

/** The first entry of this kind that has this name. Its fields are under the key `kind`. */
export function entryNamed(
  file: KubeconfigFile,
  kind: EntryKind,
  name?: string | null,
): Record<string, unknown> | undefined {
  return (name && file[`${kind}s`]?.find((entry) => entry?.name === name)) || undefined;
}

export const contextSchema = z.object({ cluster: text, user: text, namespace: text });

export const clusterSchema = z.object({
  server: text,
  'certificate-authority': text,
  'certificate-authority-data': text,
  'insecure-skip-tls-verify': yamlBoolean,
  'tls-server-name': text,
  'proxy-url': text,
  'disable-compression': yamlBoolean,
  extensions: optional(z.array(z.object({ name: text, extension: z.unknown().optional() }))),
});

const execSchema = z.object({
  command: z.string().min(1),
  args: optional(texts),
  env: optional(z.array(z.object({ name: z.string().min(1), value: text }))),
  apiVersion: text,
  installHint: text,
  provideClusterInfo: yamlBoolean,
  interactiveMode: optional(z.enum(['Never', 'IfAvailable', 'Always'])),
});

export const userSchema = z.looseObject({
  token: text,
  tokenFile: text,
  username: text,
  'client-certificate': text,
  'client-certificate-data': text,
  'client-key': text,
  exec: optional(execSchema),
  as: text,
  'as-uid': text,
  'as-groups': optional(texts),
  'as-user-extra': optional(z.record(z.string(), texts)),
});

export type ClusterEntry = z.output<typeof clusterSchema>;
export type UserEntry = z.output<typeof userSchema>;
export type Exec = z.output<typeof execSchema>;

/** The headers that make the API server treat a request as coming from the user in `as`. */
export function impersonationOf(user: UserEntry): Record<string, string[]> {
  const extras = Object.entries(user['as-user-extra'] ?? {}).map(([key, values]): [string, string[]] => [
    // Unlike a URL, a header's name cannot hold parentheses.
    `impersonate-extra-${encodeURIComponent(key).replaceAll('(', '%28').replaceAll(')', '%29')}`,
    values,
  ]);
  const headers: [string, string[]][] = [
    ['impersonate-user', user.as ? [user.as] : []],
    ['impersonate-uid', user['as-uid'] ? [user['as-uid']] : []],
    ['impersonate-group', user['as-groups'] ?? []],
    ...extras,
  ];
  // Node writes each character of a header as one byte, and the server expects UTF-8.
  const asBytes = (value: string): string => Buffer.from(value).toString('latin1');
  return Object.fromEntries(
    headers.filter(([, values]) => values.length > 0).map(([name, values]) => [name, values.map(asBytes)]),
  );
}
