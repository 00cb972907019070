import { isDeleting, keyText, Secrets, selectorText, type Digester, type Key, type Watches } from 'pawl';
import { TOKEN_AUTH_LABELS } from './domain/names.ts';
import { Accounts, Networks, Revisions } from './domain/references.ts';
import { Clusters } from './domain/resource.ts';
import { GROUP, type PlaneSpec } from './domain/schema.ts';

function accountOf(planeSpec: PlaneSpec | undefined): string | undefined {
  return planeSpec?.provider === 'kubernetes' ? undefined : planeSpec?.accountRef.name;
}

/** Only the control plane is watched. Data planes and clouds are polled by the workflow. */
export function watch(watches: Watches): Digester {
  const clusters = watches.watch(Clusters, {
    keep: ({ metadata, spec }) => ({
      namespace: metadata.namespace,
      name: metadata.name,
      network: spec.networkName ? { namespace: metadata.namespace, name: spec.networkName } : undefined,
      account: accountOf(spec.kubernetes),
      revision: spec.configRevisionRef?.name,
      deleting: metadata.deletionTimestamp !== undefined,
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

  return {
    digest(key) {
      const own = clusters.get(key);
      const network = own?.network && networks.get(own.network);
      const account = accounts.get({ name: own?.account ?? network?.account ?? '' });
      return [own?.metadata, network, account, revisionOf(key), signingKeysOf(keyText(key))];
    },
  };
}

function ownEntries(map: Record<string, string> = {}): [string, string][] {
  return Object.entries(map).filter(([name]) => name.includes(`${GROUP}/`));
}
