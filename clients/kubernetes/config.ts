/** Finds and reads the kubeconfig by kubectl's rules. */
import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, dirname, join, resolve } from 'node:path';
import type { KubeConfig } from '@kubernetes/client-node';
import * as z from 'zod';
import { UsageError } from '../../domain/errors.ts';
import { some } from '../../domain/text.ts';
import { readYamlFile } from '../yaml-file.ts';

const MAX_MIB = 8;

const entries = <T extends z.ZodRawShape>(
  shape: T,
): z.ZodType<(z.output<z.ZodObject<T>> & { name: string })[]> =>
  z.preprocess((list) => list ?? [], z.array(z.object(shape).and(z.object({ name: z.string().min(1) }))));

const path = z.string().optional();
const fileSchema = z.object({
  'current-context': z.string().nullish(),
  contexts: entries({
    context: z.object({ cluster: z.string(), user: z.string().nullish(), namespace: z.string().nullish() }),
  }),
  clusters: entries({
    cluster: z.looseObject({ server: z.string().optional(), 'certificate-authority': path }),
  }),
  users: entries({
    user: z.looseObject({ tokenFile: path, 'client-certificate': path, 'client-key': path }).nullish(),
  }),
});
type File = z.output<typeof fileSchema> & { path: string };

export interface KubeconfigChoice {
  kubeconfig?: string;
  context?: string;
}

function candidatePaths(): string[] {
  const listed = (process.env.KUBECONFIG ?? '').split(delimiter).filter(Boolean);
  return listed.length > 0 ? listed : [join(homedir(), '.kube', 'config')];
}

function readFiles({ kubeconfig }: KubeconfigChoice): Promise<File[]> {
  return Promise.all(
    (kubeconfig ? [kubeconfig] : candidatePaths().filter((each) => existsSync(each))).map(readFile),
  );
}

/** client-node is loaded late and in part, since it takes longer than a whole `pawl get`. */
async function emptyKubeconfig(): Promise<KubeConfig> {
  return new (await import('@kubernetes/client-node/dist/config.js')).KubeConfig();
}

/** The text of a kubeconfig with one context. `cluster` and `user` have the fields that the file would. */
export function kubeconfigText(name: string, cluster: object, user: object): string {
  return JSON.stringify({
    apiVersion: 'v1',
    kind: 'Config',
    'current-context': name,
    contexts: [{ name, context: { cluster: name, user: name } }],
    clusters: [{ name, cluster }],
    users: [{ name, user }],
  });
}

export async function kubeconfigOf(...context: Parameters<typeof kubeconfigText>): Promise<KubeConfig> {
  const config = await emptyKubeconfig();
  config.loadFromString(kubeconfigText(...context));
  return config;
}

export async function loadKubeconfig(choice: KubeconfigChoice): Promise<KubeConfig> {
  const files = await readFiles(choice);
  if (files.length > 0) return select(files, choice.context);
  const inCluster = process.env.KUBERNETES_SERVICE_HOST && !process.env.KUBECONFIG && !choice.context;
  if (!inCluster) {
    throw new UsageError(
      `no kubeconfig at ${candidatePaths().join(' or ')}: set KUBECONFIG or --kubeconfig, or try "pawl dev"`,
    );
  }
  const config = await emptyKubeconfig();
  config.loadFromCluster();
  return config;
}

/** The namespace that kubectl would default to, if a kubeconfig sets one. */
export async function contextNamespace(choice: KubeconfigChoice): Promise<string | undefined> {
  const files = await readFiles(choice);
  if (!choice.context && !files.some((file) => file['current-context'])) return undefined;
  return findContext(files, choice.context).context.namespace || undefined;
}

async function readFile(path: string): Promise<File> {
  const { data, error } = fileSchema.safeParse(await readYamlFile('kubeconfig', path, MAX_MIB));
  if (data) return { ...data, path };
  const [issue] = error.issues;
  throw new UsageError(
    `kubeconfig ${path}: fix ${z.core.toDotPath(issue?.path ?? [])} (${issue?.message ?? ''})`,
  );
}

function refusal(files: File[], problem: string): UsageError {
  return new UsageError(`kubeconfig ${files.map((file) => file.path).join(delimiter)}: ${problem}`);
}

/**
 * The first file to define a name wins, as with kubectl. client-node's own merge takes the last current
 * context, which would point Pawl at another cluster than kubectl shows.
 */
function find<T extends { name: string }>(
  files: File[],
  what: string,
  list: (file: File) => T[],
  name: string,
): [T, File] {
  const all = files.flatMap((file) => list(file).map((entry): [T, File] => [entry, file]));
  const found = all.find(([entry]) => entry.name === name);
  if (found) return found;
  throw refusal(
    files,
    `no ${what} is named "${name}"; it has ${some(all.map(([entry]) => entry.name)) || 'none'}`,
  );
}

function findContext(files: File[], chosen: string | undefined): File['contexts'][number] {
  const name = chosen ?? files.map((file) => file['current-context']).find(Boolean);
  if (!name) throw refusal(files, 'current-context is not set: set it, or pass --context');
  return find(files, 'context', (file) => file.contexts, name)[0];
}

function locate(file: File, field: string, value: string | undefined): string | undefined {
  const absolute = value && resolve(dirname(file.path), value);
  if (absolute && !existsSync(absolute))
    throw refusal([file], `${field} names ${absolute}, which does not exist`);
  return absolute;
}

/** A kubeconfig with the chosen context alone, in the form that client-node understands. */
function select(files: File[], contextName: string | undefined): Promise<KubeConfig> {
  const { name, context } = findContext(files, contextName);
  const [{ cluster }, clusterFile] = find(files, 'cluster', (file) => file.clusters, context.cluster);
  const { server = '' } = cluster;
  if (!/^https?:\/\//.test(server) || !URL.canParse(server)) {
    throw refusal(
      [clusterFile],
      `the server of cluster "${context.cluster}" must be an https:// or http:// URL`,
    );
  }
  cluster['certificate-authority'] = locate(
    clusterFile,
    'certificate-authority',
    cluster['certificate-authority'],
  );
  // client-node refuses plain HTTP, such as `kubectl proxy`, without this.
  if (server.startsWith('http:')) cluster['insecure-skip-tls-verify'] = true;

  const [entry, userFile] = context.user ? find(files, 'user', (file) => file.users, context.user) : [];
  const user = entry?.user ?? {};
  if (userFile) {
    for (const field of ['tokenFile', 'client-certificate', 'client-key'] as const) {
      user[field] = locate(userFile, field, user[field]);
    }
  }
  // client-node knows tokenFile only in this form, in which it also rereads a rotated token.
  if (user.tokenFile) user['auth-provider'] = { name: 'tokenFile', config: { tokenFile: user.tokenFile } };

  return kubeconfigOf(name, cluster, user);
}
