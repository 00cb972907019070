import { clusterSteps } from '../activities/cluster/steps.ts';
import { borrowedCrds, crds } from '../domain/cluster/crds.ts';
import { NodePools } from '../domain/cluster/kinds.ts';
import { HOLD } from '../domain/cluster/names.ts';
import { DATA_PLANE_ACCESS } from '../domain/cluster/permissions.ts';
import {
  Accounts,
  Clusters,
  FINALIZER,
  GROUP,
  Networks,
  Revisions,
  TOKEN_AUTH_LABELS,
  type Target,
} from '../domain/cluster/resource.ts';
import { settings } from '../domain/cluster/settings.ts';
import { isDeleting, keyText, Secrets, selectorText, type Key } from '../domain/kubernetes.ts';
import { defineController, defineReconciler, type Digester, type Watches } from './controller.ts';

export const cluster = defineController({
  name: 'cluster',
  reconcilers: [defineReconciler({ resource: Clusters, steps: clusterSteps, watch })],
  workflows: new URL('../workflows/cluster.js', import.meta.url),
  crds,
  borrowedCrds,
  finalizers: [
    { type: Clusters, name: FINALIZER },
    ...[Networks, Secrets].map((type) => ({ type, name: HOLD })),
  ],
  settings,
  permissions: ({ tidbAllowInCluster }) => [
    ...[Accounts, Revisions].map((type) => ({ type, verbs: ['get'] })),
    { type: Networks, verbs: ['get', 'patch'] },
    { type: Networks, subresource: 'status', verbs: ['patch'] },
    { type: Secrets, verbs: ['get', 'create', 'patch'] },
    { type: NodePools, verbs: ['get', 'create', 'patch', 'delete'] },
    ...(tidbAllowInCluster ? DATA_PLANE_ACCESS : []),
  ],
});

function accountOf(target: Target | undefined): string | undefined {
  return target?.provider === 'kubernetes' ? undefined : target?.accountRef.name;
}

/** Only the control plane is watched. Data planes and clouds are polled by the workflow. */
function watch(watches: Watches): Digester {
  const clusters = watches.watch(Clusters, {
    keep: ({ metadata, spec }) => ({
      namespace: metadata.namespace,
      name: metadata.name,
      network: spec.networkName ? { namespace: metadata.namespace, name: spec.networkName } : undefined,
      account: accountOf(spec.kubernetes),
      revision: spec.configRevisionRef?.name,
      deleting: metadata.deletionTimestamp !== undefined,
      // None of these changes the generation.
      marks: [metadata.finalizers, ownEntries(metadata.labels), ownEntries(metadata.annotations)],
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

  return {
    digest(key) {
      const own = clusters.get(key);
      const network = own?.network && networks.get(own.network);
      const account = accounts.get({ name: own?.account ?? network?.account ?? '' });
      return [own?.marks, network, account, revisionOf(key), signingKeysOf(keyText(key))];
    },
  };
}

function ownEntries(map: Record<string, string> = {}): [string, string][] {
  return Object.entries(map).filter(([name]) => name.includes(`${GROUP}/`));
}
