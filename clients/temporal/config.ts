/** Reads `TEMPORAL_*` variables and profiles as the Temporal CLI does. No error quotes a value. */
import { readFileSync } from 'node:fs';
import { createSecureContext } from 'node:tls';
import { loadClientConfigProfile, toClientOptions, type ClientConnectConfig } from '@temporalio/envconfig';
import { conceal, messageOf, UsageError } from '../../domain/errors.ts';
import { ModuleCodec } from './codec.ts';

type Options = ClientConnectConfig['connectionOptions'];
type TemporalCredentials = Pick<Options, 'apiKey' | 'tls' | 'metadata'>;

export interface TemporalConfig {
  namespace: string;
  connection: Options & { address: string };
  codecs?: ModuleCodec[];
  /** Reads the credentials' files again. It throws if they are unusable, as in the middle of a rotation. */
  reread?: () => TemporalCredentials;
}

/** The Temporal CLI still reads these older names, and Temporal Cloud's instructions use them. */
const OLDER_NAMES = { CLIENT_CERT: 'CERT', CLIENT_KEY: 'KEY', SERVER_CA_CERT: 'CA' };

const refusal = (problem: string): UsageError => new UsageError(`Temporal settings: ${problem}`);

/** A Secret made from a file ends in a newline. gRPC would refuse that, with an error that quotes the value. */
function headerValue(what: string, given: string, secret: boolean): string {
  const value = given.trim();
  if (!/^[ -~]*$/.test(value)) throw refusal(`${what} must be one line of ASCII text`);
  if (secret) conceal(value.replace(/^Bearer /i, ''));
  return value;
}

/** A file lets the key be rotated: Kubernetes updates a mounted Secret, but never a variable. */
function apiKeyFromFile(): string | undefined {
  const { TEMPORAL_API_KEY: inline, TEMPORAL_API_KEY_PATH: path } = process.env;
  if (!path) return undefined;
  if (inline) throw refusal('set TEMPORAL_API_KEY or TEMPORAL_API_KEY_PATH, not both');
  const key = readFileSync(path, 'utf8');
  if (!key.trim()) throw refusal('the file of TEMPORAL_API_KEY_PATH is empty');
  return key;
}

function explain(error: unknown): UsageError {
  if (error instanceof UsageError) return error;
  // envconfig throws a TypeError for a file that has no profiles.
  if (error instanceof TypeError) return refusal('add [profile.default] to temporal.toml');
  const { path, code = '', message } = error as NodeJS.ErrnoException;
  // The message's later lines quote the file, which may hold an API key.
  if (path === undefined) return refusal(messageOf(message.split('\n')[0]));
  // The "path" may be a key that was put in the wrong variable.
  const variable = Object.keys(process.env).find(
    (name) => name.startsWith('TEMPORAL_') && process.env[name] === path,
  );
  return refusal(`${variable ?? 'temporal.toml'} names a file that cannot be read (${code})`);
}

function variables(): Record<string, string> {
  const all = { ...process.env } as Record<string, string>;
  for (const [name, older] of Object.entries(OLDER_NAMES)) {
    const [path, data] = [`TEMPORAL_TLS_${name}_PATH`, `TEMPORAL_TLS_${name}_DATA`];
    if (all[path] || all[data]) continue;
    const [olderPath, olderData] = [all[`TEMPORAL_TLS_${older}`], all[`TEMPORAL_TLS_${older}_DATA`]];
    if (olderPath) all[path] = olderPath;
    if (olderData) all[data] = olderData;
  }
  return all;
}

function load(): ClientConnectConfig {
  try {
    const profile = loadClientConfigProfile({ overrideEnvVars: variables() });
    if (!profile.tls?.disabled && !profile.tls?.clientCert !== !profile.tls?.clientKey)
      throw refusal('give both a client certificate and its key, or neither');
    const apiKey = apiKeyFromFile() ?? profile.apiKey;
    const headers = Object.entries(profile.grpcMeta ?? {}).map(([name, value]): [string, string] => [
      name,
      headerValue(`the header ${name}`, value, /auth|key|token|secret|password/.test(name)),
    ]);
    return toClientOptions({
      ...profile,
      apiKey: apiKey && headerValue('the API key', apiKey, true),
      grpcMeta: Object.fromEntries(headers),
    });
  } catch (error) {
    throw explain(error);
  }
}

function credentialsOf({ apiKey, tls, metadata }: Options): TemporalCredentials {
  const { clientCertPair: pair, serverRootCACertificate: authority } = (tls !== true && tls) || {};
  if (authority?.length === 0) throw refusal('the certificate authority’s file is empty');
  try {
    if (pair) createSecureContext({ cert: Buffer.from(pair.crt), key: Buffer.from(pair.key) });
  } catch {
    throw refusal('the client certificate and its key are not a matching pair in PEM');
  }
  return { apiKey, tls, metadata };
}

/** Over a private link, the address is the customer's own, and only the TLS server name is Temporal Cloud's. */
export function isCloud({ connection: { address, tls } }: TemporalConfig): boolean {
  const { serverNameOverride = '' } = (tls !== true && tls) || {};
  return [address, serverNameOverride].some((host) => /\.(tmprl\.cloud|temporal\.io)(:\d+)?$/i.test(host));
}

export function loadTemporalConfig({ payloadCodec }: { payloadCodec?: string } = {}): TemporalConfig {
  const { namespace, connectionOptions } = load();
  const address = connectionOptions.address?.trim() || '127.0.0.1:7233';
  if (!/^([\w.-]+|\[[\da-f:]+\])(:\d{1,5})?$/i.test(address) || !URL.canParse(`https://${address}`)) {
    throw new UsageError('TEMPORAL_ADDRESS must be host:port with no scheme, such as 127.0.0.1:7233');
  }
  const first = credentialsOf(connectionOptions);
  return {
    namespace: namespace?.trim() || 'default',
    connection: { ...first, address },
    codecs: payloadCodec ? [new ModuleCodec(payloadCodec)] : [],
    reread() {
      const now = load().connectionOptions;
      // A missing or half-written profile reads as no TLS and no key. A new address means another server's credentials.
      if (
        now.address !== connectionOptions.address ||
        !now.tls !== !first.tls ||
        !now.apiKey !== !first.apiKey
      )
        throw refusal('more than the credentials has changed, which takes a restart');
      return credentialsOf(now);
    },
  };
}
