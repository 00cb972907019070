/** Answers the API server's admission reviews with the controllers' webhooks. */
import type { IncomingMessage } from 'node:http';
import { Histogram } from 'prom-client';
import { aborted, withDeadline } from '../../clients/async.ts';
import { parseJson } from '../../clients/json.ts';
import { readText } from '../../clients/read.ts';
import {
  ADMISSION_TIMEOUT_MS,
  admissionReview,
  isAskedFor,
  OPTIONAL_SUFFIX,
  registrationOf,
  reviewReply,
  type Review,
  type Verdict,
} from '../../domain/admission.ts';
import { concealed, messageOf } from '../../domain/errors.ts';
import { keyText } from '../../domain/kubernetes.ts';
import { cutDeepJson } from '../../domain/nesting.ts';
import type { Admit, WebhookTools } from '../../starters/webhook.ts';
import type { ProcessSettings } from '../settings.ts';

/** Early enough for the API server to get the answer. */
const DEADLINE_MS = ADMISSION_TIMEOUT_MS - 2_000;
/** A review holds at most two objects, and the API server takes none above 3 MiB. */
const MAX_REVIEW_MIB = 7;

type Route = (review: Review) => Promise<Verdict>;
export type Answer = (request: IncomingMessage) => Promise<[code: number, body: object]>;

function inTime(admit: Admit, review: Review): Promise<Verdict> {
  return withDeadline(undefined, DEADLINE_MS, (signal) =>
    Promise.race([admit(review, signal), aborted(signal).then(() => Promise.reject(signal.reason as Error))]),
  );
}

async function routesOf(settings: ProcessSettings, tools: WebhookTools): Promise<Map<string, Route>> {
  const durations = new Histogram({
    name: 'pawl_webhook_duration_seconds',
    help: 'How long webhooks took to answer, by their answer.',
    labelNames: ['controller', 'webhook', 'outcome'],
    buckets: [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 8],
    registers: [tools.metrics],
  });
  const routes = new Map<string, Route>();
  for (const { name: controller, webhooks } of settings.controllers) {
    for (const webhook of webhooks) {
      const log = tools.log.child({ controller, webhook: webhook.name });
      const admit = await webhook.start(settings, { ...tools, log });
      const route = (optional: boolean): Route =>
        async function answer(review) {
          const { namespace = review.namespace } = tools.scope;
          if (!isAskedFor(webhook, review) || namespace !== review.namespace) return { allowed: true };
          const observe = durations.startTimer({ controller, webhook: webhook.name });
          try {
            const verdict = await inTime(admit, review);
            observe({ outcome: verdict.allowed ? 'allowed' : 'denied' });
            return verdict.allowed ? verdict : { ...verdict, message: concealed(verdict.message) };
          } catch (error) {
            observe({ outcome: 'failed' });
            log.warn({ object: keyText(review), error: messageOf(error) }, 'cannot answer');
            const message = `Pawl cannot check this request: ${messageOf(error)}`;
            return optional ? { allowed: true, warnings: [message] } : { allowed: false, code: 429, message };
          }
        };
      const { path } = registrationOf(controller, webhook);
      routes.set(path, route(false)).set(path + OPTIONAL_SUFFIX, route(true));
    }
  }
  return routes;
}

export async function startAnswering(settings: ProcessSettings, tools: WebhookTools): Promise<Answer> {
  const routes = await routesOf(settings, tools);
  return async (request) => {
    const route = routes.get(request.url?.split('?')[0] ?? '');
    if (!route || request.method !== 'POST')
      return [404, { message: `POST to one of ${[...routes.keys()].join(', ')}` }];
    const text = await readText(request.setEncoding('utf8'), MAX_REVIEW_MIB, 'the request');
    const { data } = admissionReview.safeParse(parseJson(cutDeepJson(text)));
    if (!data) return [400, { message: 'the body must be an AdmissionReview with a request' }];
    return [200, reviewReply(data.request.uid, await route(data.request))];
  };
}
