/** Decides whether the agents will use the hub Secret. They may discard a Secret that the hub still accepts. */
import { X509Certificate } from 'node:crypto';
import { secretText, type Secret } from 'pawl';
import { authTypeOf } from './drivers.ts';
import { isSingleton, type Klusterlet } from './resource.ts';

/** The fields that an agent compares between the bootstrap kubeconfig and the hub Secret's kubeconfig. */
interface HubAddress {
  server?: string;
  'proxy-url'?: string;
  'certificate-authority-data'?: string;
  /** The name of the current context's cluster. */
  name?: string;
}

export function holdsCredentials(secret: Secret | undefined): secret is Secret {
  return Boolean(secret?.data?.kubeconfig);
}

function subjectOf(secret: Secret): string {
  try {
    return new X509Certificate(secretText(secret, 'tls.crt') ?? '').subject;
  } catch {
    return '';
  }
}

/** Who the Secret was issued to, if an agent wrote it. The certificate's subject overrides the Secret's keys. */
export function holderOf(secret: Secret): { cluster?: string; agent: string } | undefined {
  const [, cluster = secretText(secret, 'cluster-name'), agent = secretText(secret, 'agent-name')] =
    /^CN=system:open-cluster-management:([^:\n]+):([^:\n]+)$/m.exec(subjectOf(secret)) ?? [];
  return agent ? { cluster: cluster?.trim(), agent: agent.trim() } : undefined;
}

/**
 * Says so if the Secret was issued to another cluster or agent. A Singleton's name is the Klusterlet's uid, and a
 * registration agent reads its name from the Secret. Under `awsirsa` the hub knows an agent only by its IAM role.
 */
export function whyAnothers(klusterlet: Klusterlet, secret: Secret): string | undefined {
  const holder = holderOf(secret);
  if (!holder || authTypeOf(klusterlet.spec) === 'awsirsa') return undefined;
  const cluster = klusterlet.spec?.clusterName || secretText(secret, 'cluster-name')?.trim();
  const agent = isSingleton(klusterlet) ? klusterlet.metadata.uid : secretText(secret, 'agent-name')?.trim();
  const differs = (what: string, has?: string, wants?: string): string | undefined =>
    has && wants && has !== wants
      ? `was issued to ${what} ${has.slice(0, 63)}, not ${wants.slice(0, 63)}`
      : undefined;
  return differs('cluster', holder.cluster, cluster) ?? differs('agent', holder.agent, agent);
}

export function whyOtherHub(joined: HubAddress, bootstrap: HubAddress): string | undefined {
  // An agent ignores line breaks in base64, and writes the data back on one line.
  const unwrapped = (text = ''): string => text.replace(/[\r\n]/g, '');
  const field = (['server', 'proxy-url', 'certificate-authority-data'] as const).find(
    (each) => unwrapped(joined[each]) !== unwrapped(bootstrap[each]),
  );
  // Agents up to v0.13 always write the name default-cluster, and do not compare names.
  const renamed = joined.name !== bootstrap.name && joined.name !== 'default-cluster';
  return field || renamed
    ? `differs from the bootstrap kubeconfig in its ${field ?? 'cluster’s name'}`
    : undefined;
}
