/** The webhook role: an HTTPS server for the API server. It needs Kubernetes, and never Temporal. */
import { once } from 'node:events';
import { createServer, type Server } from 'node:https';
import { setTimeout as sleep } from 'node:timers/promises';
import pRetry from 'p-retry';
import { Gauge } from 'prom-client';
import { persist, untilAborted } from '../../clients/async.ts';
import { hasCode } from '../../clients/kubernetes/transport.ts';
import { expiryOf, type KeyPair } from '../../domain/certificate.ts';
import { messageOf, UsageError } from '../../domain/errors.ts';
import { timeText } from '../../domain/text.ts';
import type { Readiness } from '../../starters/installation.ts';
import type { WebhookTools } from '../../starters/webhook.ts';
import { listenOn } from '../http.ts';
import type { ProcessSettings } from '../settings.ts';
import { startAnswering, type Answer } from './answers.ts';
import { Certificates } from './certificates.ts';

const PART = 'webhook';
const REFRESH_MS = 5_000;
/** A pod that is told to stop still gets requests until it has left its Service's endpoints. */
const LINGER_MS = 5_000;
/** Longer than the API server keeps an idle connection, so that Pawl never closes one that is about to be used. */
const KEEP_ALIVE_MS = 120_000;

interface Surroundings extends WebhookTools {
  readiness: Readiness;
  signal: AbortSignal;
}

function serverFor(answer: Answer, stopping: AbortSignal): Server {
  return createServer({ keepAliveTimeout: KEEP_ALIVE_MS }, (request, response) => {
    void answer(request)
      .catch((error: unknown) => [400, { message: messageOf(error) }] as const)
      .then(([code, body]) => {
        const headers = {
          'content-type': 'application/json',
          ...(stopping.aborted && { connection: 'close' }),
        };
        response.writeHead(code, headers).end(JSON.stringify(body));
      });
  });
}

/** Serves until `signal` aborts. With `lingers`, it goes on for a few seconds more. `kube` must outlast that. */
export async function runWebhooks(
  settings: ProcessSettings,
  { readiness, signal, ...tools }: Surroundings,
  lingers: boolean,
): Promise<void> {
  const { admissionListen, admissionSecret, admissionConfiguration, controllers } = settings;
  if (controllers.every(({ webhooks }) => webhooks.length === 0))
    throw new UsageError('none of these controllers has a webhook: name one that has in --controllers');
  if (!admissionSecret)
    throw new UsageError('--admission-secret is required: the Secret that holds the webhooks’ certificate');

  const certificates = new Certificates(
    tools.kube.withSignal(signal),
    admissionSecret,
    admissionConfiguration,
  );
  const server = serverFor(await startAnswering(settings, tools), signal);
  const expiry = new Gauge({
    name: 'pawl_webhook_certificate_expiry_seconds',
    help: 'When the certificate that is being served expires, as a Unix time.',
    registers: [tools.metrics],
  });
  let served: KeyPair | undefined;

  async function refresh(): Promise<void> {
    // A conflict means that another replica has just made the same change.
    const pair = await pRetry(() => certificates.refresh(), {
      retries: 3,
      minTimeout: 50,
      shouldRetry: ({ error }) => hasCode(error, 409),
    });
    const expiresAt = expiryOf(pair);
    if (expiresAt < Date.now())
      throw new Error('the certificate in --admission-secret has expired or is not PEM');
    if (pair.cert === served?.cert) return;
    server.setSecureContext(pair);
    served = pair;
    expiry.set(expiresAt / 1000);
    tools.log.info(`serving a certificate that expires at ${timeText(expiresAt)}`);
  }

  await untilAborted(signal, async () => {
    await persist(
      () =>
        refresh().catch((error: unknown) => {
          if (!signal.aborted) readiness[served ? 'degraded' : 'failing'](PART, messageOf(error));
          throw error;
        }),
      signal,
    );
    if (!server.listening) {
      const address = await listenOn(server, admissionListen, '--admission-listen');
      tools.log.info({ url: `https://${address}` }, 'serving webhooks');
    }
    readiness.ok(PART);
    await sleep(REFRESH_MS, undefined, { signal });
  });
  if (!server.listening) return;
  if (lingers) await sleep(Math.min(LINGER_MS, settings.shutdownGrace));
  await once(server.close(), 'close');
}
