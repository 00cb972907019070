/** What a controller declares. The watcher, the worker and the CLI know nothing else about it. */
import type { Crd } from '../domain/crd.ts';
import { UsageError } from '../domain/errors.ts';
import type { KubeObject, ResourceType } from '../domain/kubernetes.ts';
import type { Scope } from '../domain/lifecycle.ts';
import { crdFor } from '../domain/resource.ts';
import { dnsLabel, type Settings, type Values } from '../domain/settings.ts';
import type { Simulate } from '../sandbox/sandbox.ts';
import type { Demo } from '../sandbox/stage.ts';
import type { Command } from './command.ts';
import type { Permission } from './permission.ts';
import type { Reconciler } from './reconciler.ts';
import type { Webhook } from './webhook.ts';

export type { Permission };

interface Declaration<S extends Settings> {
  name: string;
  /** They share the controller's task queue. */
  reconcilers: Reconciler<NoInfer<Values<S>>>[];
  /** They refuse requests to the API server, in a process that does not need Temporal. */
  webhooks?: Webhook<NoInfer<Values<S>>>[];
  /** It runs only if `--controllers` names it, or if there is no other controller. */
  optIn?: boolean;
  /** For reconcilers with `steps`: the compiled module that exports each workflow under the name of its kind. */
  workflows?: URL;
  settings?: S;
  /** What steps need beyond their own resources and the kinds that those own. */
  permissions?: (settings: Values<S>) => Permission[];
  /** More CRDs for `pawl crds`. A reconciler's own kind from `defineResource` is included already. */
  crds?: (Crd | ResourceType)[];
  /** Stand-ins for other projects' CRDs, which only the sandbox installs. */
  borrowedCrds?: Crd[];
  /** The finalizers that its steps add, which `pawl uninstall` removes. `where` is for a name that others use too. */
  finalizers?: { type: ResourceType; name: string | RegExp; where?(object: KubeObject): boolean }[];
  /** The keys of the taints that its steps put on Nodes, which `pawl uninstall` removes. */
  taints?: string[];
  /** The labels that its steps put on objects, which `pawl uninstall` removes. */
  labels?: { type: ResourceType; name: string }[];
  commands?: Command[];
  /** Starts the stand-ins that it needs in a sandbox, such as another project's operator. */
  simulate?: Simulate;
  /** Its part of `pawl demo`. */
  demo?: Demo;
}

type Defaulted = 'workflows' | 'settings' | 'permissions' | 'finalizers' | 'commands' | 'webhooks';

/** A declaration with its defaults filled in. */
export type Controller = Omit<Declaration<Settings>, Defaulted | 'crds'> &
  Required<Pick<Declaration<Settings>, Defaulted>> & { crds: Crd[] };

/** The workflow of every reconciler that has `reconcile`. */
export const RECONCILE_WORKFLOW = new URL('../workflows/reconcile.js', import.meta.url);

/** The finalizer that Pawl adds for a reconciler with `finalize`. */
export function finalizerOf({ name }: { name: string }): string {
  return `pawl.dev/${name}`;
}

const defined = new WeakSet();

/**
 * Joins reconcilers, settings and permissions into a controller. Make it your module's default export.
 *
 * @example
 * const controller = defineController({
 *   name: 'site',
 *   reconcilers: [sites],
 *   settings,
 *   permissions: () => [{ type: Secrets, verbs: ['get'] }],
 * });
 */
export function defineController<S extends Settings>(declared: Declaration<S>): Controller {
  // The runtime reads values by these very settings, so each callback gets the type that it asks for.
  const {
    name,
    reconcilers,
    workflows,
    crds = [],
    finalizers = [],
    webhooks = [],
    ...rest
  } = declared as Declaration<Settings>;
  const stepped = reconcilers.find(({ hasWorkflow }) => hasWorkflow);
  if (stepped && !workflows) {
    throw new UsageError(
      `the controller "${name}" needs workflows, the URL of the module that exports the workflow of ${stepped.resource.kind}`,
    );
  }
  const names = webhooks.map((each) => each.name);
  if (new Set(names).size < names.length || names.some((each) => !dnsLabel.safeParse(each).success)) {
    throw new UsageError(
      `each webhook of the controller "${name}" needs a name of its own, in lower-case letters, digits and dashes`,
    );
  }
  const reported = reconcilers.flatMap(({ resource, readOnly }) =>
    resource.definition && !readOnly ? resource : [],
  );
  const controller: Controller = {
    ...rest,
    name,
    reconcilers,
    webhooks,
    workflows: workflows ?? RECONCILE_WORKFLOW,
    settings: rest.settings ?? {},
    permissions: rest.permissions ?? (() => []),
    commands: rest.commands ?? [],
    crds: [...new Set([...reported, ...crds])].map((each) =>
      'plural' in each ? crdFor(each, reported.includes(each)) : each,
    ),
    finalizers: [
      ...finalizers,
      ...reconcilers
        .filter(({ finalizes }) => finalizes)
        .map(({ resource }) => ({ type: resource, name: finalizerOf(declared) })),
    ],
  };
  defined.add(controller);
  return controller;
}

/** False too for a controller of another copy of Pawl, whose errors this copy would not recognise. */
export function isController(value: unknown): value is Controller {
  return defined.has(value as object);
}

/** A cluster-scoped resource is in no namespace, so `--namespace` leaves its controller out. */
export function inScope({ reconcilers }: Controller, { namespace }: Scope): boolean {
  return namespace === undefined || reconcilers.every(({ resource }) => resource.namespaced);
}

/** The controllers that a process with these settings runs. */
export function controllersInScope(settings: Scope & { controllers: Controller[] }): Controller[] {
  const kept = settings.controllers.filter((controller) => inScope(controller, settings));
  if (kept.length === 0)
    throw new UsageError('--namespace cannot narrow cluster-scoped resources: use --selector');
  return kept;
}
