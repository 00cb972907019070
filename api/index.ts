/** `pawl`: declare a controller, and run it. docs/api.md is the manual, and nothing else is public. */

// Declaring a controller
export { defineResource, type ObjectOf, crdFor } from '../domain/resource.ts';
export { defineController, type Controller, type Permission } from '../starters/controller.ts';
export { defineReconciler } from '../starters/reconciler.ts';
export * as z from 'zod';
export { run } from '../cli/launch.ts';
export { defineCrd, standInCrd } from '../domain/crd.ts';

// Settings
export {
  choice,
  dnsLabel,
  duration,
  httpUrl,
  onOff,
  optional,
  positiveInteger,
  required,
  secret,
  text,
  type Setting,
  type Values,
} from '../domain/settings.ts';

// Steps
export { setFinalizer } from '../activities/finalizer.ts';
export { stepsWith, type About, type Step, type Steps, type Tools } from '../activities/step.ts';
export { Approvals, type Gate } from '../domain/approval.ts';
export type { Logger } from '../clients/log.ts';
export { messageOf, PermanentError, UsageError } from '../domain/errors.ts';
export type { Conclusion, Foreseen, Outcome, Progress, Scope } from '../domain/lifecycle.ts';
export { isSuspended } from '../domain/suspension.ts';

// Watches
export { follow, type Feed, type Follower, type Following } from '../clients/kubernetes/follow.ts';
export { Position } from '../clients/position.ts';
export { Cache } from '../starters/watcher/cache.ts';
export { WorkerCache } from '../starters/watcher/worker-cache.ts';
export type { Digester, Interest, Watches } from '../starters/watches.ts';

// Webhooks
export type { AdmissionRequest, Verdict } from '../domain/admission.ts';
export type { Admit, Webhook, WebhookTools } from '../starters/webhook.ts';

// Kubernetes' kinds
export {
  Claims,
  ClusterRoleBindings,
  ClusterRoles,
  ConfigMaps,
  Crds,
  Deployments,
  Events,
  Namespaces,
  Nodes,
  Pods,
  resourceType,
  RoleBindings,
  Roles,
  Secrets,
  ServiceAccounts,
  Services,
  SINGLETON,
  StatefulSets,
  virtualKind,
  Volumes,
  type ResourceType,
} from '../domain/kubernetes.ts';
export type {
  Condition,
  Deployment,
  Key,
  KubeObject,
  Labels,
  LabelSelector,
  Pod,
  Secret,
  Service,
  StatefulSet,
  Volume,
} from '../domain/kubernetes.ts';

// Reading objects
export {
  apiGroup,
  controllerOf,
  FIELD_MANAGER,
  hasFinalizer,
  isDeleting,
  isFinished,
  isReady,
  isTrue,
  keyText,
  labelOf,
  RBAC_GROUP,
  secretText,
  selectorText,
  ZONE_LABEL,
} from '../domain/kubernetes.ts';
export { labelSelector, selects } from '../domain/label-selector.ts';
export { statusPatch } from '../domain/status-patch.ts';
export { setConditions, type CommonStatus } from '../domain/report.ts';
export { divideUp, MAX_DURATION_MS, nextTime, parseDuration, parseQuantity } from '../domain/units.ts';

// Applying objects that an owner reference cannot hold
export { applyChanges, ApplyError, applyObject } from '../activities/apply.ts';
export {
  changedNames,
  claimContent,
  fieldOf,
  objectName,
  toApply,
  toPrune,
  type Changes,
  type Desired,
  type Live,
} from '../domain/objects.ts';

// The Kubernetes client, and other clusters
export { deniedOf } from '../clients/kubernetes/access.ts';
export { connect, type Kube, type Selection } from '../clients/kubernetes/client.ts';
export { readClusterUid } from '../clients/kubernetes/cluster.ts';
export { kubeconfigOf } from '../clients/kubernetes/config.ts';
export type { Kubeconfig } from '../clients/kubernetes/credentials.ts';
export { inlineEntries, kubeconfigIn, loadSecretKubeconfig } from '../clients/kubernetes/secret-config.ts';
export { hasCode, unlessAbsent } from '../clients/kubernetes/transport.ts';
export { actionText, type Action } from '../domain/kubernetes.ts';

// Clients of other systems
export { aborted, allOf, eachOf, persist, untilAborted, withDeadline } from '../clients/async.ts';
export { throughDoor } from '../clients/door.ts';
export { Plan } from '../clients/plan.ts';
export { PubSubTopic } from '../clients/pubsub.ts';
export { jsonText, parseJson } from '../clients/json.ts';
export { readJson, readText } from '../clients/read.ts';
export { inSpan, recordSpan } from '../clients/tracing.ts';
export { jsonNestsTooDeeply, MAX_DEPTH, nestsTooDeeply, TOO_DEEP } from '../domain/nesting.ts';

// Wording
export { shortHash } from '../domain/identity.ts';
export { capital, count, iso, oneLine, some, spanText, timeText, toSecond } from '../domain/text.ts';

// Commands
export { paint, printAs, remark, table } from '../cli/on-call/output.ts';
export { fieldText } from '../cli/plan/field-text.ts';
export type { FieldChange } from '../domain/field-changes.ts';
export { colors } from '../clients/colors.ts';
export type { Command, Invocation } from '../starters/command.ts';
