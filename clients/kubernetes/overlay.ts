/** A cluster as it would be after some writes that were never sent. Reads go to the real API server, and are corrected. */
import { randomUUID } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { labelOf, type KubeObject } from '../../domain/kubernetes.ts';
import { secretContent } from '../../domain/owned.ts';
import { mergePatched, serverSideApplied, type Fields } from '../../domain/patches.ts';
import { toSecond } from '../../domain/text.ts';
import { addressOf } from './changes.ts';
import { KubeError, unlessAbsent, type Call } from './transport.ts';

type Stored = KubeObject & Fields;

/** Sends a read to the API server. */
export type Reader = (request: Call) => Promise<unknown>;

/** An object before and after a write. Either is absent if the object is. */
export interface Versions {
  before?: Stored;
  after?: Stored;
}

const now = (): string => toSecond(new Date().toISOString());

/** Whether one selector of a list, such as `a=b,c in (d,e),!f`, selects the object whose values `valueOf` gives. */
function selects(selector: unknown, valueOf: (name: string) => string | undefined): boolean {
  const requirements = typeof selector === 'string' ? (selector.match(/(?:[^,(]|\([^)]*\))+/g) ?? []) : [];
  return requirements.every((requirement) => {
    const [, not, name = '', operator, values = ''] =
      /^\s*(!)?\s*([^\s!=]+)\s*(!=|==?|in\b|notin\b)?\s*\(?([^)]*)/.exec(requirement) ?? [];
    const value = valueOf(name);
    if (!operator) return (value === undefined) === !!not;
    const listed = values.split(',').some((each) => each.trim() === value);
    return listed !== ['!=', 'notin'].includes(operator);
  });
}

function isListed(object: Stored, { query = {} }: Call): boolean {
  function field(path: string): string {
    const value = path.split('.').reduce<unknown>((outer, name) => (Object(outer) as Fields)[name], object);
    return typeof value === 'string' ? value : value === undefined ? '' : JSON.stringify(value);
  }
  return (
    selects(query.labelSelector, (name) => labelOf(object.metadata.labels ?? {}, name)) &&
    selects(query.fieldSelector, field)
  );
}

function created(body: Stored, name: string): Stored {
  const metadata = { name, uid: randomUUID(), resourceVersion: '1', creationTimestamp: now(), generation: 1 };
  return { ...body, metadata: { ...body.metadata, ...metadata }, status: {} };
}

/** What is left of an object that has been asked to go. A pod and a namespace take time, even with no finalizer. */
function deleted(object: Stored, collection: string): Stored | undefined {
  const lingers = /\/(pods|namespaces)$/.test(collection) || !!object.metadata.finalizers?.length;
  return lingers ? { ...object, metadata: { deletionTimestamp: now(), ...object.metadata } } : undefined;
}

function updated(before: Stored, { method, query, body }: Call, subresource?: string): Stored | undefined {
  const patched = (): unknown =>
    query?.fieldManager ? serverSideApplied(before, body) : mergePatched(before, body);
  const written = (method === 'PUT' ? body : patched()) as Stored;
  if (subresource === 'status') return { ...before, status: written.status };
  const { generation = 0, deletionTimestamp, finalizers } = before.metadata;
  if (deletionTimestamp && finalizers?.length && !written.metadata.finalizers?.length) return undefined;
  const next = generation + Number(!isDeepStrictEqual(before.spec, written.spec));
  return {
    ...written,
    metadata: { ...written.metadata, generation: next || undefined },
    status: before.status,
  };
}

export class Overlay {
  /** By kind, then by `namespace/name`. An object that has been deleted is `undefined`. */
  readonly #kinds = new Map<string, Map<string, Stored | undefined>>();

  /** Whether the result of this write can be worked out. It cannot for a token, or a call through the Service proxy. */
  static foresees({ path }: Call): boolean {
    const address = addressOf(path);
    return !!address && [undefined, 'status', 'eviction'].includes(address.subresource);
  }

  async read(request: Call, real: Reader): Promise<unknown> {
    const { collection = '', namespace, name, subresource } = addressOf(request.path) ?? {};
    const objects = this.#kinds.get(collection);
    if (!objects || subresource) return real(request);
    if (name !== undefined) {
      const key = `${namespace ?? ''}/${name}`;
      if (!objects.has(key)) return real(request);
      return objects.get(key) ?? Promise.reject(new KubeError(404, `"${name}" not found`));
    }
    const page = (await real(request)) as { items: Stored[] | null };
    const untouched = (page.items ?? []).filter(
      ({ metadata }) => !objects.has(`${metadata.namespace ?? ''}/${metadata.name}`),
    );
    const written = [...objects.values()].filter(
      (each) =>
        each && (namespace ?? each.metadata.namespace) === each.metadata.namespace && isListed(each, request),
    );
    return { ...page, items: request.query?.continue ? untouched : [...written, ...untouched] };
  }

  /** Makes the write here. It checks no precondition, since nothing else writes to the overlay. */
  async write(request: Call, real: Reader): Promise<Versions> {
    const { method, path } = request;
    const { collection = '', namespace, name: given, subresource } = addressOf(path) ?? {};
    const sent = request.body as Stored;
    const isText = collection === '/api/v1/secrets' && 'stringData' in sent;
    const body = isText ? (secretContent(sent as Record<string, object>) as Stored) : sent;
    const { name: chosen, generateName = '' } = Object(body.metadata) as {
      name?: string;
      generateName?: string;
    };
    const name = given ?? chosen ?? generateName + randomUUID().slice(0, 5);
    const own = given
      ? path.slice(0, (subresource && -subresource.length - 1) || undefined)
      : `${path}/${encodeURIComponent(name)}`;
    const read = await this.read({ method: 'GET', path: own }, real).catch(unlessAbsent);

    const key = `${namespace ?? ''}/${name}`;
    const objects = this.#kinds.get(collection) ?? new Map<string, Stored | undefined>();
    this.#kinds.set(collection, objects);
    // Another write to this object may have ended during the read.
    const before = objects.has(key) ? objects.get(key) : (read as Stored | undefined);
    if (before && !given) throw new KubeError(409, `"${name}" already exists`);
    if (!before && given && !request.query?.fieldManager) throw new KubeError(404, `"${name}" not found`);

    const removes = method === 'DELETE' || subresource === 'eviction';
    const after = !before
      ? created(body, name)
      : removes
        ? deleted(before, collection)
        : updated(before, { ...request, body }, subresource);
    objects.set(key, after);
    return { before, after };
  }
}
