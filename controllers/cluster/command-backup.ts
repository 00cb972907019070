/** `pawl backup`. The request is an annotation, so RBAC decides who may make one, and no outage of Pawl loses it. */
import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { iso, isSuspended, keyText, printAs, remark, UsageError, type Invocation } from 'pawl';
import { BACKUP_REQUEST } from './domain/names.ts';
import { Clusters, type Cluster } from './domain/resource.ts';

const POLL_MS = 1_000;

function whyNoBackup(cluster: Cluster): string | undefined {
  if (!cluster.spec.backup) return 'has no spec.backup';
  if (cluster.spec.paused || isSuspended(cluster)) return 'is paused or suspended';
  return undefined;
}

/** It follows the annotation, since the backup for a later request answers this one too. */
async function awaitBackup(read: () => Promise<Cluster>): Promise<string> {
  let told = '';
  for (;;) {
    const { metadata, status } = await read();
    const id = metadata.annotations?.[BACKUP_REQUEST];
    if (!id) throw new Error(`the annotation ${BACKUP_REQUEST} was removed, which withdraws the request`);
    const { request, running } = status?.backup ?? {};
    if (request?.id === id && request.failure) throw new Error(`the backup failed: ${request.failure}`);
    if (request?.id === id && request.location) return request.location;
    const { state, message: held = '' } = status?.tasks?.find(({ name }) => name === 'backups') ?? {};
    if (request?.id === id && !running && state === 'Failed')
      throw new Error(`the backup cannot begin until this is fixed: ${held}`);
    const news = running ? `Backup ${running} is under way` : `Waiting for Pawl${held ? `: ${held}` : ''}`;
    if (news !== told) remark(news);
    told = news;
    await sleep(POLL_MS);
  }
}

export async function runBackup(invocation: Invocation<{ namespace?: string }>): Promise<void> {
  const { settings, flags, output } = invocation;
  if (typeof flags.cluster !== 'string' || !/^[a-z0-9][-a-z0-9]*$/.test(flags.cluster))
    throw new UsageError('--cluster must be the name of a TiDB Cluster');
  const key = { namespace: settings.namespace ?? 'default', name: flags.cluster };
  const kube = await invocation.kube();
  async function read(): Promise<Cluster> {
    const cluster = await kube.get(Clusters, key);
    const why = cluster ? whyNoBackup(cluster) : 'does not exist';
    if (!cluster || why) throw new Error(`Cluster ${keyText(key)} ${why ?? ''}`);
    return cluster;
  }

  const { uid } = (await read()).metadata;
  const id = `${iso(Date.now())}-${randomBytes(2).toString('hex')}`;
  await kube.patch(Clusters, key, { metadata: { uid, annotations: { [BACKUP_REQUEST]: id } } });
  const location = flags.detach ? undefined : await awaitBackup(read);
  printAs(output, { id, location }, () => [location ?? `Asked for a backup of Cluster ${keyText(key)}`]);
}
