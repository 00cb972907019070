/** Issues a Cluster's certificate authority and its server certificate. */
import { createPublicKey, generateKeyPair, randomBytes } from 'node:crypto';
import { isIP } from 'node:net';
import { promisify } from 'node:util';
import forge from 'node-forge';
import type { KeyPair } from '../domain/tls.ts';

const DAY_MS = 86_400_000;
const CLOCK_SKEW_MS = 3_600_000;

async function newKey(): Promise<string> {
  const { privateKey } = await promisify(generateKeyPair)('rsa', { modulusLength: 2048 });
  return privateKey.export({ type: 'pkcs1', format: 'pem' }).toString();
}

interface Request {
  name: string;
  key: string;
  days: number;
  extensions: object[];
}

/** With no `issuer`, the certificate signs itself. */
function sign({ name, key, days, extensions }: Request, now: number, issuer?: KeyPair): KeyPair {
  const { pki, md } = forge;
  const certificate = pki.createCertificate();
  const subject = [{ name: 'commonName', value: name }];
  const publicKey = createPublicKey(key).export({ type: 'spki', format: 'pem' }).toString();
  certificate.publicKey = pki.publicKeyFromPem(publicKey);
  // The first byte keeps the number positive.
  certificate.serialNumber = `01${randomBytes(15).toString('hex')}`;
  certificate.validity.notBefore = new Date(now - CLOCK_SKEW_MS);
  certificate.validity.notAfter = new Date(now + days * DAY_MS);
  const parent = issuer && pki.certificateFromPem(issuer.cert);
  const keyIdentifier = (parent ?? certificate).generateSubjectKeyIdentifier().getBytes();
  certificate.setSubject(subject);
  certificate.setIssuer(parent?.subject.attributes ?? subject);
  // Strict clients, such as Python's, refuse a certificate that lacks the identifiers.
  const identifiers = [{ name: 'subjectKeyIdentifier' }, { name: 'authorityKeyIdentifier', keyIdentifier }];
  certificate.setExtensions([...extensions, ...identifiers]);
  certificate.sign(pki.privateKeyFromPem(issuer?.key ?? key), md.sha256.create());
  return { cert: pki.certificateToPem(certificate), key };
}

/** A renewal keeps the `key` and the name, so that clients which have the earlier certificate go on working. */
export async function issueAuthority(base: string, now: number, key?: string): Promise<KeyPair> {
  const extensions = [
    { name: 'basicConstraints', critical: true, cA: true, pathLenConstraint: 0 },
    { name: 'keyUsage', critical: true, keyCertSign: true, cRLSign: true },
  ];
  return sign({ name: `${base} authority`, key: key ?? (await newKey()), days: 3650, extensions }, now);
}

export async function issueServer(authority: KeyPair, hosts: string[], now: number): Promise<KeyPair> {
  const altNames = hosts.map((host) => (isIP(host) ? { type: 7, ip: host } : { type: 2, value: host }));
  const extensions = [
    { name: 'keyUsage', critical: true, digitalSignature: true, keyEncipherment: true },
    { name: 'extKeyUsage', serverAuth: true },
    { name: 'subjectAltName', altNames },
  ];
  return sign({ name: 'TiDB', key: await newKey(), days: 365, extensions }, now, authority);
}
