// The JSON schema of the Helm chart's values. A misspelt key is an error, where Helm alone would ignore it.
import * as z from 'zod';
import { LOCAL_SETTINGS } from '../dist/cli/manifests/command.js';
import { choicesOf } from '../dist/cli/manifests/declaration.js';
import { processSettings } from '../dist/workers/settings.js';

const closed = (properties) => ({ type: 'object', additionalProperties: false, properties });
const text = { type: 'string' };
const flag = { type: 'boolean' };
const count = { type: 'integer', minimum: 0 };
const map = { type: 'object', additionalProperties: text };
const object = { type: 'object' };
const list = { type: 'array', items: object };
const pod = { $ref: '#/definitions/pod' };
const podFields = {
  ...{ replicas: count, terminationGracePeriodSeconds: count, priorityClassName: text },
  ...{ serviceAccountAnnotations: map, podAnnotations: map, podLabels: map, nodeSelector: map },
  ...{ resources: object, affinity: object, topologySpreadConstraints: list },
  memoryLimitFactor: { anyOf: [{ const: 0 }, { type: 'number', minimum: 1 }] },
  ...{ env: list, envFrom: list, volumes: list, volumeMounts: list, tolerations: list },
};
const monitoring = { enabled: flag, labels: map };

function settingSchema(setting) {
  const { placeholder, help: description, schema } = setting;
  if (placeholder === 'true|false') return { description, ...flag };
  const { pattern } = z.toJSONSchema(schema, { io: 'input', unrepresentable: 'any' });
  const types = placeholder === 'duration' ? 'string' : ['string', 'number', 'array'];
  return {
    description,
    type: types,
    enum: choicesOf(setting),
    // Pawl refuses these when empty, and Helm should say so before any pod restarts.
    ...(setting.limiting && { minLength: 1, minItems: 1 }),
    pattern: placeholder === 'duration' ? pattern : undefined,
  };
}

function settingsSchema(settings) {
  const open = Object.entries(settings).filter(([name]) => !LOCAL_SETTINGS.includes(name));
  return closed(Object.fromEntries(open.map(([name, setting]) => [name, settingSchema(setting)])));
}

/** Any other name needs a declaration, so a misspelt built-in controller is still refused. */
const ownController = {
  ...closed({
    enabled: flag,
    installCrds: flag,
    settings: object,
    worker: pod,
    declaration: { ...closed({ permissions: object, crds: list }), required: ['permissions'] },
  }),
  required: ['declaration'],
};

export function valuesSchema(controllers) {
  const controller = ({ name, settings }) => [
    name,
    closed({ enabled: flag, installCrds: flag, settings: settingsSchema(settings), worker: pod }),
  ];
  return {
    $schema: 'http://json-schema.org/draft-07/schema#',
    ...closed({
      // For when the chart is a dependency of another.
      global: object,
      enabled: flag,
      image: closed({
        repository: { ...text, minLength: 1 },
        tag: text,
        digest: { ...text, pattern: '^(sha256:[0-9a-f]{64})?$' },
        pullPolicy: { enum: ['Always', 'IfNotPresent', 'Never'] },
        pullSecrets: list,
      }),
      temporal: closed({
        address: { ...text, pattern: '^[^/]+:[0-9]+$' },
        namespace: { ...text, minLength: 1 },
        apiKey: closed({ secretName: text, key: text }),
        tls: closed({ enabled: flag, caSecretName: text, clientSecretName: text, serverName: text }),
      }),
      settings: settingsSchema(processSettings),
      load: { type: 'array', items: text },
      controllers: {
        ...closed(Object.fromEntries(controllers.map(controller))),
        additionalProperties: ownController,
      },
      clusterWideRoles: flag,
      worker: pod,
      watcher: pod,
      webhook: closed({
        ...podFields,
        enabled: flag,
        optionalIn: { type: 'array', items: { ...text, pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?$' } },
        certManager: closed({ enabled: flag, issuerRef: closed({ name: text, kind: text, group: text }) }),
      }),
      podSecurityContext: object,
      disruptionBudget: closed({ enabled: flag }),
      serviceMonitor: closed(monitoring),
      alertRules: closed({ ...monitoring, runbookUrl: { ...text, pattern: '^[^#\\s]*$' } }),
    }),
    definitions: { pod: closed(podFields) },
  };
}
