import {
  FIELD_MANAGER,
  Pods,
  type Key,
  type KubeObject,
  type ResourceType,
} from '../../domain/kubernetes.ts';
import type { Change } from '../../domain/writes.ts';
import { withDeadline } from '../async.ts';
import { currentDoor, throughDoor, type Door } from '../door.ts';
import { noteSecrets } from '../secrets.ts';
import { changeBy } from './changes.ts';
import type { Kubeconfig } from './credentials.ts';
import { retrying, toKeepPlace, whenThrottled } from './retry.ts';
import { hasCode, KubeError, unlessAbsent, Transport, type Call, type Request } from './transport.ts';
import { watch, type WatchEventType, type WatchOptions } from './watch.ts';

const REQUEST_TIMEOUT_MS = 20_000;
export const PAGE_SIZE = 500;

/** Which objects a list or watch covers. With no `namespace`, it covers all. */
export interface Selection {
  namespace?: string;
  labelSelector?: string;
  fieldSelector?: string;
}

/** Any object with a name. The second form lets an object literal have more fields. */
type NewObject = { metadata: Key } | { metadata: Key & Record<string, unknown>; [field: string]: unknown };

type Version = Partial<KubeObject['metadata']> & Key & { uid: string; resourceVersion: string };

interface Page<T = KubeObject> {
  metadata: { resourceVersion: string; continue?: string };
  items: T[];
}

/** Escapes a name as one path segment. `.` and `..` are refused, because URL parsing would resolve them. */
function segment(name: string): string {
  if (/^\.{0,2}$/.test(name)) throw new KubeError(400, `"${name}" is not a valid name`);
  return encodeURIComponent(name);
}

function versionPath({ apiVersion }: ResourceType): string {
  return `${apiVersion.includes('/') ? '/apis' : '/api'}/${apiVersion}`;
}

function pathOf(type: ResourceType, { namespace, name }: Partial<Key>, subresource?: string): string {
  return [
    versionPath(type),
    ...(type.namespaced && namespace !== undefined ? ['namespaces', segment(namespace)] : []),
    type.plural,
    ...(name === undefined ? [] : [segment(name)]),
    ...(subresource ? [subresource] : []),
  ].join('/');
}

function withKind({ apiVersion, kind }: ResourceType, object: object): object {
  return { apiVersion, kind, ...object };
}

function listRequest(
  type: ResourceType,
  { namespace, ...selectors }: Selection,
  query: Request['query'],
): Call {
  return { method: 'GET', path: pathOf(type, { namespace }), query: { ...selectors, ...query }, list: true };
}

/** An access review is a POST, but changes nothing. */
function isReview({ path }: Call): boolean {
  return path.startsWith('/apis/authorization.k8s.io/');
}

/** For `.catch`: the object with the uid in the precondition is gone (404), or another object has its name (409). */
function unlessGone(error: unknown): void {
  if (!hasCode(error, 404, 409)) throw error;
}

/**
 * The Kubernetes API. Every request has a deadline. A read is tried again if the server throttles it, and a write never
 * is.
 *
 * @example
 * const pods = await step.kube.list(Pods, { namespace: 'db', labelSelector: 'app=web' });
 * for (const pod of pods.filter(isFinished)) await step.kube.delete(Pods, pod.metadata);
 */
export class Kube {
  constructor(
    private readonly transport: Transport,
    private readonly signal?: AbortSignal,
    private readonly door?: Door,
  ) {}

  /** The API server's address, without any password. */
  get server(): string {
    return this.transport.server;
  }

  /** A client on the same connections whose requests abort with `signal`. In a step, its writes are still fenced. */
  withSignal(signal: AbortSignal, door = this.door): Kube {
    return new Kube(this.transport, signal, door);
  }

  /** A client on the same connections on which every write fails, whatever the credentials would allow. */
  readOnly(): Kube {
    const permit = (description: string): Promise<void> =>
      Promise.reject(new Error(`a read-only client may not ${description}`));
    return new Kube(this.transport, this.signal, { permit });
  }

  /** Closes the connections of a client from `connect`. */
  close(): void {
    this.transport.close();
  }

  /** Reads one object, or `undefined` if there is none. */
  get<T extends KubeObject>(type: ResourceType<T>, key: Key): Promise<T | undefined> {
    return this.#call<T>(type, { method: 'GET', path: pathOf(type, key) }).catch(unlessAbsent);
  }

  /** Reads JSON from any path, such as a Service behind the API server's proxy. The caller escapes the path. */
  getPath(path: string, maxMiB?: number): Promise<unknown> {
    return this.#call({}, { method: 'GET', path, maxMiB });
  }

  /** Like `getPath`, for a write. */
  postPath(path: string, body: object, maxMiB?: number): Promise<unknown> {
    return this.#call({}, { method: 'POST', path, body, maxMiB });
  }

  /** Whether the API server serves this kind. It asks discovery, which needs no permission. */
  async serves(type: ResourceType): Promise<boolean> {
    const request = { method: 'GET', path: versionPath(type) } as const;
    const served = await this.#call<{ resources: { name: string }[] }>(type, request).catch(unlessAbsent);
    return served?.resources.some(({ name }) => name === type.plural) ?? false;
  }

  /** Like `get`, but the reply is much smaller for a large object such as a Node. */
  getMetadata(type: ResourceType, key: Key): Promise<KubeObject | undefined> {
    const headers = { accept: 'application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1' };
    const path = pathOf(type, key);
    return this.#call<KubeObject>(type, { method: 'GET', path, headers }).catch(unlessAbsent);
  }

  /** Reads every selected object, as it is now. */
  async list<T extends KubeObject>(type: ResourceType<T>, selection: Selection = {}): Promise<T[]> {
    const items: T[] = [];
    await this.each(type, selection, (item) => items.push(item));
    return items;
  }

  /** Lists from the API server's cache. That is cheap in any cluster but may lag, so never act on this list alone. */
  async listCached<T extends KubeObject>(type: ResourceType<T>, selection: Selection): Promise<T[]> {
    return (await this.#call<Page<T>>(type, listRequest(type, selection, { resourceVersion: '0' }))).items;
  }

  /** One page of a list, with only each object's metadata. `query` takes any parameter of a list. */
  async listMetadata(type: ResourceType, selection: Selection, query: Request['query']): Promise<Page> {
    const accept = 'application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json';
    const request = { ...listRequest(type, selection, query), headers: { accept } };
    const page = await this.#call<Omit<Page, 'items'> & { items: KubeObject[] | null }>(type, request);
    // An empty list of metadata has null for its items, unlike any other list.
    return { metadata: page.metadata, items: page.items ?? [] };
  }

  /** Visits a consistent list a page at a time, and returns the resourceVersion to watch from. */
  async each<T extends KubeObject>(
    type: ResourceType<T>,
    selection: Selection,
    visit: (item: T) => void,
    onRetry?: (error: unknown, retry: number) => void,
  ): Promise<string> {
    let page: Page<T> | undefined;
    do {
      const request = listRequest(type, selection, { limit: PAGE_SIZE, continue: page?.metadata.continue });
      const read = (): Promise<Page<T>> => this.#once(type, request);
      page = await retrying(page ? toKeepPlace : whenThrottled, this.signal, read, onRetry);
      for (const item of page.items) visit(item);
    } while (page.metadata.continue);
    return page.metadata.resourceVersion;
  }

  /** Creates an object and returns it as stored. It fails with 409 if the name is taken. */
  create<T extends KubeObject>(type: ResourceType<T>, object: NewObject): Promise<T> {
    const path = pathOf(type, { namespace: object.metadata.namespace });
    return this.#call(type, { method: 'POST', path, body: withKind(type, object) });
  }

  /** Writes the whole object. It fails with 409 unless the stored object still has the same `resourceVersion`. */
  replace<T extends KubeObject>(type: ResourceType<T>, object: T, subresource?: 'status'): Promise<T> {
    const path = pathOf(type, object.metadata, subresource);
    return this.#call(type, { method: 'PUT', path, body: withKind(type, object) });
  }

  /** A JSON merge patch. A `uid` or `resourceVersion` in its metadata is a precondition. */
  patch<T extends KubeObject>(
    type: ResourceType<T>,
    key: Key,
    patch: object,
    subresource?: 'status',
  ): Promise<T> {
    const headers = { 'content-type': 'application/merge-patch+json' };
    return this.#call(type, { method: 'PATCH', path: pathOf(type, key, subresource), headers, body: patch });
  }

  /** Server-side apply, forced. It creates the object, or sets the given fields and makes Pawl their manager. */
  apply<T extends KubeObject>(type: ResourceType<T>, object: NewObject): Promise<T> {
    return this.#call(type, {
      method: 'PATCH',
      path: pathOf(type, object.metadata),
      query: { fieldManager: FIELD_MANAGER, force: true },
      headers: { 'content-type': 'application/apply-patch+yaml' },
      body: withKind(type, object),
    });
  }

  /** Patches the status of exactly this version of an object, and fails with 409 if the object has changed. */
  patchStatus<T extends KubeObject>(type: ResourceType<T>, object: KubeObject, status: object): Promise<T> {
    const { resourceVersion } = object.metadata;
    return this.patch(type, object.metadata, { metadata: { resourceVersion }, status }, 'status');
  }

  /** Deletes the object with this uid. It also succeeds if that object is gone, or another object has its name. */
  async delete(type: ResourceType, key: Key & { uid: string }, gracePeriodSeconds?: number): Promise<void> {
    const body = { preconditions: { uid: key.uid }, gracePeriodSeconds };
    await this.#call(type, { method: 'DELETE', path: pathOf(type, key), body }).catch(unlessGone);
  }

  /** Deletes exactly this version of an object. It fails with 409 if the object has changed, and 404 if it is gone. */
  async deleteUnchanged(type: ResourceType, { metadata }: { metadata: Version }): Promise<void> {
    const body = { preconditions: { uid: metadata.uid, resourceVersion: metadata.resourceVersion } };
    await this.#call(type, { method: 'DELETE', path: pathOf(type, metadata), body });
  }

  /** Evicts the pod with this uid, and also succeeds if that pod is gone. A disruption budget refuses with 429. */
  async evict({ namespace, name, uid }: Key & { uid: string }): Promise<void> {
    const body = {
      apiVersion: 'policy/v1',
      kind: 'Eviction',
      metadata: { namespace, name },
      deleteOptions: { preconditions: { uid } },
    };
    const path = pathOf(Pods, { namespace, name }, 'eviction');
    await this.#call(Pods, { method: 'POST', path, body }).catch(unlessGone);
  }

  /** Resolves when the server ends the watch; rejects on an error event, a broken line or a stall. */
  watch<T extends KubeObject>(
    type: ResourceType<T>,
    { namespace, ...options }: Selection & WatchOptions,
    visit: (event: WatchEventType, object: T) => void,
  ): Promise<void> {
    return watch(
      this.transport,
      { path: pathOf(type, { namespace }), lossless: type.lossless, signal: this.signal },
      options,
      (event, object) => visit(event, object as T),
    );
  }

  #call<T>(type: Partial<Pick<ResourceType, 'kind' | 'lossless'>>, request: Call): Promise<T> {
    const door = currentDoor(this.door);
    if (request.method === 'GET' || isReview(request) || door?.pretend)
      return retrying(whenThrottled, this.signal, () => this.#once(type, request));

    const description = `${request.method} ${request.path}`;
    const lastCheck = door && ((): Promise<void> => door.permit(description));
    const recordAs = (reply: T): Change | undefined => changeBy(type.kind, request, reply);
    return throughDoor(description, () => this.#once<T>(type, { ...request, lastCheck }), { door, recordAs });
  }

  async #once<T>(
    { kind, lossless }: Partial<Pick<ResourceType, 'kind' | 'lossless'>>,
    request: Call,
  ): Promise<T> {
    const send = async (call: Call): Promise<unknown> => {
      const reply = await withDeadline(this.signal, REQUEST_TIMEOUT_MS, (signal) =>
        this.transport.json({ ...call, lossless, signal }),
      );
      noteSecrets(call.path, reply);
      return reply;
    };
    noteSecrets(request.path, request.body);
    const door = isReview(request) ? undefined : currentDoor(this.door);
    return (await (door?.pretend?.(this.server, kind, { ...request, lossless }, send) ?? send(request))) as T;
  }
}

/** A client for another cluster. Inside a step, its writes are fenced like those of `step.kube`. */
export function connect(
  config: Kubeconfig,
  { userAgent, maxReplyMiB }: { userAgent?: string; maxReplyMiB?: number } = {},
): Kube {
  return new Kube(new Transport(config, userAgent, maxReplyMiB));
}
