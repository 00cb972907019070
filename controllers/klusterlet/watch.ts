import {
  ConfigMaps,
  Crds,
  Deployments,
  hasFinalizer,
  Namespaces,
  Nodes,
  objectName,
  Secrets,
  type Digester,
  type Key,
  type KubeObject,
  type Secret,
  type Watches,
} from 'pawl';
import { AGENT_CRDS, PROPERTIES_CRD } from './domain/agent-crds.ts';
import { replicasFor } from './domain/agents.ts';
import { fingerprint, isExpected, wantedNames, type Digest } from './domain/digest.ts';
import { expiryOf } from './domain/kubeconfigs.ts';
import { phaseOf } from './domain/phase.ts';
import { NetworkPolicies } from './domain/policies.ts';
import { RBAC_TYPES } from './domain/rbac.ts';
import {
  ADDON_NAMESPACE,
  ADDON_NAMESPACE_LABEL,
  AGENT_KUBECONFIGS,
  AGENT_NAMESPACE_LABEL,
  agentNamespace,
  BOOTSTRAP_SECRET,
  CREATED_BY,
  FINALIZER,
  HOSTED_FINALIZER,
  HUB_SECRET,
  isHosted,
  Klusterlets,
  MANAGED_KUBECONFIG,
  PULL_SECRET,
  RELEASE,
  TLS_PROFILE,
} from './domain/resource.ts';
import { controlPlaneSelectors, withOptions, type KlusterletSettings } from './domain/settings.ts';
import { isUsedBy, tenantOf } from './domain/shared.ts';

/** Without permission for one of these watches, its changes are noticed at the next resync. */
const ADVISORY = { optional: true, advisory: true };

export function watch(watches: Watches, given: KlusterletSettings): Digester<Digest> {
  // A change to anything shared recomputes every Klusterlet's digest.
  const everyone = (): Key[] => klusterlets.values();
  const klusterlets = watches.watch(Klusterlets, {
    keep: (each) => ({
      name: each.metadata.name,
      home: agentNamespace(each),
      hosted: isHosted(each),
      phase: phaseOf(each),
      hostedFinalizer: hasFinalizer(each, HOSTED_FINALIZER),
      release: each.metadata.annotations?.[RELEASE],
      tenant: tenantOf(withOptions(each, given)),
      wanted: wantedNames(each),
    }),
    affects: everyone,
  });

  const owned = [Deployments, ...RBAC_TYPES].map((type) => {
    const cache = watches.watch(type, {
      labelSelector: CREATED_BY,
      keep: (object) => ({
        ...keyOf(object),
        owner: object.metadata.labels?.[CREATED_BY] ?? '',
        print: fingerprint(object),
      }),
      affects: ({ owner }) => [{ name: owner }],
    });
    return { type, ownedBy: cache.index(({ owner }) => owner) };
  });
  const namespaces = watches.watch(Namespaces, {
    labelSelector: CREATED_BY,
    keep: ({ metadata: { name, labels = {}, annotations, deletionTimestamp } }) => ({
      name,
      annotations,
      deletionTimestamp,
      holders: [labels[CREATED_BY], labels[AGENT_NAMESPACE_LABEL]],
    }),
    affects: everyone,
  });
  // Only a Secret's version is kept, never its content.
  const versioned = {
    keep: (object: KubeObject) => ({ ...keyOf(object), version: object.metadata.resourceVersion }),
    affects: everyone,
  };
  const secrets = [HUB_SECRET, BOOTSTRAP_SECRET, PULL_SECRET].map((name) =>
    watches.watch(Secrets, { name, ...versioned }),
  );
  const profiles = watches.watch(ConfigMaps, { name: TLS_PROFILE, ...versioned, ...ADVISORY });
  const policies = watches.watch(NetworkPolicies, { labelSelector: CREATED_BY, ...versioned, ...ADVISORY });
  // A hosted Klusterlet's Secrets are in the namespace that has its name.
  const kubeconfigs = [MANAGED_KUBECONFIG, ...Object.values(AGENT_KUBECONFIGS)].map((name) =>
    watches
      .watch(Secrets, {
        name,
        keep: (secret: Secret) => ({ ...versioned.keep(secret), expiry: expiryOf(secret) }),
        affects: ({ namespace = '' }) => [{ name: namespace }],
        ...ADVISORY,
      })
      .index(({ namespace }) => namespace),
  );
  const kubeconfigsOf = (name: string): (Key & { expiry: number })[] =>
    klusterlets.get({ name })?.hosted ? kubeconfigs.flatMap((inNamespace) => inNamespace(name)) : [];
  watches.gauge(
    'pawl_klusterlet_token_expiry_timestamp_seconds',
    'When a hosted agent’s token for its managed cluster expires.',
    ['name', 'secret'],
    ({ name }) =>
      kubeconfigsOf(name)
        .filter(({ expiry }) => Number.isFinite(expiry))
        .map((secret) => [[name, secret.name], secret.expiry / 1000]),
  );
  const present = { keep: keyOf, affects: everyone };
  const addons = watches.watch(Namespaces, { labelSelector: `${ADDON_NAMESPACE_LABEL}=true`, ...present });
  const crds = [...AGENT_CRDS, PROPERTIES_CRD].map(({ metadata: { name } }) =>
    watches.watch(Crds, {
      name,
      keep: ({ metadata: { generation } }) => ({ name, generation }),
      affects: everyone,
      ...(name === PROPERTIES_CRD.metadata.name && ADVISORY),
    }),
  );
  const nodes = controlPlaneSelectors(given).map((labelSelector) =>
    watches.watch(Nodes, { labelSelector, ...present }),
  );

  return {
    digest({ name }) {
      const {
        home,
        phase,
        hostedFinalizer,
        release,
        tenant: own,
        wanted = [],
      } = klusterlets.get({ name }) ?? {};
      const homes = [home, ADDON_NAMESPACE];
      const objects = owned.flatMap(({ type, ownedBy }) =>
        ownedBy(name).map((each): [string, string] => [objectName(type, each), each.print]),
      );
      const shared = namespaces
        .values()
        .filter((each) => homes.includes(each.name) || each.holders.includes(name));
      const stillUses = (namespace: string, holder = ''): boolean => {
        const tenant = klusterlets.get({ name: holder })?.tenant;
        return tenant !== undefined && isUsedBy(namespace, tenant);
      };
      const read = new Set([
        ...homes,
        ...[...shared, ...addons.values()].map((each) => each.name),
        given.klusterletOperatorNamespace,
      ]);
      const held = shared.map((each) => ({
        ...each,
        used: each.holders.map((holder) => stillUses(each.name, holder)),
      }));
      const ownHome = held.find((each) => each.name === home && each.holders[0] === name);
      const surroundings = [
        // Finalizers and labels can change while the generation does not.
        phase === 'new' ? 'installed' : phase,
        hostedFinalizer,
        own?.labels,
        // Sets, since a cache's order differs from one process to the next.
        new Set(addons.values()),
        new Set(held.filter((each) => each !== ownHome)),
        [...secrets, profiles, policies].map(
          (cache) => new Set(cache.values().filter(({ namespace }) => read.has(namespace))),
        ),
        kubeconfigsOf(name),
        crds.map((cache) => cache.values()),
        replicasFor(nodes.flatMap((cache) => cache.values())),
      ];
      const unwanted = objects
        .map(([each]) => each)
        .filter((each) => !wanted.includes(each))
        .sort();
      const finalizer = phase === 'new' ? undefined : FINALIZER;
      return {
        made: { ...Object.fromEntries(objects), finalizer, release, ownHome },
        unwanted,
        surroundings,
      };
    },
    isExpected,
  };
}

function keyOf({ metadata: { namespace, name } }: KubeObject): Key {
  return { namespace, name };
}
