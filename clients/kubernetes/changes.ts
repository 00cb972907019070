import { titleOf } from '../../domain/identity.ts';
import type { KubeObject } from '../../domain/kubernetes.ts';
import type { Change } from '../../domain/writes.ts';
import type { Call } from './transport.ts';

const PATH =
  /^(\/(?:api|apis\/[^/]+)\/[^/]+\/)(?:namespaces\/([^/]+)\/(?!(?:status|finalize)$))?([^/]+)(?:\/([^/]+))?(?:\/(.+))?$/;
const VERBS = { GET: 'get', POST: 'create', PUT: 'update', PATCH: 'update', DELETE: 'delete' };

interface Address {
  /** The path that lists the kind in every namespace. */
  collection: string;
  namespace?: string;
  name?: string;
  subresource?: string;
}

/** What a request's path is about, if it is about objects. */
export function addressOf(path: string): Address | undefined {
  const [, version, namespace, plural = '', name, subresource] = PATH.exec(path) ?? [];
  if (!version) return undefined;
  return { collection: version + plural, namespace, name: name && decodeURIComponent(name), subresource };
}

const metadataOf = (object: unknown): Partial<KubeObject['metadata']> =>
  Object((Object(object) as Partial<KubeObject>).metadata) as object;

/** What a write that succeeded has changed. Status and Events are reports, and not changes. */
export function changeBy(kind: string | undefined, request: Call, reply: unknown): Change | undefined {
  const { method, path, query, body } = request;
  if (!kind) return { verb: method.toLowerCase(), object: path };
  const { namespace, name, subresource } = addressOf(path) ?? {};
  const [sent, stored] = [metadataOf(body), metadataOf(reply)];
  const unchanged = !!sent.resourceVersion && sent.resourceVersion === stored.resourceVersion;
  if (unchanged || kind === 'Event' || subresource === 'status') return undefined;

  const object = titleOf(kind, { namespace, name: name ?? stored.name ?? '' });
  if (subresource === 'eviction') return { verb: 'evict', object };
  const verb = query?.fieldManager ? 'apply' : VERBS[method];
  return { verb, object: subresource ? `the ${subresource} of ${object}` : object };
}
