/** `pawl`: declare a controller, and run it. docs/api.md is the manual, and nothing else is public. */
export { setFinalizer } from '../activities/finalizer.ts';
export type { About, Step, Steps, Tools } from '../activities/step.ts';
export { run } from '../cli/launch.ts';
export type { Kube } from '../clients/kubernetes/client.ts';
export { hasCode } from '../clients/kubernetes/transport.ts';
export { defineCrd, standInCrd } from '../domain/crd.ts';
export { PermanentError } from '../domain/errors.ts';
export { resourceType, SINGLETON, virtualKind } from '../domain/kubernetes.ts';
export type { Key, KubeObject, ResourceType } from '../domain/kubernetes.ts';
export type { Conclusion, Outcome, Scope } from '../domain/lifecycle.ts';
export { choice, duration, httpUrl, onOff, positiveInteger, text } from '../domain/settings.ts';
export type { Setting, Values } from '../domain/settings.ts';
export { isSuspended } from '../domain/suspension.ts';
export { defineController, defineReconciler } from '../starters/controller.ts';
export type { Controller, Digester, Feed, Interest, Permission, Watches } from '../starters/controller.ts';
export { Cache } from '../starters/watcher/cache.ts';
