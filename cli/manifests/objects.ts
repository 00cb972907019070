/** The objects that the Helm chart would make for a plan, for those who install without Helm. */
import { stringify } from 'yaml';
import { distinct, kept } from '../../domain/crd.ts';
import { shortHash } from '../../domain/identity.ts';
import { ZONE_LABEL } from '../../domain/kubernetes.ts';
import { SUSPENSION_CRD } from '../../domain/suspension-kind.ts';
import type { Role } from '../../workers/process.ts';
import { rulesUnder, type Given, type Rule } from './declaration.ts';
import { secretEnv, type Part, type Plan } from './plan.ts';
import { WEBHOOK_PORT, webhookArgs, webhookObjects } from './webhook.ts';

interface PodValues {
  replicas: number;
  resources: { requests: { memory: string } };
  memoryLimitFactor: number;
  terminationGracePeriodSeconds: number;
}

/** The chart's values.yaml and container.yaml. */
export interface Chart {
  values: Record<Role, PodValues> & { podSecurityContext: object };
  container: { ports: object[] };
}

interface Process {
  component: string;
  role: Role;
  parts: Part[];
}

const RBAC = 'rbac.authorization.k8s.io';
/** How long Pawl needs to stop after its steps have. */
const STOP_SECONDS = 5;

function labelsOf({ name }: Plan, { component }: Process): Record<string, string> {
  return {
    'app.kubernetes.io/name': 'pawl',
    'app.kubernetes.io/instance': name,
    'app.kubernetes.io/component': component,
  };
}

function rolesOf(plan: Plan, process: Process, account: string): object[] {
  const all = process.parts.flatMap(
    ({ controller, settings }) => rulesUnder(controller, settings)[process.role] ?? [],
  );
  const rules = [...new Map(all.map((rule) => [JSON.stringify(rule), rule])).values()];
  const { namespace } = plan.settings;
  const kindOf = ({ namespaced }: Rule): string => (namespace && namespaced ? 'Role' : 'ClusterRole');
  const name = `pawl:${plan.namespace}:${account}`;

  return [...new Set(rules.map(kindOf))].flatMap((kind) => {
    const metadata = {
      name,
      namespace: kind === 'Role' ? namespace : undefined,
      labels: labelsOf(plan, process),
    };
    const granted = rules
      .filter((rule) => kindOf(rule) === kind)
      .map((rule) => ({ ...rule, namespaced: undefined }));
    const subjects = [{ kind: 'ServiceAccount', name: account, namespace: plan.namespace }];
    return [
      { apiVersion: `${RBAC}/v1`, kind, metadata, rules: granted },
      {
        apiVersion: `${RBAC}/v1`,
        kind: `${kind}Binding`,
        metadata,
        roleRef: { apiGroup: RBAC, kind, name },
        subjects,
      },
    ];
  });
}

function containerOf(plan: Plan, { role, parts }: Process, { values, container }: Chart): object {
  const { image, temporal, modules } = plan;
  const { resources, memoryLimitFactor } = values[role];
  const memory = resources.requests.memory.replace(/^\d+/, (amount) =>
    String(Number(amount) * memoryLimitFactor),
  );
  return {
    name: role,
    image: `${image.repository}:${image.tag}${image.digest && `@${image.digest}`}`,
    imagePullPolicy: 'IfNotPresent',
    args: [
      role,
      '--config=/etc/pawl/settings/pawl.yaml',
      '--listen=:8080',
      ...(role === 'webhook' ? webhookArgs(plan) : []),
    ],
    env: [
      { name: 'TEMPORAL_ADDRESS', value: temporal.address },
      { name: 'TEMPORAL_NAMESPACE', value: temporal.namespace },
      // A variable, so that commands which someone runs in the pod load the modules too.
      ...(modules.length > 0 ? [{ name: 'PAWL_LOAD', value: modules.join(',') }] : []),
      ...secretEnv(plan, parts),
    ],
    ...container,
    ports: [...container.ports, ...(role === 'webhook' ? [WEBHOOK_PORT] : [])],
    resources: { ...resources, limits: { memory } },
    volumeMounts: [{ name: 'settings', mountPath: '/etc/pawl/settings', readOnly: true }],
  };
}

function objectsOfProcess(plan: Plan, process: Process, chart: Chart): object[] {
  const [name, labels] = [`${plan.name}-${process.component}`, labelsOf(plan, process)];
  const [metadata, selector] = [{ name, namespace: plan.namespace, labels }, { matchLabels: labels }];
  const controllers = process.parts.map(({ controller }) => controller.name).sort();
  const given = process.parts.reduce<Given>((all, { settings }) => ({ ...all, ...settings }), plan.settings);
  const settings = stringify({ ...given, controllers: controllers.join(',') });
  const { replicas, terminationGracePeriodSeconds } = chart.values[process.role];

  const template = {
    // Settings are read once, so a change to them has to restart the pods.
    metadata: { labels, annotations: { 'pawl.dev/settings-checksum': shortHash(settings) } },
    spec: {
      serviceAccountName: name,
      enableServiceLinks: false,
      securityContext: chart.values.podSecurityContext,
      terminationGracePeriodSeconds: Math.max(
        terminationGracePeriodSeconds,
        Math.ceil(plan.shutdownGraceMs / 1000) + STOP_SECONDS,
      ),
      topologySpreadConstraints: [ZONE_LABEL, 'kubernetes.io/hostname'].map((topologyKey) => ({
        maxSkew: 1,
        topologyKey,
        whenUnsatisfiable: 'ScheduleAnyway',
        labelSelector: selector,
      })),
      containers: [containerOf(plan, process, chart)],
      volumes: [{ name: 'settings', configMap: { name } }],
    },
  };
  const strategy = { rollingUpdate: { maxSurge: 1, maxUnavailable: 0 } };
  const budget = { maxUnavailable: 1, unhealthyPodEvictionPolicy: 'AlwaysAllow', selector };
  return [
    { apiVersion: 'v1', kind: 'ServiceAccount', metadata },
    ...rolesOf(plan, process, name),
    { apiVersion: 'v1', kind: 'ConfigMap', metadata, data: { 'pawl.yaml': settings } },
    { apiVersion: 'apps/v1', kind: 'Deployment', metadata, spec: { replicas, strategy, selector, template } },
    { apiVersion: 'policy/v1', kind: 'PodDisruptionBudget', metadata, spec: budget },
    ...(process.role === 'webhook' ? webhookObjects(plan, labels) : []),
  ];
}

/** It leaves out the Namespace, so that `kubectl delete -f` cannot take other things with it. */
export function objectsOf(plan: Plan, chart: Chart): object[] {
  const parts = plan.controllers.toSorted((a, b) => a.controller.name.localeCompare(b.controller.name));
  const processes: Process[] = [
    ...parts.map((part): Process => ({ component: part.controller.name, role: 'worker', parts: [part] })),
    { component: 'watcher', role: 'watcher', parts },
  ];
  const serving = parts.filter(({ controller }) => controller.webhooks.length > 0);
  if (serving.length > 0) processes.push({ component: 'webhook', role: 'webhook', parts: serving });
  const crds = [SUSPENSION_CRD, ...distinct(parts.flatMap(({ controller }) => controller.crds))];
  return [...crds.map(kept), ...processes.flatMap((process) => objectsOfProcess(plan, process, chart))];
}
