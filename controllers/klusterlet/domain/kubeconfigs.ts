/** The Secrets through which hosted agents reach the managed cluster, each as its own service account there. */
import { Secrets, secretText, type Changes, type Desired, type Live, type Secret } from 'pawl';
import { stringify } from 'yaml';
import { labelsOf, toSync } from './labels.ts';
import { accountOf } from './rbac.ts';
import {
  AGENT_KUBECONFIGS,
  agentKinds,
  agentNamespace,
  managedNamespace,
  type AgentKind,
  type Klusterlet,
} from './resource.ts';

/** What Pawl asks for. An API server may grant less. */
export const TOKEN_SECONDS = 360 * 86_400;

/** The cluster entry of the kubeconfig that the user supplied. */
export interface Address {
  server: string;
  'certificate-authority-data'?: string;
  'insecure-skip-tls-verify'?: boolean;
  'tls-server-name'?: string;
}

/** An agent restarts when this text changes, so it is laid out as upstream's is, and the token is in another file. */
function kubeconfigFor(address: Address): string {
  const authority = address['certificate-authority-data']?.replace(/\s/g, '') || undefined;
  const cluster = {
    'certificate-authority-data': authority,
    'insecure-skip-tls-verify': (!authority && address['insecure-skip-tls-verify']) || undefined,
    server: address.server,
    'tls-server-name': address['tls-server-name'] || undefined,
  };
  const config = {
    apiVersion: 'v1',
    clusters: [{ cluster, name: 'cluster' }],
    contexts: [{ context: { cluster: 'cluster', user: 'user' }, name: 'context' }],
    'current-context': 'context',
    kind: 'Config',
    users: [{ name: 'user', user: { tokenFile: '/spoke/config/token' } }],
  };
  return stringify(config, { indentSeq: false, lineWidth: 0 });
}

/** When the Secret's token expires, in milliseconds. A token from before Kubernetes 1.24 may never expire. */
export function expiryOf(secret: Secret): number {
  const expiration = secretText(secret, 'expiration');
  return expiration === undefined ? Infinity : Date.parse(expiration);
}

/** A token is renewed when a fifth of its life is left. Its `iat` claim says when that life began. */
function isFresh(secret: Secret, now: number): boolean {
  const [token, expiry] = [secretText(secret, 'token'), expiryOf(secret)];
  if (!token) return false;
  const claims = Buffer.from(token.split('.')[1] ?? '', 'base64url').toString();
  const issued = Number(/"iat":(\d+)/.exec(claims)?.[1]) * 1000;
  const life = issued < expiry ? expiry - issued : TOKEN_SECONDS * 1000;
  return expiry === Infinity || expiry - now > life / 5;
}

function encoded(texts: Record<string, string>): Record<string, string> {
  return Object.fromEntries(
    Object.entries(texts).map(([key, text]) => [key, Buffer.from(text).toString('base64')]),
  );
}

export function kubeconfigKeys(
  klusterlet: Klusterlet,
  kinds: AgentKind[] = agentKinds(klusterlet),
): Pick<Desired, 'type' | 'metadata'>[] {
  const namespace = agentNamespace(klusterlet);
  return kinds.map((kind) => ({ type: Secrets, metadata: { namespace, name: AGENT_KUBECONFIGS[kind] } }));
}

/**
 * The Secrets that need a new token, which `withToken` adds. `accounts` are the service accounts in the Klusterlet's
 * namespace on the managed cluster. A token dies with its account, so a Secret records the account's uid.
 */
export function dueKubeconfigs(
  klusterlet: Klusterlet,
  { address, accounts, secrets }: { address: Address; accounts: Live[]; secrets: Live[] },
  now: number,
): Changes {
  const desired = agentKinds(klusterlet).map((kind): Desired => {
    const account = accountOf(klusterlet, kind);
    const texts = {
      kubeconfig: kubeconfigFor(address),
      serviceaccount_namespace: managedNamespace(klusterlet),
      serviceaccount_name: account,
      serviceaccount_uid:
        accounts.find(({ object }) => object.metadata.name === account)?.object.metadata.uid ?? '',
    };
    // Older releases of upstream wrote one more line.
    const stored = (live: Secret, key: string): string | undefined =>
      secretText(live, key)?.replace('preferences: {}\n', '');
    const name = AGENT_KUBECONFIGS[kind];
    return {
      type: Secrets,
      metadata: { namespace: agentNamespace(klusterlet), name, labels: labelsOf(klusterlet) },
      content: { data: encoded(texts) },
      contentMatches: (live) =>
        isFresh(live as Secret, now) &&
        Object.entries(texts).every(([key, text]) => stored(live as Secret, key) === text),
    };
  });
  return toSync(desired, secrets);
}

/** The service account whose token a Secret from `dueKubeconfigs` needs. */
export function accountFor(klusterlet: Klusterlet, { metadata }: Desired): string {
  return accountOf(klusterlet, metadata.name === AGENT_KUBECONFIGS.registration ? 'registration' : 'work');
}

export function withToken(secret: Desired, token: string, expiration: string): Desired {
  return {
    ...secret,
    content: { data: { ...(secret.content.data as object), ...encoded({ token, expiration }) } },
  };
}
