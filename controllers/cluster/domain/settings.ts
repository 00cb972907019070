import { choice, duration, onOff, text, z, type Setting, type Values } from 'pawl';
import { gatesSchema } from './features.ts';
import { IMAGE_TAG } from './names.ts';

const gates: Setting<string[]> = {
  placeholder: 'gate=scope,...',
  help: 'opens feature gates for TiDB Clusters, each for all, tenant:ID or project:ID',
  schema: gatesSchema,
};

/** The settings that affect what a check finds, which a dry run therefore needs too. */
export const checkSettings = {
  tidbGates: gates,
  tidbAuditTag: text(
    'tag',
    'the audit sidecar’s image tag for new TiDB Clusters',
    z.string().regex(IMAGE_TAG, { error: 'must be an image tag' }),
  ),
  tidbAllowInCluster: onOff(
    'lets any Cluster run TiDB on this very Kubernetes cluster, with Pawl’s own permissions',
    'false',
  ),
  tidbPdRoute: choice(
    'how PD is reached; a gateway needs a certificate authority and a token',
    ['api-server', 'gateway'],
    'api-server',
  ),
  tidbPdGatewayCaFile: text('file', 'the certificate authority of the gateways to PD'),
  tidbPdGatewayTokenFile: text('file', 'the bearer token for the gateways to PD'),
};

export const settings = {
  ...checkSettings,
  tidbTaskTopic: text(
    'topic',
    'the Pub/Sub topic that hears of each task that a new TiDB Cluster passes',
    z
      .string()
      .regex(/^projects\/[\w.:-]+\/topics\/[\w.~+%-]+$/, { error: 'must be projects/PROJECT/topics/TOPIC' }),
  ),
  tidbResync: duration('how often a settled TiDB Cluster is checked', '10m'),
  tidbPoll: duration('how often a waiting TiDB Cluster is checked', '30s'),
  tidbSettleTime: duration('how long TiDB Operator v1 or a cloud is given to show a change', '30s'),
  tidbDeadline: duration('how long a TiDB Cluster may wait for one cause before it counts as Stuck', '1h'),
};

export type CheckSettings = Values<typeof checkSettings>;
export type ClusterSettings = Values<typeof settings>;
