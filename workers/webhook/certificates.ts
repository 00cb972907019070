/** Gets the webhooks' certificate from a Secret. If Pawl is its issuer, this also renews it and has it trusted. */
import { generateKeyPair } from 'node:crypto';
import { isIP } from 'node:net';
import { promisify } from 'node:util';
import selfsigned from 'selfsigned';
import type { Kube } from '../../clients/kubernetes/client.ts';
import { WebhookConfigurations } from '../../domain/admission.ts';
import {
  bundleOf,
  hostsOf,
  needsRenewal,
  pairToServe,
  type KeyPair,
  type KeyPairs,
} from '../../domain/certificate.ts';
import { keyText, Secrets, secretText, type Key, type Secret } from '../../domain/kubernetes.ts';

const VALID_DAYS = 365;
/** A new certificate must be valid by the API server's clock too. */
const CLOCK_SKEW_MS = 60 * 60_000;

async function issue(hosts: string[]): Promise<KeyPair> {
  const keyPair = await promisify(generateKeyPair)('rsa', {
    modulusLength: 2048,
    publicKeyEncoding: { type: 'spki', format: 'pem' },
    privateKeyEncoding: { type: 'pkcs1', format: 'pem' },
  });
  const altNames = hosts.map((host) => (isIP(host) ? { type: 7, ip: host } : { type: 2, value: host }));
  const options = {
    keyPair,
    algorithm: 'sha256',
    days: VALID_DAYS,
    notBeforeDate: new Date(Date.now() - CLOCK_SKEW_MS),
    extensions: [
      { name: 'subjectAltName', altNames },
      { name: 'extKeyUsage', serverAuth: true },
    ],
  };
  const { cert } = selfsigned.generate([{ name: 'commonName', value: `pawl-${Date.now()}` }], options);
  return { cert, key: keyPair.privateKey };
}

function pairsIn(secret: Secret): KeyPairs {
  function pair(name: string): KeyPair | undefined {
    const [cert, key] = [secretText(secret, `${name}.crt`), secretText(secret, `${name}.key`)];
    return cert && key ? { cert, key } : undefined;
  }
  return { current: pair('tls'), previous: pair('previous') };
}

/** Any number of replicas may share a Secret. Each write has a precondition, so one replica's certificate wins. */
export class Certificates {
  /** The bundle that the last call found or stored. */
  #trusted = '';

  /** Pawl issues the certificate only if it is given the name of the webhook `configuration`. */
  constructor(
    private readonly kube: Kube,
    private readonly secret: Key,
    private readonly configuration?: string,
  ) {}

  /** The pair to serve now. Call it every few seconds. */
  async refresh(now = Date.now()): Promise<KeyPair> {
    const pair = this.configuration
      ? await this.#keepIssued(this.configuration, now)
      : pairsIn(await this.#readSecret()).current;
    if (!pair) throw new Error(`the Secret ${keyText(this.secret)} has no tls.crt and tls.key`);
    return pair;
  }

  async #keepIssued(name: string, now: number): Promise<KeyPair | undefined> {
    // Read before the Secret, so that the bundle of an older Secret cannot replace that of a newer one.
    const configuration = await this.kube.get(WebhookConfigurations, { name });
    if (!configuration) throw new Error(`the ${WebhookConfigurations.kind} ${name} does not exist`);
    let secret = await this.#readSecret();
    const hosts = hostsOf(configuration);
    if (needsRenewal(pairsIn(secret).current, hosts, now)) secret = await this.#renew(secret, hosts);

    const pairs = pairsIn(secret);
    const caBundle = bundleOf(pairs, now);
    const { webhooks = [], metadata } = configuration;
    if (webhooks.some(({ clientConfig }) => clientConfig.caBundle !== caBundle)) {
      await this.kube.patch(WebhookConfigurations, metadata, {
        metadata: { resourceVersion: metadata.resourceVersion },
        webhooks: webhooks.map((each) => ({ ...each, clientConfig: { ...each.clientConfig, caBundle } })),
      });
    }
    const pair = pairToServe(pairs, this.#trusted, now);
    this.#trusted = caBundle;
    return pair;
  }

  async #renew({ metadata, data = {} }: Secret, hosts: string[]): Promise<Secret> {
    const { cert, key } = await issue(hosts);
    return this.kube.patch(Secrets, metadata, {
      metadata: { resourceVersion: metadata.resourceVersion },
      data: {
        'tls.crt': Buffer.from(cert).toString('base64'),
        'tls.key': Buffer.from(key).toString('base64'),
        'previous.crt': data['tls.crt'],
        'previous.key': data['tls.key'],
      },
    });
  }

  async #readSecret(): Promise<Secret> {
    const secret = await this.kube.get(Secrets, this.secret);
    if (!secret) throw new Error(`the Secret ${keyText(this.secret)} does not exist`);
    return secret;
  }
}
