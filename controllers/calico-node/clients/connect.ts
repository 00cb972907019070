import { readFileSync } from 'node:fs';
import { createSecureContext } from 'node:tls';
import { messageOf, UsageError } from 'pawl';
import { type CalicoSettings } from '../domain/settings.ts';
import type { Datastore } from './datastore.ts';
import type { EtcdOptions } from './etcd-connection.ts';
import { EtcdDatastore } from './etcd-datastore.ts';
import { Etcd } from './etcd.ts';

function readPem(variable: string, path: string | undefined): Buffer | undefined {
  try {
    return path ? readFileSync(path) : undefined;
  } catch (error) {
    throw new UsageError(`${variable} must name a file that can be read: ${messageOf(error)}`);
  }
}

function credentialsOf(settings: CalicoSettings): EtcdOptions['credentials'] {
  const ca = readPem('ETCD_CA_CERT_FILE', settings.calicoEtcdCaCertFile);
  const cert = readPem('ETCD_CERT_FILE', settings.calicoEtcdCertFile);
  const key = readPem('ETCD_KEY_FILE', settings.calicoEtcdKeyFile);
  try {
    createSecureContext({ cert, key });
  } catch (error) {
    throw new UsageError(
      `ETCD_CERT_FILE and ETCD_KEY_FILE must be a certificate and its key, in PEM: ${messageOf(error)}`,
    );
  }
  // With no CA file, gRPC trusts the system's certificate authorities.
  return ca || cert ? { rootCertificate: ca as Buffer, certChain: cert, privateKey: key } : undefined;
}

/** Checks the settings and reads the certificates, but does not connect. */
export function etcdOptions(settings: CalicoSettings): EtcdOptions {
  const { calicoEtcdEndpoints: endpoints, calicoEtcdDiscoverySrv: domain } = settings;
  const { calicoEtcdUsername: username, calicoEtcdPassword: password } = settings;
  const hosts = domain ? { domain } : endpoints;
  if (!hosts)
    throw new UsageError('Calico’s datastore is etcdv3, so set ETCD_ENDPOINTS too, or ETCD_DISCOVERY_SRV');
  if (domain && endpoints) throw new UsageError('set ETCD_ENDPOINTS or ETCD_DISCOVERY_SRV, not both');
  if (!username !== !password) throw new UsageError('set both ETCD_USERNAME and ETCD_PASSWORD, or neither');
  if (!settings.calicoEtcdCertFile !== !settings.calicoEtcdKeyFile)
    throw new UsageError('set both ETCD_CERT_FILE and ETCD_KEY_FILE, or neither');
  // Calico's manifests set the file variables whether or not etcd uses TLS.
  const readCredentials = (): EtcdOptions['credentials'] =>
    endpoints?.[0]?.startsWith('http:') ? undefined : credentialsOf(settings);
  const auth = username && password ? { username, password } : undefined;
  return { hosts, auth, credentials: readCredentials(), readCredentials };
}

export function openEtcd(settings: CalicoSettings): Datastore {
  return new EtcdDatastore(new Etcd(etcdOptions(settings)));
}
