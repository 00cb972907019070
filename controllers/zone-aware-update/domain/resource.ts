import { defineCrd, type CommonStatus, type KubeObject, type ResourceType } from 'pawl';

export interface Spec {
  statefulset?: string;
  maxUnavailable?: number | string;
  exponentialFactor?: string;
  pauseRolloutAlarm?: string;
  ignoreAlarm?: boolean;
  dryRun?: boolean;
}

export interface RolloutStatus {
  currentRevision: string;
  updateRevision: string;
  oldReplicas: Record<string, number>;
  updateStep: number;
  deletedReplicas: number;
  pausedRollout: boolean;
}

export interface ZoneAwareUpdate extends KubeObject {
  spec?: Spec;
  status?: Partial<RolloutStatus> & CommonStatus;
}

export const ZoneAwareUpdates: ResourceType<ZoneAwareUpdate> = {
  apiVersion: 'zonecontrol.k8s.aws/v1',
  kind: 'ZoneAwareUpdate',
  plural: 'zoneawareupdates',
  namespaced: true,
  shortNames: ['zau'],
};

/** Holds a PromQL query that pauses the rollout while it returns a series or cannot be answered. */
export const PAUSE_QUERY_ANNOTATION = 'pawl.dev/pause-query';

/** Pawl's note of the pods that were down before a revision began: the revision, then their shortened uids. */
export const OUTAGE_ANNOTATION = 'pawl.dev/down-before';

const int32 = { type: 'integer', format: 'int32' };

/** No stricter than upstream's CRD, so that every resource stored under that one stays valid. */
export const crd = defineCrd(ZoneAwareUpdates, {
  description: 'Rolls an OnDelete StatefulSet out in growing batches, one zone at a time.',
  spec: {
    statefulset: { type: 'string', description: 'The StatefulSet to roll, in this namespace.' },
    maxUnavailable: {
      'x-kubernetes-int-or-string': true,
      anyOf: [{ type: 'integer' }, { type: 'string' }],
      description: 'The largest batch: a number of pods, or a percentage of replicas such as "25%".',
    },
    exponentialFactor: {
      type: 'string',
      default: '2.0',
      description: 'How fast batches grow from one pod, as a quoted number. "0" starts at maxUnavailable.',
    },
    pauseRolloutAlarm: { type: 'string', description: 'A CloudWatch alarm that pauses the rollout.' },
    ignoreAlarm: { type: 'boolean', description: 'Carry on whatever pauseRolloutAlarm says.' },
    dryRun: { type: 'boolean', description: 'Report the first batch and delete nothing.' },
  },
  status: {
    currentRevision: { type: 'string', description: 'The last revision that every pod ran.' },
    updateRevision: { type: 'string', description: 'The revision being rolled out.' },
    oldReplicas: {
      type: 'object',
      additionalProperties: int32,
      description: 'Old pods in each zone, counted before the last batch was deleted.',
    },
    updateStep: { ...int32, description: 'Batches deleted in this rollout; 0 once it has finished.' },
    deletedReplicas: { ...int32, description: 'The size of the last batch.' },
    pausedRollout: { type: 'boolean', description: 'An alarm or a query holds the rollout.' },
  },
  selectable: ['.spec.statefulset'],
  columns: [
    { name: 'StatefulSet', type: 'string', jsonPath: '.spec.statefulset' },
    { name: 'Step', type: 'integer', jsonPath: '.status.updateStep' },
  ],
});
