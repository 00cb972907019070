import { readFileSync } from 'node:fs';
import { createSecureContext } from 'node:tls';
import { messageOf, UsageError, type Kube } from 'pawl';
import { datastoreType, settingsProblem, type CalicoSettings } from '../domain/settings.ts';
import { Etcd, type EtcdOptions } from './etcd.ts';
import type { Datastore } from './datastore.ts';
import { EtcdDatastore } from './etcd-datastore.ts';
import { KubernetesDatastore } from './kubernetes-datastore.ts';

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
  // With no authority given, gRPC uses the system's.
  return ca || cert ? { rootCertificate: ca as Buffer, certChain: cert, privateKey: key } : undefined;
}

/** Checks the settings and reads the certificates, but dials nothing. */
export function etcdOptions(settings: CalicoSettings): EtcdOptions {
  const problem = settingsProblem(settings);
  if (problem) throw new UsageError(problem);
  const {
    calicoEtcdEndpoints: hosts = [],
    calicoEtcdUsername: username,
    calicoEtcdPassword: password,
  } = settings;
  // Calico's manifests set the file variables whether or not etcd uses TLS.
  const readCredentials = (): EtcdOptions['credentials'] =>
    hosts[0]?.startsWith('http:') ? undefined : credentialsOf(settings);
  return {
    hosts,
    credentials: readCredentials(),
    readCredentials,
    auth: username && password ? { username, password } : undefined,
  };
}

export function openDatastore(settings: CalicoSettings, kube: Kube): Datastore {
  return datastoreType(settings) === 'kubernetes'
    ? new KubernetesDatastore(kube, settings.calicoUsePodCidr)
    : new EtcdDatastore(new Etcd(etcdOptions(settings)));
}
