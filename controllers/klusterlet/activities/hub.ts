/** Tries the agents' credentials on the hub. They never enter a result. */
import { lookup } from 'node:dns';
import { isIP, type LookupFunction } from 'node:net';
import type { KubeConfig } from '@kubernetes/client-node';
import {
  actionText,
  connect,
  currentEntries,
  deniedOf,
  kubeconfigIn,
  loadSecretKubeconfig,
  messageOf,
  some,
  withDeadline,
  type Action,
  type Condition,
  type Kube,
  type Secret,
} from 'pawl';
import { clusterNameOf } from '../domain/agents.ts';
import { holderOf, whyAnothers, whyOtherHub, type HubAddress } from '../domain/credentials.ts';
import { BOOTSTRAP_ACTIONS, hubActions, hubCondition, type Access } from '../domain/hub.ts';
import { agentNamespace, BOOTSTRAP_SECRET, HUB_SECRET, type Spec } from '../domain/resource.ts';
import type { Survey } from './survey.ts';

/** Short, because a repair waits behind a pass that is waiting for the hub. */
const HUB_TIMEOUT_MS = 5_000;
/** A review is a few hundred bytes, and some thirty are asked for at once. */
const MAX_REPLY_MIB = 1;

function configOf(secret: Secret): Promise<KubeConfig> {
  const files = { certificate: secret.data?.['tls.crt'], key: secret.data?.['tls.key'] };
  return loadSecretKubeconfig(kubeconfigIn(secret), files);
}

async function addressOf(secret: Secret): Promise<HubAddress> {
  // Loading checks the fields, but drops the names.
  await configOf(secret);
  const { cluster, clusterName: name } = currentEntries(kubeconfigIn(secret));
  return { ...cluster, name };
}

/** Changes only the address that a name resolves to, as a hosts file does. TLS still verifies the name. */
function withAlias(config: KubeConfig, alias: Spec['hubApiServerHostAlias']): KubeConfig {
  if (!alias || !isIP(alias.ip)) return config;
  const aliased: LookupFunction = (hostname, options, done) =>
    lookup(hostname === alias.hostname.toLowerCase() ? alias.ip : hostname, options, done);
  const authenticate = config.applyToHTTPSOptions.bind(config);
  config.applyToHTTPSOptions = (options) => authenticate(Object.assign(options, { lookup: aliased }));
  return config;
}

/** Why the agents will register again, whatever the hub thinks of their Secret. */
async function whyOutdated(survey: Survey): Promise<string | undefined> {
  const secret = await survey.secret(HUB_SECRET);
  if (!secret || !holderOf(secret)) return undefined;
  const bootstrap = await survey.secret(BOOTSTRAP_SECRET);
  const addresses =
    bootstrap && (await Promise.all([addressOf(secret), addressOf(bootstrap)]).catch(() => undefined));
  return whyAnothers(survey.klusterlet, secret) ?? (addresses && whyOtherHub(...addresses));
}

async function tryAccess(survey: Survey, name: string, actions: Action[] | undefined): Promise<Access> {
  const says = (result: Access['result'], what: string): Access => ({
    result,
    message: `Secret ${agentNamespace(survey.klusterlet)}/${name} ${what}`,
  });
  const secret = await survey.secret(name);
  if (!secret) return says('SecretMissing', 'does not exist');
  if (!kubeconfigIn(secret)) return says('KeyMissing', 'has no kubeconfig yet');
  const outdated = name === HUB_SECRET && (await whyOutdated(survey));
  if (outdated) return says('Outdated', outdated);

  let opened: Kube | undefined;
  try {
    const config = withAlias(await configOf(secret), survey.klusterlet.spec?.hubApiServerHostAlias);
    const hub = (opened = connect(config, { maxReplyMiB: MAX_REPLY_MIB }));
    if (!actions) return says('NameMissing', 'has no cluster-name yet');
    const denied = await withDeadline(survey.signal, HUB_TIMEOUT_MS, (soon) =>
      deniedOf(hub.withSignal(soon), actions),
    );
    return denied.length > 0
      ? says('Unauthorized', `may not ${some(denied.map(actionText))} on the hub`)
      : says('Functional', 'works');
  } catch (error) {
    survey.signal.throwIfAborted();
    return says('Error', `has a kubeconfig that does not work: ${messageOf(error).slice(0, 200)}`);
  } finally {
    opened?.close();
  }
}

/** `failsOnHub` means that the cure may come on the hub, where no watch of ours would see it. */
export function checkHub(survey: Survey): Promise<{ condition: Condition; failsOnHub: boolean }> {
  return survey.once('hub', async () => {
    const clusterName = clusterNameOf(survey.klusterlet, await survey.agentFacts());
    const hub = await tryAccess(survey, HUB_SECRET, clusterName ? hubActions(clusterName) : undefined);
    const bootstrap =
      hub.result === 'Functional' ? undefined : await tryAccess(survey, BOOTSTRAP_SECRET, BOOTSTRAP_ACTIONS);
    return {
      condition: hubCondition(hub, bootstrap),
      failsOnHub: [hub, bootstrap].some(
        (each) => each?.result === 'Unauthorized' || each?.result === 'Error',
      ),
    };
  });
}
