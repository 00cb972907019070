/** Admission webhooks: what the API server asks, what Pawl answers, and how a webhook is registered. */
import * as z from 'zod';
import { apiGroup, resourceType, type KubeObject, type ResourceType } from './kubernetes.ts';

/** The API server gives up on a webhook after this long. */
export const ADMISSION_TIMEOUT_MS = 10_000;

/** The path of a webhook ends in this for the namespaces whose requests go ahead while it cannot answer. */
export const OPTIONAL_SUFFIX = '/optional';

type Operation = 'CREATE' | 'UPDATE' | 'DELETE' | 'CONNECT';

/** Which requests a webhook is asked about. */
export interface WebhookRule {
  /** Lower-case letters, digits and dashes. */
  name: string;
  resource: ResourceType;
  subresource?: string;
  operations: Operation[];
}

/** A request that the API server will carry out only if the webhook allows it. */
export interface AdmissionRequest {
  operation: Operation;
  namespace?: string;
  /** Empty for a new object whose name the API server will generate. */
  name: string;
  /** The request will change nothing, so the webhook must not either. */
  dryRun: boolean;
  userInfo: { username?: string; groups?: string[] };
  /** What was sent, such as the new object or an Eviction. It is unchecked. */
  object?: unknown;
  /** The stored object, for UPDATE and DELETE. */
  oldObject?: unknown;
}

/** A webhook's answer. kubectl prints the `warnings` and the `message`. */
export type Verdict = { warnings?: string[] } & (
  | { allowed: true }
  | {
      allowed: false;
      message: string;
      /** 429 asks the client to try again later. The default is 403. */
      code?: 403 | 429;
    }
);

export const admissionReview = z.object({
  request: z.object({
    uid: z.string(),
    operation: z.enum(['CREATE', 'UPDATE', 'DELETE', 'CONNECT']),
    resource: z.object({ group: z.string().default(''), resource: z.string() }),
    subResource: z.string().optional(),
    namespace: z.string().optional(),
    name: z.string().default(''),
    dryRun: z.boolean().default(false),
    userInfo: z
      .object({ username: z.string().optional(), groups: z.array(z.string()).optional() })
      .default({}),
    object: z.unknown().optional(),
    oldObject: z.unknown().optional(),
  }),
});

export type Review = z.output<typeof admissionReview>['request'];

/** A registration that someone has edited may send other requests too. */
export function isAskedFor({ resource, subresource = '', operations }: WebhookRule, review: Review): boolean {
  return (
    review.resource.group === apiGroup(resource) &&
    review.resource.resource === resource.plural &&
    (review.subResource ?? '') === subresource &&
    operations.includes(review.operation)
  );
}

export function reviewReply(uid: string, verdict: Verdict): object {
  const { allowed, warnings } = verdict;
  const status = verdict.allowed
    ? undefined
    : {
        code: verdict.code ?? 403,
        reason: verdict.code === 429 ? 'TooManyRequests' : 'Forbidden',
        message: verdict.message,
      };
  return {
    apiVersion: 'admission.k8s.io/v1',
    kind: 'AdmissionReview',
    response: { uid, allowed, warnings, status },
  };
}

/** The part of a webhook's registration that is the same in every installation. The Helm chart reads it too. */
export interface Registration {
  path: string;
  /** The requests are for a namespaced kind. */
  namespaced: boolean;
  webhook: { name: string } & Record<string, unknown>;
}

export function registrationOf(controller: string, rule: WebhookRule): Registration {
  const { name, resource, subresource, operations } = rule;
  return {
    path: `/${controller}/${name}`,
    namespaced: resource.namespaced,
    webhook: {
      name: `${name}.${controller}.pawl.dev`,
      admissionReviewVersions: ['v1'],
      sideEffects: 'NoneOnDryRun',
      timeoutSeconds: ADMISSION_TIMEOUT_MS / 1000,
      rules: [
        {
          apiGroups: [apiGroup(resource)],
          apiVersions: [resource.apiVersion.split('/').at(-1)],
          resources: [subresource ? `${resource.plural}/${subresource}` : resource.plural],
          operations,
        },
      ],
    },
  };
}

interface ClientConfig {
  url?: string;
  service?: { namespace: string; name: string; path?: string };
  caBundle?: string;
}

export type WebhookConfiguration = KubeObject & { webhooks?: { name: string; clientConfig: ClientConfig }[] };

export const WebhookConfigurations = resourceType<WebhookConfiguration>(
  'admissionregistration.k8s.io/v1',
  'ValidatingWebhookConfiguration',
  'validatingwebhookconfigurations',
  'Cluster',
);

/** Where an installation's webhooks are served, and for whom. */
export interface WebhookSite {
  clientConfig(path: string): ClientConfig;
  /** Besides kube-system, the namespaces whose requests go ahead while the webhook cannot answer. */
  optionalIn: string[];
  clusterName?: string;
  /** The installation's `--namespace`. */
  namespace?: string;
}

/** `pawl uninstall` knows an installation's webhooks by these annotations. */
export const CLUSTER_NAME_ANNOTATION = 'pawl.dev/cluster-name';
export const NAMESPACE_ANNOTATION = 'pawl.dev/namespace';

/**
 * Each webhook is registered twice, because a failure policy cannot depend on the namespace. An outage must not block
 * requests in kube-system, or those that would bring the webhook back.
 */
export function webhookConfiguration(
  metadata: { name: string; labels?: Record<string, string> },
  registrations: Registration[],
  site: WebhookSite,
): { metadata: { name: string } } & Record<string, unknown> {
  const { clusterName = '', namespace = '' } = site;
  const key = 'kubernetes.io/metadata.name';
  const values = [...new Set(['kube-system', ...site.optionalIn])];
  const selector = (operator: string): object => ({
    matchExpressions: [
      { key, operator, values },
      ...(namespace ? [{ key, operator: 'In', values: [namespace] }] : []),
    ],
  });
  const webhooks = registrations.flatMap(({ path, namespaced, webhook }): object[] => {
    const required = { ...webhook, clientConfig: site.clientConfig(path), failurePolicy: 'Fail' };
    if (!namespaced) return [required];
    return [
      { ...required, namespaceSelector: selector('NotIn') },
      {
        ...webhook,
        name: `optional.${webhook.name}`,
        clientConfig: site.clientConfig(path + OPTIONAL_SUFFIX),
        failurePolicy: 'Ignore',
        namespaceSelector: selector('In'),
      },
    ];
  });
  const annotations = { [CLUSTER_NAME_ANNOTATION]: clusterName, [NAMESPACE_ANNOTATION]: namespace };
  const { apiVersion, kind } = WebhookConfigurations;
  const annotated = { ...metadata, annotations };
  return { apiVersion, kind, metadata: annotated, webhooks };
}

/** Whether an entry of a configuration is one of this controller's webhooks. */
export function isWebhookOf(controller: string, { name }: { name: string }): boolean {
  return name.endsWith(`.${controller}.pawl.dev`);
}
