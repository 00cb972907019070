import {
  Crds,
  Deployments,
  Namespaces,
  Nodes,
  objectName,
  Secrets,
  type Digester,
  type Key,
  type KubeObject,
  type Watches,
} from 'pawl';
import { AGENT_CRDS } from './domain/agent-crds.ts';
import { replicasFor } from './domain/agents.ts';
import { fingerprint, isExpected, wantedNames, type Digest } from './domain/digest.ts';
import { phaseOf } from './domain/phase.ts';
import { RBAC_TYPES } from './domain/rbac.ts';
import {
  ADDON_NAMESPACE,
  ADDON_NAMESPACE_LABEL,
  AGENT_NAMESPACE_LABEL,
  agentNamespace,
  BOOTSTRAP_SECRET,
  CREATED_BY,
  HUB_SECRET,
  Klusterlets,
  PULL_SECRET,
  RELEASE,
} from './domain/resource.ts';
import { controlPlaneSelectors, type KlusterletSettings } from './domain/settings.ts';
import { isUsedBy, tenantOf } from './domain/shared.ts';

export function watch(watches: Watches, given: KlusterletSettings): Digester<Digest> {
  // A cluster has few Klusterlets, so a change to anything shared recomputes every Klusterlet's digest.
  const everyone = (): Key[] => klusterlets.values();
  const klusterlets = watches.watch(Klusterlets, {
    keep: (each) => ({
      name: each.metadata.name,
      home: agentNamespace(each),
      phase: phaseOf(each),
      release: each.metadata.annotations?.[RELEASE],
      tenant: tenantOf(each),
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
  const present = { keep: keyOf, affects: everyone };
  const addons = watches.watch(Namespaces, { labelSelector: `${ADDON_NAMESPACE_LABEL}=true`, ...present });
  const crds = AGENT_CRDS.map(({ metadata: { name } }) =>
    watches.watch(Crds, {
      name,
      keep: ({ metadata: { generation } }) => ({ name, generation }),
      affects: everyone,
    }),
  );
  const nodes = controlPlaneSelectors(given).map((labelSelector) =>
    watches.watch(Nodes, { labelSelector, ...present }),
  );

  return {
    digest({ name }) {
      const { home, phase, release, wanted = [] } = klusterlets.get({ name }) ?? {};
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
      const surroundings = [
        // The phase changes when the finalizer is removed, as by `kubectl replace`. The generation does not.
        phase,
        release,
        addons.values(),
        shared.map((each) => [each, each.holders.map((holder) => stillUses(each.name, holder))]),
        secrets.flatMap((cache) => cache.values()).filter(({ namespace }) => read.has(namespace)),
        crds.map((cache) => cache.values()),
        replicasFor(nodes.flatMap((cache) => cache.values())),
      ];
      const unwanted = objects.map(([each]) => each).filter((each) => !wanted.includes(each));
      return { objects: Object.fromEntries(objects), unwanted, surroundings };
    },
    isExpected,
  };
}

function keyOf({ metadata: { namespace, name } }: KubeObject): Key {
  return { namespace, name };
}
