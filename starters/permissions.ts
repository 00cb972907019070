/** The Kubernetes permissions that each role needs, worked out from what a controller declares. */
import { Approvals } from '../domain/approval.ts';
import { crdName } from '../domain/crd.ts';
import { apiGroup, Events, Namespaces, type ResourceType } from '../domain/kubernetes.ts';
import { defaultsOf } from '../domain/settings.ts';
import { Suspensions } from '../domain/suspension-kind.ts';
import type { Controller, Permission } from './controller.ts';
import type { Reconciler } from './reconciler.ts';
import { Cache } from './watcher/cache.ts';
import type { Watches } from './watches.ts';

const CLUSTER_IDENTITY: Permission = { type: Namespaces, name: 'kube-system', verbs: ['get'] };

/** Every step lists them. Only a virtual resource's `suspend` signal is stored as one. */
function suspensionPermission({ reconcilers }: Controller): Permission {
  const stores = reconcilers.some(({ resource }) => resource.virtual);
  return { type: Suspensions, verbs: stores ? ['list', 'create', 'delete'] : ['list'], ifServed: true };
}

function approvalPermissions({ crds }: Controller): Permission[] {
  const hasGates = crds.some(({ metadata }) => metadata.name === crdName(Approvals));
  return hasGates ? [{ type: Approvals, verbs: ['get', 'create', 'patch'] }] : [];
}

export function watcherPermissions(
  controller: Controller,
  settings = defaultsOf(controller.settings),
): Permission[] {
  const watched = new Map<string, Permission>();
  function need(type: ResourceType, ifServed?: boolean, name?: string): void {
    const permission = { type, name, verbs: ['list', 'watch'], ifServed };
    watched.set([apiGroup(type), type.plural, name].join('/'), permission);
  }
  const watches: Watches = {
    scope: {},
    watch(type, { name, advisory }) {
      need(type, advisory, name);
      return new Cache();
    },
    follow(_name, _feed, { kinds = [] }) {
      for (const type of kinds) need(type, true);
      return new Cache();
    },
    recheck: () => undefined,
    gauge: () => undefined,
  };
  for (const { resource, watch } of controller.reconcilers) {
    if (!resource.virtual) watches.watch(resource, { keep: () => undefined, affects: () => [] });
    watch?.(watches, settings);
    watches.watch(Suspensions, { keep: () => undefined, affects: () => [], advisory: true });
  }
  return [CLUSTER_IDENTITY, ...watched.values()];
}

function runtimePermissions({ resource: type, readOnly }: Reconciler): Permission[] {
  if (type.virtual) return [];
  if (readOnly) return [{ type, verbs: ['get', 'list'] }];
  return [
    { type, verbs: ['get', 'list', 'patch'] },
    { type, subresource: 'status', verbs: ['patch'] },
    { type: Events, verbs: ['create'] },
  ];
}

function ownerPermissions({ resource, owns }: Reconciler): Permission[] {
  if (owns.length === 0) return [];
  return [
    ...owns.map((type) => ({ type, verbs: ['get', 'list', 'create', 'patch', 'delete'] })),
    // Some clusters, such as OpenShift, ask for this before they store a blocking owner reference.
    { type: resource, subresource: 'finalizers', verbs: ['update'] },
  ];
}

export function workerPermissions(
  controller: Controller,
  settings = defaultsOf(controller.settings),
): Permission[] {
  return [
    CLUSTER_IDENTITY,
    suspensionPermission(controller),
    ...approvalPermissions(controller),
    ...controller.reconcilers.flatMap(runtimePermissions),
    ...controller.reconcilers.flatMap(ownerPermissions),
    ...controller.permissions(settings),
  ];
}

export function webhookPermissions({ webhooks }: Controller): Permission[] {
  return webhooks.flatMap(({ permissions = [] }) => permissions);
}

/** For a process with every role. `given` holds settings as a person would type them. */
export function declaredPermissions(controller: Controller, given?: Record<string, string>): Permission[] {
  const settings = defaultsOf(controller.settings, given);
  return [
    ...watcherPermissions(controller, settings),
    ...workerPermissions(controller, settings),
    ...webhookPermissions(controller),
  ];
}

/** Whether `--namespace` narrows the need for a permission to that namespace. */
export function followsScope({ type, everyNamespace }: Permission): boolean {
  return type.namespaced && !everyNamespace;
}

/** A permission as a rule of a role. */
export function policyRule({ type, subresource, verbs, name }: Permission): object {
  const resource = subresource ? `${type.plural}/${subresource}` : type.plural;
  return { apiGroups: [apiGroup(type)], resources: [resource], resourceNames: name && [name], verbs };
}

/** The rules for a process with every role, less one permission such as "delete pods". */
export function declaredRules(
  controllers: Controller[],
  given?: Record<string, string>,
  without?: string,
): object[] {
  return controllers
    .flatMap((controller) => declaredPermissions(controller, given))
    .map((each) => ({
      ...each,
      verbs: each.verbs.filter((verb) => `${verb} ${each.type.plural}` !== without),
    }))
    .filter(({ verbs }) => verbs.length > 0)
    .map(policyRule);
}
