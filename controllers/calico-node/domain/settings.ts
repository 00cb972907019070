import { choice, onOff, optional, parseDuration, secret, text, z, type Setting, type Values } from 'pawl';
import { isValidName } from './metadata.ts';
import { NATIVE, ORIGINAL, type ApiGroup, type DatastoreType } from './resource.ts';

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

const domain = z
  .string()
  .refine((name) => name.length <= 253 && isValidName(name.toLowerCase().replace(/\.$/, '')), {
    error: 'must be a domain, such as example.com',
  });

export const durationText = z.string().refine((given) => parseDuration(given) !== undefined, {
  error: 'must be a duration such as 10m or 1h30m, or 0',
});

export const settings = {
  calicoReportOnly: onOff('only report what Calico’s node controller would change', 'false'),
  calicoDatastore: also(
    'DATASTORE_TYPE',
    optional(
      choice('where Calico’s data is; otherwise etcdv3 if an etcd is given', ['kubernetes', 'etcdv3']),
    ),
  ),
  calicoApiGroup: also(
    'CALICO_API_GROUP',
    optional(
      choice<ApiGroup>('the only group of Calico’s CRDs to write; otherwise the group in use', [
        ORIGINAL,
        NATIVE,
      ]),
    ),
  ),
  calicoEtcdEndpoints: also('ETCD_ENDPOINTS', {
    placeholder: 'url,url',
    help: 'the members of Calico’s etcd',
    schema: endpoints.optional(),
  }),
  calicoEtcdDiscoverySrv: also(
    'ETCD_DISCOVERY_SRV',
    text('domain', 'the domain whose SRV records list those members', domain),
  ),
  calicoEtcdUsername: also('ETCD_USERNAME', text('name', 'the user of Calico’s etcd')),
  calicoEtcdPassword: also(
    'ETCD_PASSWORD',
    secret(text('text', 'that user’s password; prefer the variable')),
  ),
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
    text('duration', 'overrides Calico’s etcdV3CompactionPeriod', durationText),
  ),
};

/** The controller's settings, and the process's own `--selector`. */
export type CalicoSettings = Values<typeof settings> & { selector?: string };

/** Upstream defaults to etcd. Pawl does not, because it also runs without Calico and connects only where it is told to. */
export function datastoreType(given: CalicoSettings): DatastoreType {
  const etcd = given.calicoEtcdEndpoints ?? given.calicoEtcdDiscoverySrv;
  return given.calicoDatastore ?? (etcd ? 'etcdv3' : 'kubernetes');
}
