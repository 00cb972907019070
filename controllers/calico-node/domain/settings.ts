import { choice, onOff, optional, parseDuration, text, type Setting, type Values } from 'pawl';
import * as z from 'zod';
import type { DatastoreType } from './resource.ts';

function also<T>(alsoFrom: string, setting: Setting<T>): Setting<T> {
  return { ...setting, alsoFrom };
}

const endpoints = z
  .string()
  .transform((list) => list.split(',').map((url) => url.trim().replace(/\/$/, '')))
  .refine((urls) => urls.every((url) => /^(https?:\/\/)?([\w.-]+|\[[\da-f:]+\]):\d{1,5}$/i.test(url)), {
    error: 'must be addresses with ports, such as https://etcd-1:2379,https://etcd-2:2379',
  })
  .refine((urls) => new Set(urls.map((url) => url.startsWith('https:'))).size === 1, {
    error: 'must be all https:// or all http://',
  });

const period = z.string().refine((given) => parseDuration(given) !== undefined, {
  error: 'must be a duration such as 10m or 1h30m, or 0',
});

export const settings = {
  calicoReportOnly: onOff('only report what Calico’s node controller would change', 'false'),
  calicoDatastore: also(
    'DATASTORE_TYPE',
    optional(
      choice('where Calico’s data is; otherwise etcdv3 if endpoints are given', ['kubernetes', 'etcdv3']),
    ),
  ),
  calicoEtcdEndpoints: also('ETCD_ENDPOINTS', {
    placeholder: 'url,url',
    help: 'the members of Calico’s etcd',
    schema: endpoints.optional(),
  }),
  calicoEtcdUsername: also('ETCD_USERNAME', text('name', 'the user of Calico’s etcd')),
  calicoEtcdPassword: also('ETCD_PASSWORD', text('text', 'that user’s password; prefer the variable')),
  calicoEtcdCaCertFile: also('ETCD_CA_CERT_FILE', text('file', 'the authority of Calico’s etcd')),
  calicoEtcdCertFile: also('ETCD_CERT_FILE', text('file', 'the client certificate for Calico’s etcd')),
  calicoEtcdKeyFile: also('ETCD_KEY_FILE', text('file', 'that certificate’s key')),
  calicoUsePodCidr: also('USE_POD_CIDR', onOff('take a node’s IPIP address from its pod CIDR', 'false')),
  calicoSyncLabels: also('SYNC_NODE_LABELS', optional(onOff('overrides Calico’s syncLabels'))),
  calicoAutoHostEndpoints: also(
    'AUTO_HOST_ENDPOINTS',
    optional(choice('overrides all of Calico’s hostEndpoint section', ['enabled', 'disabled'])),
  ),
  calicoCompactionPeriod: also(
    'COMPACTION_PERIOD',
    text('duration', 'overrides Calico’s etcdV3CompactionPeriod', period),
  ),
};

/** With the process's own `--selector`. */
export type CalicoSettings = Values<typeof settings> & { selector?: string };

/** Upstream assumes etcd. Pawl runs on clusters with no Calico too, and must dial nothing that it was not given. */
export function datastoreType({ calicoDatastore, calicoEtcdEndpoints }: CalicoSettings): DatastoreType {
  return calicoDatastore ?? (calicoEtcdEndpoints ? 'etcdv3' : 'kubernetes');
}

/** What is wrong with settings that are each valid alone. */
export function settingsProblem(given: CalicoSettings): string | undefined {
  if (datastoreType(given) === 'kubernetes') return undefined;
  if (!given.calicoEtcdEndpoints) return 'Calico’s datastore is etcdv3, so set ETCD_ENDPOINTS too';
  if (!given.calicoEtcdUsername !== !given.calicoEtcdPassword)
    return 'set both ETCD_USERNAME and ETCD_PASSWORD, or neither';
  if (!given.calicoEtcdCertFile !== !given.calicoEtcdKeyFile)
    return 'set both ETCD_CERT_FILE and ETCD_KEY_FILE, or neither';
  return undefined;
}
