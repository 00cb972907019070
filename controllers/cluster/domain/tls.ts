/** TLS for SQL clients: whether a Cluster has it, and whether a certificate will do. */
import { createPrivateKey, X509Certificate } from 'node:crypto';
import { isIP } from 'node:net';
import { isOn } from './features.ts';
import type { Names } from './names.ts';
import type { Cluster } from './resource.ts';

/** In PEM. */
export interface KeyPair {
  cert: string;
  key: string;
}

export function wantsTls(cluster: Cluster): boolean {
  return cluster.spec.tls?.enabled ?? isOn(cluster, 'sql-tls');
}

/** `address` is that of the Service. */
export function hostsOf(
  { spec }: Cluster,
  { namespace }: Names,
  service: string,
  address?: string,
): string[] {
  const inside = ['', '.svc', '.svc.cluster.local'].map((suffix) => `${service}.${namespace}${suffix}`);
  return [
    ...new Set([...inside, ...(spec.tls?.dnsNames ?? []), ...(address ? [address.toLowerCase()] : [])]),
  ];
}

/** The pair's first certificate, if both parts can be read and belong together. */
export function certificateOf({ cert, key }: KeyPair): X509Certificate | undefined {
  try {
    const certificate = new X509Certificate(cert);
    return certificate.checkPrivateKey(createPrivateKey(key)) ? certificate : undefined;
  } catch {
    return undefined;
  }
}

/** Two thirds of its life are over. */
export function isAgeing({ validFrom, validTo }: X509Certificate, now: number): boolean {
  const [from, to] = [Date.parse(validFrom), Date.parse(validTo)];
  return now > to - (to - from) / 3;
}

export function needsIssuing(
  pair: KeyPair,
  authority: X509Certificate,
  hosts: string[],
  now: number,
): boolean {
  const certificate = certificateOf(pair);
  if (!certificate?.verify(authority.publicKey) || isAgeing(certificate, now)) return true;
  const named = certificate.subjectAltName?.split(', ') ?? [];
  return !hosts.every((host) => (isIP(host) ? certificate.checkIP(host) : named.includes(`DNS:${host}`)));
}
