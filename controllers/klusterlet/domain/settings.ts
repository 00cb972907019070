import { dnsLabel, duration, onOff, optional, positiveInteger, text, type Values } from 'pawl';
import type { Klusterlet } from './resource.ts';

export const settings = {
  klusterletOperatorNamespace: {
    placeholder: 'name',
    help: 'the namespace that a Klusterlet’s image pull secret and TLS profile are copied from',
    schema: dnsLabel,
    default: 'open-cluster-management',
  },
  klusterletReplicas: optional(
    positiveInteger('replicas of each Klusterlet agent; otherwise 3 with several control-plane nodes, or 1'),
  ),
  klusterletControlPlaneSelector: text(
    'labels',
    'selects the control-plane nodes that decide Klusterlet agents’ replicas',
  ),
  klusterletSyncLabels: onOff('copy a Klusterlet’s labels to its objects and pods', 'false'),
  klusterletAddonNamespace: onOff(
    'create and delete the default namespace for a Klusterlet’s add-ons',
    'true',
  ),
  klusterletAgentTlsProfile: onOff('pass the TLS profile to Klusterlet agents as flags', 'false'),
  klusterletHubResync: duration('how often a Klusterlet’s access to its hub is checked', '5m'),
  klusterletHubRecheck: duration(
    'how often it is checked while the hub or a managed cluster refuses or fails',
    '30s',
  ),
  klusterletAbandonAfter: duration(
    'how long a hosted Klusterlet’s deletion waits for a managed cluster that does not answer',
    '5m',
  ),
  klusterletDeadline: duration(
    'how long a Klusterlet may wait for one cause before it counts as Stuck',
    '15m',
  ),
};

export type KlusterletSettings = Values<typeof settings>;

export function withOptions(klusterlet: Klusterlet, given: KlusterletSettings): Klusterlet {
  const options = { syncLabels: given.klusterletSyncLabels, addonNamespace: given.klusterletAddonNamespace };
  return { ...klusterlet, options };
}

/** Kubernetes has used two labels for control-plane nodes, and one selector cannot match either label. */
export function controlPlaneSelectors(given: KlusterletSettings): string[] {
  if (given.klusterletReplicas !== undefined) return [];
  if (given.klusterletControlPlaneSelector) return [given.klusterletControlPlaneSelector];
  return ['node-role.kubernetes.io/master', 'node-role.kubernetes.io/control-plane'];
}
