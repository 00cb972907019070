/** The key that encrypts the volumes: either the customer's, which Pawl only reads, or the Cluster's own. */
import { allOf, Namespaces } from 'pawl';
import { CloudError, isCode } from '../../clients/cloud-error.ts';
import { Keys } from '../../clients/kms.ts';
import { READY, waitFor } from '../../domain/graph.ts';
import {
  aliasOf,
  chooseKey,
  isDoomed,
  isInherited,
  mayBeUnseen,
  ourKeys,
  type KeySearch,
  type KmsKey,
} from '../../domain/keys.ts';
import { assertOurs, isOurs, keyNamesOf } from '../../domain/names.ts';
import { Refusal } from '../../domain/refusal.ts';
import { Clusters } from '../../domain/resource.ts';
import { keySource } from '../../domain/storage.ts';
import type { Survey } from '../survey.ts';
import { defineTask, later, write, type Write } from '../task.ts';
import { volumesInNamespace } from '../volumes.ts';

const UNSEEN = waitFor('KeyRequested', 'a key was requested less than 5 minutes ago and does not show yet');

/** Volumes may be encrypted with the key, so Pawl never replaces it. */
function assertEnabled<K extends { state: string }>(id: string, key: K | undefined): asserts key is K {
  if (key?.state === 'Enabled') return;
  throw new Refusal(
    'KeyUnavailable',
    `key ${id} is ${key?.state ?? 'missing'}, and is never replaced: restore it`,
  );
}

async function customerKey(survey: Survey): Promise<string> {
  const id = survey.cluster.spec.encryption?.keyId;
  if (!id)
    throw new Refusal(
      'Invalid',
      'the cmek flag needs spec.encryption.keyId: create the Cluster again with one',
    );
  if (survey.planeSpec.provider !== 'eks') return id;
  // By ARN once that is known, since an alias can be pointed at another key.
  const key = await new Keys(survey.aws).describe(survey.cluster.status?.kms?.arn ?? id);
  assertEnabled(id, key);
  return key.arn;
}

async function search({ aws, cluster }: Survey): Promise<KeySearch> {
  const names = keyNamesOf(cluster);
  const keys = new Keys(aws);
  const [aliased, arns] = await Promise.all([keys.get(aliasOf(names)), keys.search(names.tags)]);
  const recordedArn = cluster.status?.kms?.arn;
  const others = [...new Set([...arns, recordedArn])].flatMap((arn) =>
    arn && arn !== aliased?.arn ? arn : [],
  );
  const found = [aliased, ...(await allOf(others.map((arn) => keys.get(arn))))].filter(
    (key) => key !== undefined,
  );
  return { aliased, recorded: found.find(({ arn }) => arn === recordedArn), tagged: found };
}

function creating({ aws, cluster, means: { control } }: Survey): Write {
  const names = keyNamesOf(cluster);
  return write(`create a key and ${aliasOf(names)}`, async () => {
    const keys = new Keys(aws);
    // The patch succeeds only on the version of the Cluster for which the search was made. So however many attempts
    // overlap, only one creates a key.
    const requested = await control.patchStatus(Clusters, cluster, {
      kms: { requestedAt: new Date().toISOString() },
    });
    const arn = await keys
      .create(`Volumes of TiDB Cluster ${names.owner}`, names.tags)
      .catch(async (error: unknown) => {
        // AWS refused the request, so there is no key to wait for.
        if ((error instanceof CloudError && error.permanent) || isCode(error, 'ThrottlingException')) {
          await control.patchStatus(Clusters, requested, { kms: { requestedAt: null } });
        }
        throw error;
      });
    await keys.alias(aliasOf(names), arn);
  });
}

function scheduling({ aws }: Survey, arn: string): Write {
  return write(`schedule the deletion of key ${arn}`, () => new Keys(aws).scheduleDeletion(arn));
}

/** `arn` is returned only once the choice of key is final. */
async function planOwnKey(survey: Survey): Promise<{ arn?: string; writes: Write[] }> {
  const names = keyNamesOf(survey.cluster);
  const { arn: recordedArn, requestedAt } = survey.cluster.status?.kms ?? {};
  const found = await search(survey);
  if (found.aliased) assertOurs(names, `The key of ${aliasOf(names)}`, found.aliased.tags);
  if (recordedArn) assertEnabled(recordedArn, found.recorded);
  const { winner, losers } = chooseKey(names, found);
  if (!winner) return { writes: mayBeUnseen(requestedAt, Date.now()) ? [] : [creating(survey)] };

  assertEnabled(winner.arn, winner);
  if (found.aliased) return { arn: winner.arn, writes: losers.map(({ arn }) => scheduling(survey, arn)) };
  return {
    writes: [write(`create ${aliasOf(names)}`, () => new Keys(survey.aws).alias(aliasOf(names), winner.arn))],
  };
}

/** Called after the Cluster's volumes are disposed of. Any disk that is left may be encrypted with the key. */
async function mustKeep(survey: Survey, key: KmsKey | undefined): Promise<boolean> {
  const { cluster, names } = survey;
  if (cluster.status?.dataRetention !== 'Delete' || survey.planeIsGone) return true;
  // Another Cluster's volumes count too, since it may have reused ours.
  if ((await volumesInNamespace(survey)).length > 0) return true;
  const namespace = await survey.plane.get(Namespaces, { name: names.namespace });
  return key !== undefined && isInherited(key, cluster, namespace);
}

export const kmsKey = defineTask({
  applies: (survey) => keySource(survey) !== undefined,
  observe: async (survey) =>
    keySource(survey) === 'own' ? planOwnKey(survey) : { arn: await customerKey(survey), writes: [] },
  facts: ({ arn }, { cluster }) => (arn ? { kms: { ...cluster.status?.kms, arn } } : undefined),
  ensure: ({ writes }) => writes,
  ready: ({ arn }) => (arn ? READY : UNSEEN),

  async destroy(survey) {
    const { cluster } = survey;
    const names = keyNamesOf(cluster);
    // A Cluster that has not taken the volumes has not taken their key.
    if (keySource(survey) !== 'own' || (cluster.spec.reuse && !cluster.status?.reuse)) return [];
    const found = await search(survey);
    const { winner, losers } = chooseKey(names, found);
    if (await mustKeep(survey, winner)) return losers.map(({ arn }) => scheduling(survey, arn));
    const keys = ourKeys(names, found);
    if (keys.length === 0 && mayBeUnseen(cluster.status?.kms?.requestedAt, Date.now())) return UNSEEN;
    const dropAlias = write(`delete ${aliasOf(names)}`, () => new Keys(survey.aws).dropAlias(aliasOf(names)));
    return [
      ...keys.filter((key) => !isDoomed(key)).map(({ arn }) => scheduling(survey, arn)),
      ...(found.aliased && isOurs(names, found.aliased.tags) ? [later(dropAlias)] : []),
    ];
  },
});
