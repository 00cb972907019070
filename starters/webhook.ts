/** An admission webhook that a controller declares. */
import type { Tools } from '../activities/step.ts';
import type { AdmissionRequest, Verdict, WebhookRule } from '../domain/admission.ts';
import type { Permission } from './permission.ts';

/** What lasts as long as a webhook's process. A webhook runs outside Temporal, so the writes of `kube` are not fenced. */
export type WebhookTools = Pick<Tools, 'kube' | 'log' | 'metrics' | 'scope'>;

/**
 * Answers one request. `signal` aborts after 8 s. If the function throws or is too late, Pawl refuses with 429, except
 * in kube-system and Pawl's own namespace.
 */
export type Admit = (request: AdmissionRequest, signal: AbortSignal) => Verdict | Promise<Verdict>;

/**
 * Lets a controller refuse requests to the API server. `V` is the values of the settings that it reads.
 *
 * @example
 * const webhook: Webhook = {
 *   name: 'keep',
 *   resource: ConfigMaps,
 *   operations: ['DELETE'],
 *   start: () => (request) =>
 *     request.name === 'site-index' ? { allowed: false, message: 'Every Site needs it' } : { allowed: true },
 * };
 */
export interface Webhook<V = unknown> extends WebhookRule {
  /** What its answers need. The webhook's process has no other permissions. */
  permissions?: Permission[];
  /** Called once in each process. */
  start: (settings: V, tools: WebhookTools) => Admit | Promise<Admit>;
}
