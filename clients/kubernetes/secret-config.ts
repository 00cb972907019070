/**
 * Reads a kubeconfig from a Secret, and accepts only inline credentials. Otherwise anyone who can write the Secret
 * could make a worker run a program or read the worker's files. Errors never quote the kubeconfig.
 */
import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import * as z from 'zod';
import type { Secret } from '../../domain/kubernetes.ts';
import { parseYamlMapping } from '../yaml-file.ts';
import { kubeconfigOf } from './config.ts';
import type { Kubeconfig } from './credentials.ts';
import { contextSchema, entryNamed, fileSchema, KUBECONFIG_YAML, text, yamlBoolean } from './entries.ts';

/** Enough for a long chain of certificate authorities. The limit is low because parsing blocks the whole worker. */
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
  // Ignoring an impersonation would give Pawl more rights than the kubeconfig gives to kubectl.
  'as',
];

function parse<T>(expected: z.ZodType<T>, value: unknown): T {
  const { data, error } = expected.safeParse(value);
  if (error) throw new Error(`its ${z.core.toDotPath(error.issues[0]?.path ?? [])} is missing or not valid`);
  return data;
}

/** The text under a Secret's key, which may be UTF-8, or UTF-16 with a byte order mark. */
export function kubeconfigIn({ data }: Secret, key = 'kubeconfig'): string {
  return legacyHookDecode(Buffer.from(data?.[key] ?? '', 'base64'));
}

/**
 * The checked cluster and user of the current context, for `kubeconfigOf`. `certificate` and `key`, in base64, replace
 * the files that the kubeconfig names.
 */
export function inlineEntries(
  source: string,
  { certificate, key }: { certificate?: string; key?: string } = {},
): { cluster: z.output<typeof inlineCluster> & { name?: string }; user: object } {
  const refuse = (problem: string): Error => new Error(`it ${problem}`);
  if (Buffer.byteLength(source) > MAX_KIB * 1024) throw refuse(`is larger than ${MAX_KIB} KiB`);
  const file = parse(fileSchema, parseYamlMapping(source, refuse, KUBECONFIG_YAML));
  const context = entryNamed(file, 'context', file['current-context']);
  if (!context?.context) throw new Error('its current-context names no context');
  const names = parse(z.object({ context: contextSchema }), context).context;
  const { cluster, user } = parse(z.object({ cluster: fields, user: fields }), {
    cluster: entryNamed(file, 'cluster', names.cluster)?.cluster ?? {},
    user: entryNamed(file, 'user', names.user)?.user ?? {},
  });
  for (const [field, data] of Object.entries({ 'client-certificate': certificate, 'client-key': key })) {
    if (data) Object.assign(user, { [field]: undefined, [`${field}-data`]: user[`${field}-data`] || data });
  }

  const refused = REFUSED.find((field) => user[field] || cluster[field]);
  if (refused) throw refuse(`uses ${refused}, and only credentials inside the Secret are allowed`);
  return {
    cluster: { ...parse(inlineCluster, cluster), name: names.cluster },
    user: parse(inlineUser, user),
  };
}

/** Reads a kubeconfig that came from a Secret. It refuses one that names a file or a program. */
export async function loadSecretKubeconfig(source: string): Promise<Kubeconfig> {
  const { cluster, user } = inlineEntries(source);
  return kubeconfigOf('secret', cluster, user);
}
