// The webhooks' certificate, kept by replicas in this process on the real API server.
import { X509Certificate } from 'node:crypto';
import { WebhookConfigurations } from '../../domain/admission.ts';
import { resourceType, Secrets } from '../../domain/kubernetes.ts';
import { registerWebhooks } from '../../sandbox/webhooks.ts';
import { Certificates } from '../../workers/webhook/certificates.ts';
import { identity } from '../support/certificates.ts';
import { eventually } from '../support/eventually.ts';
import { kube, unique } from '../support/stack.ts';

const DAY_MS = 24 * 60 * 60_000;

test('replicas agree on one certificate, and serve a renewed one only after the API server trusts it', async () => {
  const name = unique('webhook');
  const webhooks = [
    { name: 'unused', resource: resourceType('absent.test/v1', 'A', 'as'), operations: ['CREATE'] },
  ];
  await registerWebhooks(kube, [{ name: 'test', webhooks }], {}, name);
  const replicas = [0, 1].map(() => new Certificates(kube, { namespace: 'kube-system', name }, name));
  async function trusted() {
    const [first, second] = (await kube.get(WebhookConfigurations, { name })).webhooks;
    expect(second.clientConfig.caBundle).toBe(first.clientConfig.caBundle);
    return Buffer.from(first.clientConfig.caBundle, 'base64').toString();
  }

  const [first, same] = await Promise.all(replicas.map((each) => eventually(() => each.refresh())));
  expect([same, await trusted()]).toEqual([first, first.cert]);
  expect(new X509Certificate(first.cert).checkIP('127.0.0.1')).toBe('127.0.0.1');
  expect(await replicas[0].refresh(Date.now() + 240 * DAY_MS)).toEqual(first);

  expect(await replicas[0].refresh(Date.now() + 250 * DAY_MS)).toEqual(first);
  expect(await replicas[1].refresh()).toEqual(first);
  const bundle = await trusted();
  const renewed = await replicas[0].refresh();
  expect(renewed.key).not.toBe(first.key);
  expect(await replicas[1].refresh()).toEqual(renewed);
  expect(bundle).toBe(`${renewed.cert}\n${first.cert}`);

  // As "kubectl replace" would leave it.
  const stored = await kube.get(WebhookConfigurations, { name });
  for (const { clientConfig } of stored.webhooks) delete clientConfig.caBundle;
  await kube.replace(WebhookConfigurations, stored);
  expect([await replicas[0].refresh(), await trusted()]).toEqual([renewed, bundle]);
  await kube.delete(WebhookConfigurations, stored.metadata);
});

test('another issuer’s Secret is followed, and never written', async () => {
  const metadata = { namespace: 'default', name: unique('tls') };
  const certificates = new Certificates(kube.readOnly(), metadata);
  await expect(certificates.refresh()).rejects.toThrow(`the Secret default/${metadata.name} does not exist`);
  for (const pair of [identity('one.test'), identity('two.test')]) {
    await kube.apply(Secrets, { metadata, stringData: { 'tls.crt': pair.cert, 'tls.key': pair.key } });
    expect(await certificates.refresh()).toEqual(pair);
  }
});
