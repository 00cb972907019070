/** The settings of a watcher, worker or webhook process. Each controller adds its own. */
import * as z from 'zod';
import { UsageError } from '../domain/errors.ts';
import type { Key } from '../domain/kubernetes.ts';
import {
  choice,
  dnsLabel,
  duration,
  httpUrl,
  onOff,
  positiveInteger,
  secret,
  text,
  type Setting,
  type Values,
} from '../domain/settings.ts';
import type { Controller } from '../starters/controller.ts';
import type { Listen } from './http.ts';

const listenError = 'must be HOST:PORT, such as 0.0.0.0:8080';
const listenAddress = z
  .string()
  .regex(/^([\w.-]*|\[[\da-f:]+\]):\d{1,5}$/i, { error: listenError })
  .transform((address): Listen => {
    const colon = address.lastIndexOf(':');
    return {
      host: address.slice(0, colon).replace(/^\[|\]$/g, '') || undefined,
      port: Number(address.slice(colon + 1)),
    };
  })
  .refine(({ port }) => port <= 65_535, { error: listenError });

const secretKey = z
  .string()
  .regex(/^[a-z\d-]+\/[a-z\d.-]+$/, { error: 'must be NAMESPACE/NAME, such as pawl/pawl-webhook' })
  .transform((given): Key => {
    const [namespace, name = ''] = given.split('/');
    return { namespace, name };
  });

const LEVELS = ['debug', 'info', 'warn', 'error'] as const;
const logLevel = z.preprocess(
  (given?: string) => given?.toLowerCase(),
  z
    .enum(LEVELS, { error: 'must be debug, info, warn or error' })
    // What the Helm chart's schema allows.
    .meta({ enum: LEVELS.flatMap((level) => [level, level.toUpperCase()]) }),
);

const limiting = <T>(setting: Setting<T>): Setting<T> => ({ ...setting, limiting: true });

/** How to find a cluster and its workflows. */
export const connectionSettings = {
  kubeconfig: limiting(
    text('file', 'the kubeconfig; otherwise KUBECONFIG, ~/.kube/config, or the pod’s service account'),
  ),
  context: limiting(text('name', 'the kubeconfig context')),
  clusterName: limiting(
    text('name', 'sets this cluster apart from others in the same Temporal namespace', dnsLabel),
  ),
  payloadCodec: text('module', 'a module whose default export encodes and decodes Temporal payloads'),
};

/** How a process serves webhooks. */
export const admissionSettings = {
  admissionListen: {
    placeholder: 'host:port',
    help: 'where to serve webhooks',
    schema: listenAddress,
    default: '127.0.0.1:9443',
  },
  admissionSecret: {
    placeholder: 'namespace/name',
    help: 'the Secret with the webhooks’ tls.crt and tls.key; with it, "pawl run" serves webhooks too',
    schema: secretKey.optional(),
  },
  admissionConfiguration: text(
    'name',
    'the ValidatingWebhookConfiguration for which Pawl issues and renews that certificate',
  ),
};

export const processSettings = {
  ...connectionSettings,
  namespace: limiting(text('name', 'drive only resources in this namespace', dnsLabel)),
  selector: limiting(text('labels', 'drive only resources that match this label selector')),
  listen: {
    placeholder: 'host:port',
    help: 'where to serve /metrics, /healthz and /readyz; port 0 picks one',
    schema: listenAddress,
    default: '127.0.0.1:8080',
  },
  logLevel: {
    placeholder: 'level',
    help: 'debug, info, warn or error',
    schema: logLevel,
    default: 'info',
  },
  concurrency: positiveInteger('steps that one worker runs at once, for each controller', '50'),
  shutdownGrace: duration('how long running steps may take to finish after SIGTERM', '15s'),
  suspendSignals: onOff('whether the suspend, resume and approve signals are honoured', 'true'),
  temporalUi: httpUrl('the address of Temporal UI, for links'),
  notifyUrl: secret(httpUrl('where to post when a resource becomes Stuck, recovers or awaits approval')),
  notifyFormat: choice('what to post there', ['cloudevents', 'slack'], 'cloudevents'),
  notifyTopic: text(
    'topic',
    'a Pub/Sub topic for the same notifications',
    z
      .string()
      .regex(/^projects\/[\w.:-]+\/topics\/[\w.~+%-]+$/, { error: 'must be projects/PROJECT/topics/TOPIC' }),
  ),
  signalRate: positiveInteger('signals a second that the watcher may send to start passes', '100'),
  sweepInterval: duration('how often the watcher looks for lost and leftover workflows', '20s'),
  restAfter: duration('how long a resource must stay unchanged until a restart costs it no pass', '5m'),
  watchTimeout: duration('how often watches are renewed, which bounds a silent stall', '2m'),
  ...admissionSettings,
};

function controllersSetting(available: Controller[], defaults: Controller[]): Setting<Controller[]> {
  const names = available.map(({ name }) => name);
  const schema = z
    .string()
    .transform((list) => list.split(',').map((name) => name.trim()))
    .refine((list) => list.every((name) => names.includes(name)), {
      error: `must be some of: ${names.join(', ')}`,
    })
    .transform((list) => available.filter(({ name }) => list.includes(name)));
  const unasked = defaults.filter(({ optIn }) => !optIn);
  const fallback = namesOf(unasked.length > 0 ? unasked : defaults);
  return limiting({ placeholder: 'a,b', help: 'the controllers to run', schema, default: fallback });
}

/** As `--controllers` takes them. */
export function namesOf(controllers: Controller[]): string {
  return controllers.map(({ name }) => name).join(',');
}

export type AllSettings = typeof processSettings & { controllers: Setting<Controller[]> };
export type ProcessSettings = Values<AllSettings>;

/** The process's settings and those of every available controller. Without `--controllers`, the `defaults` that are not opt-in run. */
export function settingsFor(available: Controller[], defaults = available): AllSettings {
  const all = { controllers: controllersSetting(available, defaults), ...processSettings };
  for (const { name, settings } of available) {
    const taken = Object.keys(settings).find((key) => key in all || ['config', 'load'].includes(key));
    if (taken) throw new UsageError(`the controller "${name}" needs another name for its setting ${taken}`);
    Object.assign(all, settings);
  }
  return all;
}
