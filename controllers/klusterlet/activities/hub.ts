/** Tries the agents' credentials on the hub. The credentials never appear in a step's result. */
import { lookup } from 'node:dns';
import { isIP, type LookupFunction } from 'node:net';
import {
  actionText,
  allOf,
  connect,
  deniedOf,
  kubeconfigIn,
  kubeconfigOf,
  messageOf,
  some,
  withDeadline,
  type Action,
  type Condition,
  type Secret,
} from 'pawl';
import { maySubscribe } from '../clients/grpc-hub.ts';
import { clusterNameOf } from '../domain/agents.ts';
import { holderOf, whyAnothers, whyOtherHub } from '../domain/credentials.ts';
import { authTypeOf, GRPC_CONFIG } from '../domain/drivers.ts';
import { bootstrapSecrets, isEnabled } from '../domain/features.ts';
import { bestOf, BOOTSTRAP_ACTIONS, hubActions, hubCondition, mayWork, type Access } from '../domain/hub.ts';
import { HUB_SECRET } from '../domain/resource.ts';
import type { Survey } from './survey.ts';

/** Short, because a repair has to wait for a pass that is waiting for the hub. */
const HUB_TIMEOUT_MS = 5_000;
/** The answer to an access review is a few hundred bytes, and about 30 reviews are sent at once. */
const MAX_REPLY_MIB = 1;

/** Changes only the address that a name resolves to, as a hosts file does. TLS still verifies the name. */
function aliasedLookup({ klusterlet }: Survey): LookupFunction | undefined {
  const alias = klusterlet.spec?.hubApiServerHostAlias;
  if (!alias || !isIP(alias.ip)) return undefined;
  return (hostname, options, done) =>
    lookup(hostname === alias.hostname.toLowerCase() ? alias.ip : hostname, options, done);
}

/** Why the agents will discard the hub Secret and register again, even if the hub accepts it. */
async function whyOutdated(survey: Survey, secret: Secret): Promise<string | undefined> {
  if (!holderOf(secret)) return undefined;
  const bootstraps = await allOf(bootstrapSecrets(survey.klusterlet.spec).map((name) => survey.secret(name)));
  const problem = whyAnothers(survey.klusterlet, secret);
  if (problem) return problem;
  try {
    const joined = survey.entriesOf(secret).cluster;
    const differences = bootstraps.map((each) => each && whyOtherHub(joined, survey.entriesOf(each).cluster));
    return differences.every(Boolean) ? differences[0] : undefined;
  } catch {
    // A kubeconfig that is not valid is reported when its credentials are tried.
    return undefined;
  }
}

/** What a Secret's credentials may not do, or nothing if the cluster's name is needed and unknown. */
type Trial = (secret: Secret, signal: AbortSignal) => Promise<string[] | undefined>;

function byReview(survey: Survey, actions: Action[] | undefined): Trial {
  return async (secret, signal) => {
    const { cluster, user } = survey.entriesOf(secret);
    const [config, aliased] = [await kubeconfigOf('hub', cluster, user), aliasedLookup(survey)];
    const authenticate = config.applyToHTTPSOptions.bind(config);
    if (aliased)
      config.applyToHTTPSOptions = (options) => authenticate(Object.assign(options, { lookup: aliased }));
    const hub = connect(config, { maxReplyMiB: MAX_REPLY_MIB });
    try {
      return actions && (await deniedOf(hub.withSignal(signal), actions)).map(actionText);
    } finally {
      hub.close();
    }
  };
}

/** The gRPC server has its own certificate authority, so the hub's API server would refuse this certificate. */
function bySubscription(survey: Survey, clusterName: string | undefined): Trial {
  return async (secret, signal) => {
    if (!clusterName) return undefined;
    const allowed = await maySubscribe(secret, clusterName, aliasedLookup(survey), signal);
    return allowed ? [] : ['watch its lease'];
  };
}

async function tryAccess(survey: Survey, name: string, trial: Trial): Promise<Access> {
  const says = (result: Access['result'], what: string): Access => ({
    result,
    message: `Secret ${survey.home}/${name} ${what}`,
  });
  const [secret, authType] = [await survey.secret(name), authTypeOf(survey.klusterlet.spec)];
  if (!secret) return says('SecretMissing', 'does not exist');
  if (!kubeconfigIn(secret)) return says('KeyMissing', 'has no kubeconfig yet');
  const overGrpc = authType === 'grpc' && name === HUB_SECRET;
  // Of several hubs' Secrets, the agents read this key from only one.
  const needsConfig = overGrpc || (authType === 'grpc' && !isEnabled(survey.klusterlet.spec, 'MultipleHubs'));
  if (needsConfig && !secret.data?.[GRPC_CONFIG]) return says('KeyMissing', `has no ${GRPC_CONFIG} yet`);
  const outdated = name === HUB_SECRET && (await whyOutdated(survey, secret));
  if (outdated) return says('Outdated', outdated);

  try {
    const denied = await withDeadline(survey.step.signal, HUB_TIMEOUT_MS, (signal) => trial(secret, signal));
    survey.step.signal.throwIfAborted();
    if (!denied) return says('NameMissing', 'has no cluster-name yet');
    return denied.length > 0
      ? says('Unauthorized', `may not ${some(denied)} on the hub`)
      : says('Functional', 'works');
  } catch (error) {
    survey.step.signal.throwIfAborted();
    const problem = messageOf(error).slice(0, 200);
    if (authType === 'awsirsa' && problem.startsWith('it uses exec'))
      return says('NotChecked', 'needs the agents’ IAM role, so Pawl cannot try it');
    return says('Error', `has a ${overGrpc ? GRPC_CONFIG : 'kubeconfig'} that does not work: ${problem}`);
  }
}

/** `unwatched` means that the problem may be fixed where Pawl has no watch: on the hub, or in one of several hubs' Secrets. */
export function checkHub(survey: Survey): Promise<{ condition: Condition; unwatched: boolean }> {
  return survey.once('hub', async () => {
    const { spec } = survey.klusterlet;
    const clusterName = clusterNameOf(survey.klusterlet, await survey.agentFacts());
    const trial =
      authTypeOf(spec) === 'grpc'
        ? bySubscription(survey, clusterName)
        : byReview(survey, clusterName ? hubActions(clusterName) : undefined);
    const hub = await tryAccess(survey, HUB_SECRET, trial);
    if (mayWork(hub)) return { condition: hubCondition(hub, undefined, authTypeOf(spec)), unwatched: false };

    const review = byReview(survey, BOOTSTRAP_ACTIONS);
    const bootstrap = bestOf(
      await allOf(bootstrapSecrets(spec).map((name) => tryAccess(survey, name, review))),
    );
    const unwatched =
      [hub, bootstrap].some(({ result }) => result === 'Unauthorized' || result === 'Error') ||
      (isEnabled(spec, 'MultipleHubs') && !mayWork(bootstrap));
    return { condition: hubCondition(hub, bootstrap, authTypeOf(spec)), unwatched };
  });
}
