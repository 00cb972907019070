/** Finds and reads the kubeconfig by kubectl's rules. */
import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, dirname, join, resolve } from 'node:path';
import type { KubeConfig } from '@kubernetes/client-node';
import * as z from 'zod';
import type { ChosenBy } from '../../domain/cluster-check.ts';
import { messageOf, UsageError } from '../../domain/errors.ts';
import { some } from '../../domain/text.ts';
import { isLoopback, isProxyUrl, proxyFor } from '../proxy.ts';
import { readYamlFile } from '../yaml-file.ts';
import type { Kubeconfig } from './credentials.ts';
import {
  clusterSchema,
  contextSchema,
  entryNamed,
  fileSchema,
  impersonationOf,
  KUBECONFIG_YAML,
  userSchema,
  type ClusterEntry,
  type EntryKind,
  type KubeconfigFile,
  type UserEntry,
} from './entries.ts';
import { CredentialPlugin } from './plugin.ts';

const MAX_MIB = 8;
/** A longer value is probably a private key that belongs in a `-data` field, so errors do not show it. */
const MAX_SHOWN_PATH = 200;

type File = KubeconfigFile & { path: string };

export interface KubeconfigChoice {
  kubeconfig?: string;
  context?: string;
}

function candidatePaths(): string[] {
  const listed = (process.env.KUBECONFIG ?? '').split(delimiter).filter(Boolean);
  return listed.length > 0 ? listed : [join(homedir(), '.kube', 'config')];
}

function inPod(): boolean {
  return !!process.env.KUBERNETES_SERVICE_HOST && !process.env.KUBECONFIG;
}

function readFiles({ kubeconfig }: KubeconfigChoice): Promise<File[]> {
  const paths = kubeconfig ? [kubeconfig] : candidatePaths().filter(existsSync);
  return Promise.all(paths.map(readFile));
}

/** Loads one module of client-node, and only when needed. The whole library takes longer to load than `pawl get` to run. */
async function emptyKubeconfig(): Promise<KubeConfig> {
  return new (await import('@kubernetes/client-node/dist/config.js')).KubeConfig();
}

/** The text of a kubeconfig with one context. `cluster` and `user` have the same fields as in a file. */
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

/** Without a `proxy-url`, the cluster is reached through the proxy that the environment names for it, if any. */
export async function kubeconfigOf(name: string, cluster: object, user: object): Promise<Kubeconfig> {
  const { server = '', 'proxy-url': own } = cluster as Partial<ClusterEntry>;
  const named = own ?? (URL.canParse(server) ? proxyFor(new URL(server)) : undefined);
  // In Go, a socks5 proxy resolves the server's name. Node's agent needs socks5h for that.
  const proxy = named?.replace(/^socks5:/, 'socks5h:');
  const config = await emptyKubeconfig();
  config.loadFromString(kubeconfigText(name, { ...cluster, 'proxy-url': proxy }, user));
  return config;
}

export async function loadKubeconfig(choice: KubeconfigChoice): Promise<Kubeconfig> {
  const files = await readFiles(choice);
  if (files.length > 0) return select(files, choice.context);
  if (!inPod() || choice.context) {
    throw new UsageError(
      `no kubeconfig at ${candidatePaths().join(' or ')}: set KUBECONFIG or --kubeconfig, or try "pawl dev"`,
    );
  }
  // A pod never uses a proxy for its own API server, because a proxy could not reach a Service's address.
  const config = await emptyKubeconfig();
  config.loadFromCluster();
  return config;
}

/** What chose the cluster. An unusable default kubeconfig or a mistyped KUBECONFIG still counts as a choice. */
export function chosenBy(choice: KubeconfigChoice): ChosenBy {
  if (choice.kubeconfig ?? choice.context) return 'setting';
  const chosen = process.env.KUBECONFIG || inPod() || candidatePaths().some(existsSync);
  return chosen ? 'default' : 'nothing';
}

/** The namespace that kubectl would default to, if a kubeconfig sets one. */
export async function contextNamespace(choice: KubeconfigChoice): Promise<string | undefined> {
  const files = await readFiles(choice);
  if (!choice.context && !files.some((file) => file['current-context'])) return undefined;
  return findContext(files, choice.context).namespace;
}

async function readFile(path: string): Promise<File> {
  const content = await readYamlFile('kubeconfig', path, MAX_MIB, KUBECONFIG_YAML);
  return { ...parse(fileSchema, content, path), path };
}

function parse<T>(schema: z.ZodType<T>, value: unknown, path: string, within = ''): T {
  const { data, error } = schema.safeParse(value);
  if (!error) return data;
  const [issue] = error.issues;
  const field = [z.core.toDotPath(issue?.path ?? []), within].filter(Boolean).join(' of ');
  throw new UsageError(`kubeconfig ${path}: fix ${field} (${issue?.message ?? ''})`);
}

function refusal(files: File[], problem: string): UsageError {
  return new UsageError(`kubeconfig ${files.map((file) => file.path).join(delimiter)}: ${problem}`);
}

/**
 * The first file to define a name wins, as with kubectl. client-node's own merge takes the last current
 * context, which would give Pawl a different cluster from kubectl's.
 */
function find<T>(files: File[], kind: EntryKind, name: string, schema: z.ZodType<T>): [T, File] {
  const file = files.find((each) => entryNamed(each, kind, name));
  if (file)
    return [parse(schema, entryNamed(file, kind, name)?.[kind] ?? {}, file.path, `${kind} "${name}"`), file];
  const names = files.flatMap((each) => each[`${kind}s`] ?? []).flatMap((entry) => entry?.name || []);
  throw refusal(files, `no ${kind} is named "${name}"; it has ${some(names) || 'none'}`);
}

function findContext(files: File[], chosen?: string): z.output<typeof contextSchema> & { name: string } {
  const name = chosen ?? files.map((file) => file['current-context']).find(Boolean);
  if (!name) throw refusal(files, 'current-context is not set: set it, or pass --context');
  return { ...find(files, 'context', name, contextSchema)[0], name };
}

function locate(file: File, field: string, value: string | undefined): string | undefined {
  const absolute = value && resolve(dirname(file.path), value);
  if (!absolute || existsSync(absolute)) return absolute;
  const mayBeSecret = field === 'tokenFile' ? !value.startsWith('/') : value.length > MAX_SHOWN_PATH;
  throw refusal(
    [file],
    `${field} names ${mayBeSecret ? 'a file that' : `${absolute}, which`} does not exist`,
  );
}

function findCluster(files: File[], name: string): [ClusterEntry, File] {
  const [cluster, file] = find(files, 'cluster', name, clusterSchema);
  cluster['certificate-authority'] = locate(file, 'certificate-authority', cluster['certificate-authority']);
  if (cluster['proxy-url'] && !isProxyUrl(cluster['proxy-url']))
    throw refusal([file], `the proxy-url of cluster "${name}" must be an http://, https:// or socks5:// URL`);
  return [cluster, file];
}

function findUser(files: File[], name: string): UserEntry {
  const [user, file] = find(files, 'user', name, userSchema);
  for (const field of ['tokenFile', 'client-certificate', 'client-key'] as const)
    user[field] = locate(file, field, user[field]);
  // A bare name is looked up in PATH.
  if (user.exec?.command.includes('/')) user.exec.command = resolve(dirname(file.path), user.exec.command);
  if (!user.as && Object.keys(impersonationOf(user)).length > 0)
    throw refusal([file], `user "${name}" has as-groups, as-uid or as-user-extra, so it needs as`);
  return user;
}

/** With no scheme, a server is plain HTTP unless there are settings for TLS. */
function serverUrl(cluster: ClusterEntry, hasCertificate: boolean): string | undefined {
  const given = cluster.server?.trim() ?? '';
  const secure =
    hasCertificate ||
    cluster['certificate-authority'] ||
    cluster['certificate-authority-data'] ||
    cluster['insecure-skip-tls-verify'];
  const url = /^[^/]+\/?$/.test(given) ? `${secure ? 'https' : 'http'}://${given}` : given;
  if (!/^https?:\/\//i.test(url) || !URL.canParse(url)) return undefined;
  return url.replace(/^\w+/, (scheme) => scheme.toLowerCase()).replace(/\/*([?#].*)?$/, '');
}

/** A kubeconfig with the chosen context alone, in the form that client-node understands. */
async function select(files: File[], contextName: string | undefined): Promise<Kubeconfig> {
  const context = findContext(files, contextName);
  if (!context.cluster) throw refusal(files, `context "${context.name}" names no cluster`);
  const [cluster, clusterFile] = findCluster(files, context.cluster);
  // Plain HTTP, such as `kubectl proxy`, needs no user, so the context may name a user that does not exist.
  const defined = files.some((file) => entryNamed(file, 'user', context.user));
  const userName = defined || serverUrl(cluster, false)?.startsWith('https:') ? context.user : undefined;
  const user = userName ? findUser(files, userName) : userSchema.parse({});
  const hasCertificate = Boolean(user['client-certificate'] ?? user['client-certificate-data']);
  const server = serverUrl(cluster, hasCertificate);
  const refuse = (problem: string): UsageError => refusal([clusterFile], problem);
  if (!server) throw refuse(`the server of cluster "${context.cluster}" must be an https:// or http:// URL`);

  const plain = server.startsWith('http:');
  // Credentials never leave this machine unencrypted. Unlike kubectl, Pawl does send them to http:// on loopback.
  const local = cluster.server?.includes('://') && isLoopback(new URL(server)) && !cluster['proxy-url'];
  const anonymous = plain && !local;
  const { exec, tokenFile } = user;
  const credentials = {
    ...user,
    exec: undefined,
    // client-node knows tokenFile only in this form.
    ...(tokenFile && { 'auth-provider': { name: 'tokenFile', config: { tokenFile } } }),
  };
  // client-node refuses plain HTTP, such as `kubectl proxy`, without this.
  const skipsCheck = plain || cluster['insecure-skip-tls-verify'];
  const endpoint = { ...cluster, server, 'insecure-skip-tls-verify': skipsCheck };
  const config: Kubeconfig = await kubeconfigOf(context.name, endpoint, anonymous ? {} : credentials).catch(
    (error: unknown) => {
      throw refuse(messageOf(error));
    },
  );
  config.impersonation = impersonationOf(user);
  // As with kubectl, the plugin runs only if the user has no other credential.
  if (exec && !(anonymous || hasCertificate || user.token || tokenFile || user.username))
    config.plugin = new CredentialPlugin(exec, cluster);
  return config;
}
