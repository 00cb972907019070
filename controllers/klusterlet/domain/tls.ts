/** The TLS profile, as flags for the agents' own HTTPS endpoint. */
import { fieldOf, keyText, type KubeObject } from 'pawl';

/** The suites that Go knows. An agent exits if it is given any other. */
const KNOWN_SUITES = new Set(
  Object.entries({
    TLS: 'AES_128_GCM_SHA256 AES_256_GCM_SHA384 CHACHA20_POLY1305_SHA256',
    TLS_RSA_WITH: '3DES_EDE_CBC_SHA',
    TLS_ECDHE_RSA_WITH: '3DES_EDE_CBC_SHA CHACHA20_POLY1305_SHA256',
    TLS_ECDHE_ECDSA_WITH: 'CHACHA20_POLY1305_SHA256',
  }).flatMap(([prefix, own]) => {
    const shared =
      'RC4_128_SHA AES_128_CBC_SHA AES_256_CBC_SHA AES_128_CBC_SHA256 AES_128_GCM_SHA256 AES_256_GCM_SHA384';
    return (prefix === 'TLS' ? own : `${own} ${shared}`).split(' ').map((cipher) => `${prefix}_${cipher}`);
  }),
);

/** Unknown suites are skipped. It throws if that leaves none, which would otherwise allow Go's default suites. */
export function tlsFlags(profile: KubeObject | undefined): string[] {
  if (!profile) return [];
  const { minTLSVersion = '', cipherSuites = '' } = (fieldOf(profile, 'data') ?? {}) as Record<
    string,
    string
  >;
  const invalid = (problem: string): Error => new Error(`ConfigMap ${keyText(profile.metadata)}: ${problem}`);

  const minor = /^(?:VersionTLS1|TLSv1\.)([0-3])$/.exec(minTLSVersion.trim() || 'VersionTLS12')?.[1];
  if (!minor) throw invalid('minTLSVersion is not a TLS version: use one such as VersionTLS13');
  const named = cipherSuites.split(',').flatMap((name) => name.trim() || []);
  const suites = named.filter((name) => KNOWN_SUITES.has(name));
  if (named.length > 0 && suites.length === 0)
    throw invalid('cipherSuites has no known suite: use IANA names, such as TLS_AES_128_GCM_SHA256');
  return [
    `--tls-min-version=VersionTLS1${minor}`,
    ...(suites.length > 0 ? [`--tls-cipher-suites=${suites.join(',')}`] : []),
  ];
}
