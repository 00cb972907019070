/** Finds etcd's members in DNS, under the names that etcd's own clients ask for. */
import { promises as dns } from 'node:dns';
import { messageOf } from 'pawl';

const SERVICES = { https: '_etcd-client-ssl._tcp', http: '_etcd-client._tcp' };

/**
 * Returns the members' URLs. The client cannot mix schemes, so members with TLS are preferred. With `tlsOnly`, DNS
 * cannot send a client that has certificates to a member without TLS.
 */
export async function discoverMembers(domain: string, tlsOnly: boolean): Promise<string[]> {
  const failures: string[] = [];
  for (const scheme of tlsOnly ? (['https'] as const) : (['https', 'http'] as const)) {
    const name = `${SERVICES[scheme]}.${domain}`;
    const records = await dns.resolveSrv(name).catch((error: unknown) => {
      if (!['ENOTFOUND', 'ENODATA'].includes((error as NodeJS.ErrnoException).code ?? ''))
        throw new Error(`cannot look up ETCD_DISCOVERY_SRV: ${messageOf(error)}`);
      return [];
    });
    if (records.length > 0) return records.map(({ name: host, port }) => `${scheme}://${host}:${port}`);
    failures.push(name);
  }
  throw new Error(`DNS has no SRV record for ${failures.join(' or ')}: check ETCD_DISCOVERY_SRV`);
}
