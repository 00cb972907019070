/** The agents' command lines. The order is upstream's, so that taking over from upstream's operator restarts no agent. */
import { parseDuration } from 'pawl';
import { registrationFlags, workSourceFlags } from './drivers.ts';
import { bootstrapSecrets, gateFlags, isEnabled } from './features.ts';
import { isHosted, type AgentKind, type Klusterlet } from './resource.ts';
import type { Spec } from './spec.ts';

/** A duration as Go prints it: `5m` is `5m0s`, and `90s` is `1m30s`. */
export function goDuration(text: string): string {
  const total = Math.round((parseDuration(text) ?? 0) / 1000);
  const [hours, minutes] = [Math.floor(total / 3600), Math.floor(total / 60) % 60];
  return `${hours ? `${hours}h` : ''}${total >= 60 ? `${minutes}m` : ''}${total % 60}s`;
}

/** A value that is unset, empty or not above zero gives no flag. */
function flag(name: string, value: string | number | undefined): string[] {
  return value && (typeof value === 'string' || value > 0) ? [`--${name}=${value}`] : [];
}

/** Upstream prints a rate as a 32-bit float: `1000000` is `1e+06`, with as few digits as identify that float. */
function qpsFlag(name: string, rate = 0): string[] {
  if (rate < 1e6) return flag(name, rate);
  const float = Math.fround(rate);
  const forms = Array.from({ length: 9 }, (_, digits) => float.toExponential(digits));
  return flag(name, forms.find((form) => Math.fround(Number(form)) === float)?.replace(/\+(\d)$/, '+0$1'));
}

type Rate = Partial<Record<'kubeAPIQPS' | 'kubeAPIBurst', number>>;

/** A Singleton has two blocks of configuration, and takes the larger limit. */
function rate(...blocks: Rate[]): string[] {
  const largest = (field: keyof Rate): number => Math.max(...blocks.map((block) => block[field] ?? 0));
  return [
    ...qpsFlag('kube-api-qps', largest('kubeAPIQPS')),
    ...flag('kube-api-burst', largest('kubeAPIBurst')),
  ];
}

function bootstrapFlags(spec: Spec): string[] {
  if (!isEnabled(spec, 'MultipleHubs')) return ['--bootstrap-kubeconfig=/spoke/bootstrap/kubeconfig'];
  const { localSecretsConfig } = spec.registrationConfiguration?.bootstrapKubeConfigs ?? {};
  return [
    ...bootstrapSecrets(spec).map((name) => `--bootstrap-kubeconfigs=/spoke/${name}/kubeconfig`),
    `--hub-connection-timeout-seconds=${localSecretsConfig?.hubConnectionTimeoutSeconds ?? 600}`,
  ];
}

export function agentArgs(
  kind: AgentKind,
  klusterlet: Klusterlet,
  clusterName: string,
  replicas: number,
): string[] {
  const { metadata, spec = {} } = klusterlet;
  const { registrationConfiguration: registration = {}, workConfiguration: work = {} } = spec;
  const { clusterClaimConfiguration: claims, addOnKubeClientRegistrationDriver: addons } = registration;
  const annotations = Object.entries(registration.clusterAnnotations ?? {})
    .filter(([key]) => key.startsWith('agent.open-cluster-management.io'))
    .map(([key, value]) => `${key}=${value}`)
    .sort();
  const duration = (text: string | undefined): string | undefined => text && goDuration(text);

  const name = `--spoke-cluster-name=${clusterName}`;
  const bootstrap = bootstrapFlags(spec);
  const id = `--agent-id=${metadata.uid}`;
  const source = workSourceFlags(spec, `${clusterName}-${kind === 'work' ? 'work' : 'klusterlet'}-agent`);
  const hosted = isHosted(klusterlet)
    ? ['--spoke-kubeconfig=/spoke/config/kubeconfig', '--terminate-on-files=/spoke/config/kubeconfig']
    : [];
  const driver = registrationFlags(spec);
  const registrationGates = gateFlags(spec, 'registrationConfiguration');
  const workGates = gateFlags(spec, 'workConfiguration');
  const urls = flag('spoke-external-server-urls', spec.externalServerURLs?.map(({ url }) => url).join(','));
  const sync = flag(
    'status-sync-interval',
    duration(work.statusSyncInterval) ?? (replicas === 1 ? '60s' : ''),
  );
  const identity = [
    ...flag('client-cert-expiration-seconds', registration.clientCertExpirationSeconds),
    ...flag('cluster-annotations', annotations.join(',')),
  ];
  const hubRate = [
    ...qpsFlag('hub-kube-api-qps', work.hubKubeAPIQPS),
    ...flag('hub-kube-api-burst', work.hubKubeAPIBurst),
  ];
  const claimsAndAddons = [
    ...flag('max-custom-cluster-claims', claims?.maxCustomClusterClaims),
    ...flag('reserved-cluster-claim-suffixes', claims?.reservedClusterClaimSuffixes?.join(',')),
    ...flag('addon-kubeclient-registration-auth', addons?.authType),
    ...flag('addon-token-expiration-seconds', addons?.token?.expirationSeconds),
  ];
  const eviction = flag(
    'appliedmanifestwork-eviction-grace-period',
    duration(work.appliedManifestWorkEvictionGracePeriod),
  );
  const terminate = '--terminate-on-files=/spoke/hub-kubeconfig/kubeconfig';

  if (kind === 'registration') {
    const options = [registrationGates, urls, hosted, identity, rate(registration), claimsAndAddons, driver];
    return ['/registration', 'agent', name, ...bootstrap, ...options.flat()];
  }
  if (kind === 'work') {
    const options = [workGates, hosted, terminate, sync, rate(work), hubRate, eviction];
    return ['/work', 'agent', name, ...source, id, ...options.flat()];
  }
  const rates = [...rate(registration, work), ...hubRate];
  const gates = [...workGates, ...registrationGates];
  const options = [gates, urls, sync, identity, hosted, rates, claimsAndAddons, eviction, driver];
  return ['/registration-operator', 'agent', name, ...bootstrap, id, ...source, ...options.flat()];
}
