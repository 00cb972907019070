import { status } from '@grpc/grpc-js';
import proto from '@temporalio/proto';
import { messageOf } from '../../domain/errors.ts';
import type { ReasonColumn } from '../../domain/lifecycle.ts';
import { REASON_ATTRIBUTE, SEARCH_ATTRIBUTES } from '../../domain/search-attributes.ts';
import type { Logger } from '../log.ts';
import { grpcCode, isCloud, type Temporal } from './connection.ts';

/** Each Temporal server caches the search attributes for up to a minute. This allows twice that. */
const CACHED_MS = 120_000;
const KEYWORD = proto.temporal.api.enums.v1.IndexedValueType.INDEXED_VALUE_TYPE_KEYWORD;
const REASON = REASON_ATTRIBUTE.name;
const ALL = [...SEARCH_ATTRIBUTES, REASON];
const REFUSALS = [
  status.PERMISSION_DENIED,
  status.UNIMPLEMENTED,
  status.UNAUTHENTICATED,
  status.INVALID_ARGUMENT,
];

/** Tries the attributes in a query, because a shared Temporal may refuse to list attributes that do exist. */
export async function hasSearchAttributes(
  temporal: Temporal,
  names: readonly string[] = ALL,
): Promise<boolean> {
  const query = names.map((name) => `${name} = "-"`).join(' AND ');
  try {
    await temporal.call(({ workflow }) => workflow.count(query));
    return true;
  } catch (error) {
    if (grpcCode(error) === status.INVALID_ARGUMENT) return false;
    throw error;
  }
}

async function missingSearchAttributes(temporal: Temporal): Promise<string[]> {
  const known = await Promise.all(ALL.map((name) => hasSearchAttributes(temporal, [name])));
  return ALL.filter((_, index) => !known[index]);
}

/**
 * The command with which an administrator adds the missing attributes; nothing if none is missing. It names no other
 * attribute, because `tcld` refuses the whole command if one exists.
 */
export async function registrationCommand(temporal: Temporal): Promise<string | undefined> {
  const missing = await missingSearchAttributes(temporal);
  if (missing.length === 0) return undefined;
  const [command, flags] = isCloud(temporal.config)
    ? ['tcld namespace search-attributes add', missing.map((name) => `--search-attribute ${name}=Keyword`)]
    : ['temporal operator search-attribute create', missing.map((name) => `--name ${name} --type Keyword`)];
  return [command, '--namespace', temporal.config.namespace, ...flags].join(' ');
}

/** All or none: a SQL store has ten Keyword columns for a namespace, and some of the five would use them up in vain. */
async function register(temporal: Temporal, names: readonly string[]): Promise<'added' | 'some exist'> {
  const searchAttributes = Object.fromEntries(names.map((name) => [name, KEYWORD]));
  const request = { namespace: temporal.config.namespace, searchAttributes };
  try {
    await temporal.call(() => temporal.connection.operatorService.addSearchAttributes(request));
    return 'added';
  } catch (error) {
    if (grpcCode(error) === status.ALREADY_EXISTS) return 'some exist';
    throw error;
  }
}

/** Knows whether workflows can be started with Pawl's search attributes, and registers them if it may. */
export class SearchAttributes {
  available = false;
  #hasReason = false;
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

  /** What workflows are to put in `PawlReason`, if it exists. */
  get reasonColumn(): ReasonColumn | undefined {
    if (!this.available || !this.#hasReason) return undefined;
    return this.temporal.config.codecs?.length ? 'cause' : 'reason';
  }

  ensure(): Promise<void> {
    return (this.#checking ??= this.#check().finally(() => (this.#checking = undefined)));
  }

  async #look(): Promise<void> {
    const [were, hadReason] = [this.available, this.#hasReason];
    this.#hasReason = await hasSearchAttributes(this.temporal);
    this.available = this.#hasReason || (await hasSearchAttributes(this.temporal, SEARCH_ATTRIBUTES));
    if ((this.available && !were) || (this.#hasReason && !hadReason)) this.#addedAt = performance.now();
  }

  async #check(): Promise<void> {
    await this.#look();
    if (this.#hasReason || this.#refused) return;

    // Temporal Cloud has no operator service for its customers.
    if (isCloud(this.temporal.config)) return this.#advise();
    try {
      // An older server refuses the whole request if it names an attribute that exists.
      if (!this.available && (await register(this.temporal, SEARCH_ATTRIBUTES)) === 'some exist') {
        const missing = (await missingSearchAttributes(this.temporal)).filter((name) => name !== REASON);
        if (missing.length > 0) await register(this.temporal, missing);
      }
      // By itself, so that a namespace with room for only five still gets those.
      await register(this.temporal, [REASON]);
    } catch (error) {
      if (!REFUSALS.some((code) => code === grpcCode(error))) throw error;
      await this.#look();
      return this.#advise(messageOf(error));
    }
    this.#addedAt = performance.now();
    await this.#look();
  }

  /** Logs the advice once. Later checks only look whether someone has followed it. */
  async #advise(error?: string): Promise<void> {
    const command = await registrationCommand(this.temporal);
    if (!command) return;
    this.#refused = true;
    this.log.warn(
      { error },
      `working without ${this.available ? 'the column of reasons' : 'search attributes'}; an administrator can add ${this.available ? 'it' : 'them'} with: ${command}`,
    );
  }
}
