import {
  isDeleting,
  keyText,
  Secrets,
  selectorText,
  type Condition,
  type Digester,
  type Key,
  type Watches,
} from 'pawl';
import { BACKED_UP, backupProblem } from './domain/backup-health.ts';
import type { Problem } from './domain/graph.ts';
import { TOKEN_AUTH_LABELS } from './domain/names.ts';
import { Accounts, Networks, Revisions } from './domain/references.ts';
import { Clusters } from './domain/resource.ts';
import { GROUP, type PlaneSpec } from './domain/schema.ts';

function accountOf(planeSpec: PlaneSpec | undefined): string | undefined {
  return planeSpec?.provider === 'kubernetes' ? undefined : planeSpec?.accountRef.name;
}

function failureIn(conditions: Condition[] = []): Problem | undefined {
  const { status, reason = '' } = conditions.find(({ type }) => type === BACKED_UP) ?? {};
  return status === 'False' ? { reason, message: '' } : undefined;
}

/** Only the control plane is watched. Data planes and clouds are polled by the workflow. */
export function watch(watches: Watches): Digester {
  const clusters = watches.watch(Clusters, {
    keep: ({ metadata, spec, status }) => ({
      namespace: metadata.namespace,
      name: metadata.name,
      network: spec.networkName ? { namespace: metadata.namespace, name: spec.networkName } : undefined,
      account: accountOf(spec.kubernetes),
      revision: spec.configRevisionRef?.name,
      deleting: metadata.deletionTimestamp !== undefined,
      backup: spec.backup && {
        lastGood: status?.backup?.lastGood,
        overdueAt: status?.backup?.overdueAt,
        failure: failureIn(status?.conditions),
      },
      // A change to these does not change the generation.
      metadata: [metadata.finalizers, ownEntries(metadata.labels), ownEntries(metadata.annotations)],
    }),
    affects: (each) => [each],
  });
  const onNetwork = clusters.index(({ network }) => network && keyText(network));
  const onAccount = clusters.index(({ account }) => account);
  const onRevision = clusters.index(({ revision }) => revision);

  const networks = watches.watch(Networks, {
    keep: (network) => ({
      namespace: network.metadata.namespace,
      name: network.metadata.name,
      account: accountOf(network.spec),
      state: [network.metadata.uid, network.status?.phase, isDeleting(network)],
    }),
    affects: (network) => onNetwork(keyText(network)),
  });
  const networksOf = networks.index(({ account }) => account);
  const accounts = watches.watch(Accounts, {
    keep: ({ metadata: { name, uid, generation } }) => ({ name, uid, generation }),
    affects: ({ name }) => [
      ...onAccount(name),
      ...networksOf(name).flatMap((each) => onNetwork(keyText(each))),
    ],
  });
  const revisions = watches.watch(Revisions, {
    keep: ({ metadata: { name, uid } }) => ({ name, uid }),
    affects: ({ name }) => onRevision(name),
  });
  const signingKeys = watches.watch(Secrets, {
    labelSelector: selectorText({ matchLabels: TOKEN_AUTH_LABELS }),
    // Only a Secret's version is kept, never its content.
    keep: ({ metadata: { namespace, name, resourceVersion, ownerReferences } }) => {
      const owner = ownerReferences?.find(({ kind, controller }) => controller && kind === Clusters.kind);
      return owner && { namespace, name, resourceVersion, owner: { namespace, name: owner.name } };
    },
    affects: ({ owner }) => [owner],
  });
  const signingKeysOf = signingKeys.index(({ owner }) => keyText(owner));

  const revisionOf = (key: Key): object | undefined =>
    revisions.get({ name: clusters.get(key)?.revision ?? '' });
  watches.gauge(
    'pawl_cluster_missing_config_revision',
    '1 for each TiDB Cluster that names no ConfigRevision, or one that does not exist.',
    ['namespace', 'name'],
    (key) =>
      clusters.get(key)?.deleting !== false || revisionOf(key) ? [] : [[[key.namespace ?? '', key.name], 1]],
  );

  watches.gauge(
    'pawl_cluster_last_backup_timestamp_seconds',
    'The moment that the last good backup of each TiDB Cluster holds, in Unix time.',
    ['namespace', 'name'],
    (key) => {
      const time = clusters.get(key)?.backup?.lastGood?.time;
      return time ? [[[key.namespace ?? '', key.name], Date.parse(time) / 1000]] : [];
    },
  );
  // Worked out at each scrape, so that a backup becomes overdue even if no worker runs or the Cluster is paused.
  watches.gauge(
    'pawl_cluster_backup_problem',
    '1 for each TiDB Cluster whose backups fail or are overdue.',
    ['namespace', 'name', 'reason'],
    (key) => {
      const problem = backupProblem(clusters.get(key)?.backup, Date.now());
      return problem ? [[[key.namespace ?? '', key.name, problem.reason], 1]] : [];
    },
  );

  return {
    digest(key) {
      const own = clusters.get(key);
      const network = own?.network && networks.get(own.network);
      const account = accounts.get({ name: own?.account ?? network?.account ?? '' });
      return [own?.metadata, network, account, revisionOf(key), new Set(signingKeysOf(keyText(key)))];
    },
  };
}

function ownEntries(map: Record<string, string> = {}): [string, string][] {
  return Object.entries(map).filter(([name]) => name.includes(`${GROUP}/`));
}
