/**
 * A kubeconfig from a Secret. Whoever can write that Secret must not be able to make a worker run a program or
 * read its own files, so only inline credentials are taken. Errors quote none of it.
 */
import type { KubeConfig } from '@kubernetes/client-node';
import * as z from 'zod';
import { parseYamlMapping } from '../yaml-file.ts';
import { kubeconfigOf } from './config.ts';
import { yamlBoolean } from './entries.ts';

/** Room for a long chain of authorities. Parsing holds up every other step of the worker. */
const MAX_KIB = 128;

const text = z.string().optional();
const named = <T extends z.ZodType>(
  entry: T,
): z.ZodType<(z.output<T> & { name: string })[] | null | undefined> =>
  z.array(entry.and(z.object({ name: z.string() }))).nullish();

const fields = z.record(z.string(), z.unknown());
const schema = z.object({
  'current-context': z.string(),
  contexts: named(z.object({ context: z.object({ cluster: z.string(), user: text }) })),
  clusters: named(z.object({ cluster: fields })),
  users: named(z.object({ user: fields.nullish() })),
});
const inlineCluster = z.object({
  server: z.url({ protocol: /^https$/ }),
  'certificate-authority-data': text,
  'insecure-skip-tls-verify': yamlBoolean,
  'tls-server-name': text,
  'proxy-url': z.url().optional(),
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

/** `certificate` and `key`, in base64, stand in for the files that the kubeconfig names. */
export async function loadSecretKubeconfig(
  source: string,
  { certificate, key }: { certificate?: string; key?: string } = {},
): Promise<KubeConfig> {
  const refuse = (problem: string): Error => new Error(`it ${problem}`);
  if (Buffer.byteLength(source) > MAX_KIB * 1024) throw refuse(`is larger than ${MAX_KIB} KiB`);
  // Finding a repeated key takes quadratic time.
  const file = parse(schema, parseYamlMapping(source, refuse, { uniqueKeys: false }));
  const context = file.contexts?.find(({ name }) => name === file['current-context'])?.context;
  if (!context) throw new Error('its current-context names no context');
  const cluster = file.clusters?.find(({ name }) => name === context.cluster)?.cluster ?? {};
  const user = { ...file.users?.find(({ name }) => name === context.user)?.user };
  for (const [field, data] of Object.entries({ 'client-certificate': certificate, 'client-key': key })) {
    if (data) Object.assign(user, { [field]: undefined, [`${field}-data`]: user[`${field}-data`] || data });
  }

  const refused = REFUSED.find((field) => user[field] || cluster[field]);
  if (refused) throw new Error(`it uses ${refused}, and only credentials inside the Secret are allowed`);
  return kubeconfigOf('secret', parse(inlineCluster, cluster), parse(inlineUser, user));
}
