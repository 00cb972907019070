/** What the data plane gets of a Cluster's secrets: a password hash and a public key. */
import { createHash, createPublicKey } from 'node:crypto';
import { ConfigMaps, Secrets, type Desired } from 'pawl';
import { inNamespace, owned } from './compare.ts';
import type { Names } from './names.ts';

export const BOOTSTRAP_CONFIG = 'db-bootstrap';
/** Operator v1 looks for exactly this name. */
export const JWKS_SECRET = 'db-tidb-auth-token-jwks-secret';

const sha1 = (data: string | Buffer): Buffer => createHash('sha1').update(data).digest();

export function bootstrapConfigOf(names: Names, password: string | Buffer): Desired {
  const hash = `*${sha1(sha1(password)).toString('hex').toUpperCase()}`;
  const sql = `ALTER USER 'root'@'%' IDENTIFIED WITH 'mysql_native_password' AS '${hash}';\n`;
  return owned(names, ConfigMaps, inNamespace(names, BOOTSTRAP_CONFIG), { data: { 'bootstrap-sql': sql } });
}

/** Throws unless `privateKey` is an RSA key in PEM. */
export function jwksSecretOf(names: Names, privateKey: Buffer): Desired {
  const { e, kty, n } = createPublicKey(privateKey).export({ format: 'jwk' });
  if (kty !== 'RSA') throw new Error('not an RSA key');
  // The thumbprint of RFC 7638, so that whoever holds the key can work out its id.
  const kid = createHash('sha256').update(JSON.stringify({ e, kty, n })).digest('base64url');
  const jwks = JSON.stringify({ keys: [{ kty, n, e, kid, alg: 'RS256', use: 'sig' }] });
  const data = { 'tidb_auth_token_jwks.json': Buffer.from(jwks).toString('base64') };
  return owned(names, Secrets, inNamespace(names, JWKS_SECRET), { data });
}
