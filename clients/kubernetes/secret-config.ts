/**
 * A kubeconfig from a Secret. Whoever can write that Secret must not be able to make a worker run a program or
 * read its own files, so only inline credentials are taken. Errors quote none of it.
 */
import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import type { KubeConfig } from '@kubernetes/client-node';
import * as z from 'zod';
import type { Secret } from '../../domain/kubernetes.ts';
import { parseYamlMapping } from '../yaml-file.ts';
import { kubeconfigOf } from './config.ts';
import { contextSchema, fileSchema, text, yamlBoolean } from './entries.ts';

/** Room for a long chain of authorities. Parsing holds up every other step of the worker. */
const MAX_KIB = 128;

const fields = z.record(z.string(), z.unknown());
const inlineCluster = z.object({
  server: z.url({ protocol: /^https$/ }),
  'certificate-authority-data': text,
  'insecure-skip-tls-verify': yamlBoolean,
  'tls-server-name': text,
  'proxy-url': text.pipe(z.url().optional()),
});
const inlineUser = z.object({ token: text, 'client-certificate-data': text, 'client-key-data': text });

const REFUSED = [
  'exec',
  'auth-provider',
  'tokenFile',
  'token-file',
  'certificate-authority',
  'client-certificate',
  'client-key',
  // Ignoring it would have Pawl act with more rights than the kubeconfig gives to kubectl.
  'as',
];

function parse<T>(expected: z.ZodType<T>, value: unknown): T {
  const { data, error } = expected.safeParse(value);
  if (error) throw new Error(`its ${z.core.toDotPath(error.issues[0]?.path ?? [])} is missing or not valid`);
  return data;
}

/** The text of a key that was made from a file: UTF-8, or UTF-16 with a byte order mark. */
export function kubeconfigIn({ data }: Secret, key = 'kubeconfig'): string {
  return legacyHookDecode(Buffer.from(data?.[key] ?? '', 'base64'));
}

/** The entries of the current context. */
export function currentEntries(
  source: string,
): Record<'cluster' | 'user', Record<string, unknown>> & { clusterName?: string } {
  const refuse = (problem: string): Error => new Error(`it ${problem}`);
  if (Buffer.byteLength(source) > MAX_KIB * 1024) throw refuse(`is larger than ${MAX_KIB} KiB`);
  // Finding a repeated key takes quadratic time.
  const file = parse(fileSchema, parseYamlMapping(source, refuse, { uniqueKeys: false }));
  const find = (what: 'context' | 'cluster' | 'user', name?: string | null): unknown =>
    name ? file[`${what}s`]?.find((each) => each?.name === name)?.[what] : undefined;
  const context = find('context', file['current-context']);
  if (!context) throw new Error('its current-context names no context');
  const names = parse(z.object({ context: contextSchema }), { context }).context;
  const entries = { cluster: find('cluster', names.cluster) ?? {}, user: find('user', names.user) ?? {} };
  return { ...parse(z.object({ cluster: fields, user: fields }), entries), clusterName: names.cluster };
}

/** `certificate` and `key`, in base64, stand in for the files that the kubeconfig names. */
export async function loadSecretKubeconfig(
  source: string,
  { certificate, key }: { certificate?: string; key?: string } = {},
): Promise<KubeConfig> {
  const { cluster, user } = currentEntries(source);
  for (const [field, data] of Object.entries({ 'client-certificate': certificate, 'client-key': key })) {
    if (data) Object.assign(user, { [field]: undefined, [`${field}-data`]: user[`${field}-data`] || data });
  }

  const refused = REFUSED.find((field) => user[field] || cluster[field]);
  if (refused) throw new Error(`it uses ${refused}, and only credentials inside the Secret are allowed`);
  return kubeconfigOf('secret', parse(inlineCluster, cluster), parse(inlineUser, user));
}
