/** Decisions about the certificate with which webhooks are served. */
import { X509Certificate } from 'node:crypto';
import type { WebhookConfiguration } from './admission.ts';

/** A certificate and its key, as PEM. */
export interface KeyPair {
  cert: string;
  key: string;
}

/** After a renewal, `previous` is still served until the API server trusts `current`. */
export interface KeyPairs {
  current?: KeyPair;
  previous?: KeyPair;
}

function parse(pair: KeyPair | undefined): X509Certificate | undefined {
  try {
    return pair && new X509Certificate(pair.cert);
  } catch {
    return undefined;
  }
}

/** When a certificate expires. One that cannot be read has expired. */
export function expiryOf(pair: KeyPair | undefined): number {
  const certificate = parse(pair);
  return certificate ? Date.parse(certificate.validTo) : 0;
}

/** The names under which the API server calls a configuration's webhooks. */
export function hostsOf({ webhooks = [] }: WebhookConfiguration): string[] {
  const hosts = webhooks.map(({ clientConfig: { service, url = '' } }) =>
    service ? `${service.name}.${service.namespace}.svc` : new URL(url).hostname.replace(/^\[|\]$/g, ''),
  );
  return [...new Set(hosts)];
}

/** A certificate is renewed once two thirds of its life are over, or if it lacks a host. */
export function needsRenewal(pair: KeyPair | undefined, hosts: string[], now: number): boolean {
  const certificate = parse(pair);
  if (!certificate) return true;
  const [from, to] = [Date.parse(certificate.validFrom), Date.parse(certificate.validTo)];
  const covers = (host: string): boolean =>
    !!(/^[\d.]+$|:/.test(host) ? certificate.checkIP(host) : certificate.checkHost(host));
  return now > to - (to - from) / 3 || !hosts.every(covers);
}

/** The value of `caBundle`. Each certificate is its own authority. */
export function bundleOf({ current, previous }: KeyPairs, now: number): string {
  const valid = [current, previous].flatMap((pair) => (pair && expiryOf(pair) > now ? pair.cert : []));
  return Buffer.from(valid.join('\n')).toString('base64');
}

/** The pair to serve. `trusted` is a bundle that has been stored long enough for every API server to have it. */
export function pairToServe(
  { current, previous }: KeyPairs,
  trusted: string,
  now: number,
): KeyPair | undefined {
  const isTrusted = !!current && Buffer.from(trusted, 'base64').toString().includes(current.cert);
  return isTrusted || expiryOf(previous) <= now ? current : previous;
}
