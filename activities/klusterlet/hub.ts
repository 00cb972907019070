/** Tries the agents' credentials on the hub. They never leave this file. */
import { withDeadline } from '../../clients/async.ts';
import { deniedOf } from '../../clients/kubernetes/access.ts';
import { Kube } from '../../clients/kubernetes/client.ts';
import { loadSecretKubeconfig } from '../../clients/kubernetes/secret-config.ts';
import { Transport } from '../../clients/kubernetes/transport.ts';
import { messageOf } from '../../domain/errors.ts';
import { clusterNameOf } from '../../domain/klusterlet/agents.ts';
import { BOOTSTRAP_ACTIONS, hubActions, hubCondition, type Access } from '../../domain/klusterlet/hub.ts';
import { agentNamespace, BOOTSTRAP_SECRET, HUB_SECRET } from '../../domain/klusterlet/resource.ts';
import { actionText, secretText, type Action, type Condition } from '../../domain/kubernetes.ts';
import { some } from '../../domain/text.ts';
import type { Survey } from './survey.ts';

/** Short, because a repair waits behind a pass that is waiting for the hub. */
const HUB_TIMEOUT_MS = 5_000;
/** A review is a few hundred bytes, and some thirty are asked for at once. */
const MAX_REPLY_MIB = 1;

async function tryAccess(
  survey: Survey,
  name: string,
  actions: Action[] | undefined,
  signal: AbortSignal,
): Promise<Access> {
  const says = (result: Access['result'], what: string): Access => ({
    result,
    message: `Secret ${agentNamespace(survey.klusterlet)}/${name} ${what}`,
  });
  const secret = await survey.secret(name);
  if (!secret) return says('SecretMissing', 'does not exist');
  const kubeconfig = secretText(secret, 'kubeconfig');
  if (!kubeconfig) return says('KeyMissing', 'has no kubeconfig yet');

  let transport: Transport | undefined;
  try {
    const files = { certificate: secret.data?.['tls.crt'], key: secret.data?.['tls.key'] };
    transport = new Transport(await loadSecretKubeconfig(kubeconfig, files), undefined, MAX_REPLY_MIB);
    const hub = new Kube(transport);
    if (!actions) return says('NameMissing', 'has no cluster-name yet');
    const denied = await withDeadline(signal, HUB_TIMEOUT_MS, (soon) =>
      deniedOf(hub.withSignal(soon), actions),
    );
    return denied.length > 0
      ? says('Unauthorized', `may not ${some(denied.map(actionText))} on the hub`)
      : says('Functional', 'works');
  } catch (error) {
    signal.throwIfAborted();
    return says('Error', `has a kubeconfig that does not work: ${messageOf(error).slice(0, 200)}`);
  } finally {
    transport?.close();
  }
}

/** `failsOnHub` means that the cure may come on the hub, where no watch of ours would see it. */
export async function checkHub(
  survey: Survey,
  signal: AbortSignal,
): Promise<{ condition: Condition; failsOnHub: boolean }> {
  const clusterName = clusterNameOf(survey.klusterlet, await survey.agentFacts());
  const hub = await tryAccess(survey, HUB_SECRET, clusterName ? hubActions(clusterName) : undefined, signal);
  const bootstrap =
    hub.result === 'Functional'
      ? undefined
      : await tryAccess(survey, BOOTSTRAP_SECRET, BOOTSTRAP_ACTIONS, signal);
  return {
    condition: hubCondition(hub, bootstrap),
    failsOnHub: [hub, bootstrap].some((each) => each?.result === 'Unauthorized' || each?.result === 'Error'),
  };
}
