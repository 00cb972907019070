import { status } from '@grpc/grpc-js';
import proto from '@temporalio/proto';
import { messageOf } from '../../domain/errors.ts';
import { SEARCH_ATTRIBUTES } from '../../domain/search-attributes.ts';
import type { Logger } from '../log.ts';
import { grpcCode, type Temporal } from './connection.ts';

/** Each Temporal server caches the search attributes for up to a minute. This allows twice that. */
const CACHED_MS = 120_000;
const KEYWORD = proto.temporal.api.enums.v1.IndexedValueType.INDEXED_VALUE_TYPE_KEYWORD;
const REFUSALS = [
  status.PERMISSION_DENIED,
  status.UNIMPLEMENTED,
  status.UNAUTHENTICATED,
  status.INVALID_ARGUMENT,
];

/** Tries the attributes in a query, because a shared Temporal may refuse to list attributes that do exist. */
export async function hasSearchAttributes(temporal: Temporal): Promise<boolean> {
  const query = SEARCH_ATTRIBUTES.map((name) => `${name} = "-"`).join(' AND ');
  try {
    await temporal.call(({ workflow }) => workflow.count(query));
    return true;
  } catch (error) {
    if (grpcCode(error) === status.INVALID_ARGUMENT) return false;
    throw error;
  }
}

export function registrationCommand(namespace: string): string {
  const attributes = SEARCH_ATTRIBUTES.map((name) => `--name ${name} --type Keyword`).join(' ');
  return `temporal operator search-attribute create --namespace ${namespace} ${attributes}`;
}

/** Knows whether workflows can be started with Pawl's search attributes, and registers them if it may. */
export class SearchAttributes {
  available = false;
  #refused = false;
  #addedAt = performance.now();
  #checking?: Promise<void>;

  constructor(
    private readonly temporal: Temporal,
    private readonly log: Logger,
  ) {}

  /** Whether the attributes were added so recently that a server may still refuse them from its cache. */
  get areNew(): boolean {
    return performance.now() - this.#addedAt < CACHED_MS;
  }

  ensure(): Promise<void> {
    return (this.#checking ??= this.#check().finally(() => (this.#checking = undefined)));
  }

  async #check(): Promise<void> {
    const were = this.available;
    this.available = await hasSearchAttributes(this.temporal);
    if (this.available && !were) this.#addedAt = performance.now();
    if (this.available || this.#refused) return;

    const { namespace } = this.temporal.config;
    const { operatorService } = this.temporal.connection;
    try {
      // One by one, since a request that names an existing attribute can be refused whole.
      for (const name of SEARCH_ATTRIBUTES) {
        const request = { namespace, searchAttributes: { [name]: KEYWORD } };
        await this.temporal
          .call(() => operatorService.addSearchAttributes(request))
          .catch((error: unknown) => {
            if (grpcCode(error) !== status.ALREADY_EXISTS) throw error;
          });
      }
    } catch (error) {
      if (!REFUSALS.some((code) => code === grpcCode(error))) throw error;
      this.#refused = true;
      this.log.warn(
        { error: messageOf(error) },
        `working without search attributes; an administrator can add them with: ${registrationCommand(namespace)}`,
      );
      return;
    }
    this.#addedAt = performance.now();
    this.available = await hasSearchAttributes(this.temporal);
  }
}
