/** KMS keys and aliases. No key material is ever asked for. */
import pRetry from 'p-retry';
import type { KmsKey } from '../domain/keys.ts';
import type { Aws } from './aws.ts';
import { isCode, unlessCode } from './cloud-error.ts';

const DELETION_WINDOW_DAYS = 30;
const unlessMissing = unlessCode('NotFoundException');

export class Keys {
  constructor(private readonly aws: Aws) {}

  /** By id, ARN or alias. Without its tags, which a customer's key may not let us read. */
  async describe(KeyId: string): Promise<Omit<KmsKey, 'tags'> | undefined> {
    const reply = await this.aws
      .call('kms', `describe key ${KeyId}`, (kms, options) => kms.describeKey({ KeyId }, options))
      .catch(unlessMissing);
    if (!reply) return undefined;
    const { Arn = '', KeyState = '', CreationDate } = reply.KeyMetadata ?? {};
    return { arn: Arn, state: KeyState, createdAt: CreationDate?.getTime() ?? 0 };
  }

  async get(id: string): Promise<KmsKey | undefined> {
    const key = await this.describe(id);
    if (!key) return undefined;
    const { Tags = [] } = await this.aws.call('kms', `read the tags of key ${key.arn}`, (kms, options) =>
      kms.listResourceTags({ KeyId: key.arn }, options),
    );
    return { ...key, tags: Object.fromEntries(Tags.map(({ TagKey = '', TagValue }) => [TagKey, TagValue])) };
  }

  /** The ARNs of keys with all of these tags. A new key can take minutes to show. */
  async search(tags: Record<string, string>): Promise<string[]> {
    const TagFilters = Object.entries(tags).map(([Key, value]) => ({ Key, Values: [value] }));
    const arns: string[] = [];
    let PaginationToken: string | undefined;
    do {
      const request = { ResourceTypeFilters: ['kms:key'], TagFilters, PaginationToken };
      const page = await this.aws.call('tagging', 'search for keys by tag', (tagging, options) =>
        tagging.getResources(request, options),
      );
      arns.push(...(page.ResourceTagMappingList ?? []).flatMap(({ ResourceARN }) => ResourceARN ?? []));
      PaginationToken = page.PaginationToken;
    } while (PaginationToken);
    return arns;
  }

  /** Not idempotent: every call makes another key. */
  async create(Description: string, tags: Record<string, string>): Promise<string> {
    const Tags = Object.entries(tags).map(([TagKey, TagValue]) => ({ TagKey, TagValue }));
    const { KeyMetadata } = await this.aws.call('kms', 'create a key', (kms, options) =>
      kms.createKey({ Description, Tags }, options),
    );
    return KeyMetadata?.Arn ?? '';
  }

  /** If the alias exists, it keeps its target. */
  async alias(AliasName: string, TargetKeyId: string): Promise<void> {
    const attempt = (): Promise<unknown> =>
      this.aws
        .call('kms', `create ${AliasName}`, (kms, options) =>
          kms.createAlias({ AliasName, TargetKeyId }, options),
        )
        .catch(unlessCode('AlreadyExistsException'));
    // KMS may not know a new key for a moment. Retry here, since the step's next attempt could not find it either.
    await pRetry(attempt, {
      retries: 4,
      minTimeout: 250,
      shouldRetry: ({ error }) => isCode(error, 'NotFoundException'),
    });
  }

  async dropAlias(AliasName: string): Promise<void> {
    await this.aws
      .call('kms', `delete ${AliasName}`, (kms, options) => kms.deleteAlias({ AliasName }, options))
      .catch(unlessMissing);
  }

  async scheduleDeletion(arn: string): Promise<void> {
    // Send the id, not the ARN, because an id can only name a key of this account.
    const KeyId = arn.slice(arn.indexOf('/') + 1);
    await this.aws.call('kms', `schedule the deletion of key ${arn}`, (kms, options) =>
      kms.scheduleKeyDeletion({ KeyId, PendingWindowInDays: DELETION_WINDOW_DAYS }, options),
    );
  }
}
