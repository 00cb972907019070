/** Tries the agents' credentials on the hub. The credentials never appear in a step's result. */
import { lookup } from 'node:dns';
import { isIP, type LookupFunction } from 'node:net';
import {
  actionText,
  connect,
  deniedOf,
  inlineEntries,
  kubeconfigIn,
  kubeconfigOf,
  messageOf,
  some,
  withDeadline,
  type Action,
  type Condition,
  type Kube,
  type Secret,
  type Kubeconfig,
} from 'pawl';
import { clusterNameOf } from '../domain/agents.ts';
import { holderOf, whyAnothers, whyOtherHub } from '../domain/credentials.ts';
import { BOOTSTRAP_ACTIONS, hubActions, hubCondition, type Access } from '../domain/hub.ts';
import { BOOTSTRAP_SECRET, HUB_SECRET } from '../domain/resource.ts';
import type { Spec } from '../domain/spec.ts';
import type { Survey } from './survey.ts';

/** Short, because a repair has to wait for a pass that is waiting for the hub. */
const HUB_TIMEOUT_MS = 5_000;
/** The answer to an access review is a few hundred bytes, and about 30 reviews are sent at once. */
const MAX_REPLY_MIB = 1;

/** The checked entries of a Secret's kubeconfig, which is parsed once in a step. */
function entriesOf(survey: Survey, secret: Secret): ReturnType<typeof inlineEntries> {
  const files = { certificate: secret.data?.['tls.crt'], key: secret.data?.['tls.key'] };
  return survey.once(`kubeconfig in ${secret.metadata.name}`, () =>
    inlineEntries(kubeconfigIn(secret), files),
  );
}

/** Changes only the address that a name resolves to, as a hosts file does. TLS still verifies the name. */
function withAlias(config: Kubeconfig, alias: Spec['hubApiServerHostAlias']): Kubeconfig {
  if (!alias || !isIP(alias.ip)) return config;
  const aliased: LookupFunction = (hostname, options, done) =>
    lookup(hostname === alias.hostname.toLowerCase() ? alias.ip : hostname, options, done);
  const authenticate = config.applyToHTTPSOptions.bind(config);
  config.applyToHTTPSOptions = (options) => authenticate(Object.assign(options, { lookup: aliased }));
  return config;
}

/** Why the agents will discard the hub Secret and register again, even if the hub accepts it. */
async function whyOutdated(survey: Survey, secret: Secret): Promise<string | undefined> {
  if (!holderOf(secret)) return undefined;
  const bootstrap = await survey.secret(BOOTSTRAP_SECRET);
  const problem = whyAnothers(survey.klusterlet, secret);
  if (problem || !bootstrap) return problem;
  try {
    return whyOtherHub(entriesOf(survey, secret).cluster, entriesOf(survey, bootstrap).cluster);
  } catch {
    // A kubeconfig that is not valid is reported when its credentials are tried.
    return undefined;
  }
}

async function tryAccess(survey: Survey, name: string, actions: Action[] | undefined): Promise<Access> {
  const says = (result: Access['result'], what: string): Access => ({
    result,
    message: `Secret ${survey.home}/${name} ${what}`,
  });
  const secret = await survey.secret(name);
  if (!secret) return says('SecretMissing', 'does not exist');
  if (!kubeconfigIn(secret)) return says('KeyMissing', 'has no kubeconfig yet');
  const outdated = name === HUB_SECRET && (await whyOutdated(survey, secret));
  if (outdated) return says('Outdated', outdated);

  let opened: Kube | undefined;
  try {
    const { cluster, user } = entriesOf(survey, secret);
    const alias = survey.klusterlet.spec?.hubApiServerHostAlias;
    const config = withAlias(await kubeconfigOf('hub', cluster, user), alias);
    const hub = (opened = connect(config, { maxReplyMiB: MAX_REPLY_MIB }));
    if (!actions) return says('NameMissing', 'has no cluster-name yet');
    const denied = await withDeadline(survey.step.signal, HUB_TIMEOUT_MS, (signal) =>
      deniedOf(hub.withSignal(signal), actions),
    );
    return denied.length > 0
      ? says('Unauthorized', `may not ${some(denied.map(actionText))} on the hub`)
      : says('Functional', 'works');
  } catch (error) {
    survey.step.signal.throwIfAborted();
    return says('Error', `has a kubeconfig that does not work: ${messageOf(error).slice(0, 200)}`);
  } finally {
    opened?.close();
  }
}

/** `failsOnHub` means that the problem may be fixed on the hub, which Pawl does not watch. */
export function checkHub(survey: Survey): Promise<{ condition: Condition; failsOnHub: boolean }> {
  return survey.once('hub', async () => {
    const clusterName = clusterNameOf(survey.klusterlet, await survey.agentFacts());
    const hub = await tryAccess(survey, HUB_SECRET, clusterName ? hubActions(clusterName) : undefined);
    const bootstrap =
      hub.result === 'Functional' ? undefined : await tryAccess(survey, BOOTSTRAP_SECRET, BOOTSTRAP_ACTIONS);
    const failsOnHub = [hub, bootstrap].some((each) =>
      ['Unauthorized', 'Error'].includes(each?.result ?? ''),
    );
    return { condition: hubCondition(hub, bootstrap), failsOnHub };
  });
}
