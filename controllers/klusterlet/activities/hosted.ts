/** The stages that prepare a hosted Klusterlet's managed cluster, and give the agents their way into it. */
import {
  allOf,
  hasFinalizer,
  Namespaces,
  Secrets,
  ServiceAccounts,
  toPrune,
  z,
  type Changes,
  type Desired,
  type Live,
} from 'pawl';
import { crdChanges, crdsOf } from '../domain/agent-crds.ts';
import {
  accountFor,
  dueKubeconfigs,
  kubeconfigKeys,
  TOKEN_SECONDS,
  withToken,
} from '../domain/kubeconfigs.ts';
import { toSync } from '../domain/labels.ts';
import { leftNamespaces, managedNamespaces, type Occupancy } from '../domain/managed.ts';
import { asLive, ownedBy, retiredBindings } from '../domain/ownership.ts';
import { isBesideAgents, managedRbac, RBAC_TYPES } from '../domain/rbac.ts';
import {
  ADDON_NAMESPACE,
  CREATED_BY,
  HOSTED_FINALIZER,
  isHosted,
  Klusterlets,
  PULL_SECRET,
} from '../domain/resource.ts';
import { NOTHING, pullSecretChanges } from '../domain/shared.ts';
import { contactOf, type Managed } from './contact.ts';
import { mayPrune, servingPredecessors } from './handover.ts';
import type { Survey } from './survey.ts';

/** The managed cluster, if Pawl may install things in it now. */
export async function writableCluster(survey: Survey): Promise<Managed | undefined> {
  if (!hasFinalizer(survey.klusterlet, HOSTED_FINALIZER)) return undefined;
  const { result, managed } = await contactOf(survey);
  return result === 'Answering' ? managed : undefined;
}

/** A Klusterlet whose managed cluster has never answered gets no finalizer, so its deletion does not wait for one. */
export async function addHostedFinalizer(survey: Survey): Promise<Changes> {
  const { klusterlet } = survey;
  if (!isHosted(klusterlet) || hasFinalizer(klusterlet, HOSTED_FINALIZER)) return NOTHING;
  if ((await contactOf(survey)).result !== 'Answering') return NOTHING;
  const { name, finalizers = [] } = klusterlet.metadata;
  const metadata = { name, finalizers: [...finalizers, HOSTED_FINALIZER] };
  const desired = { type: Klusterlets, metadata, content: {}, onlyAsRead: true };
  return { apply: [{ desired, live: klusterlet }], remove: [] };
}

async function occupancyOf(managed: Managed): Promise<Occupancy> {
  const [namespaces, accounts] = await Promise.all([
    managed.claimedNamespaces(),
    managed.list(ServiceAccounts, { labelSelector: CREATED_BY }),
  ]);
  return { namespaces, accounts };
}

export async function namespacesLeft({ klusterlet, settings }: Survey, managed: Managed): Promise<Live[]> {
  return leftNamespaces(klusterlet, await occupancyOf(managed), settings.klusterletOperatorNamespace);
}

/** The agents' kubeconfigs that need a new token. They are stored beside the agents. */
export async function kubeconfigsDue(survey: Survey): Promise<Changes> {
  const managed = await writableCluster(survey);
  if (!managed) return NOTHING;
  const [accounts, secrets] = await Promise.all([
    managed.atHome(ServiceAccounts),
    survey.existing(kubeconfigKeys(survey.klusterlet)),
  ]);
  return dueKubeconfigs(survey.klusterlet, { address: managed.address, accounts, secrets }, Date.now());
}

const tokenReply = z.object({ status: z.object({ token: z.string(), expirationTimestamp: z.string() }) });

/** Asks the managed cluster for the tokens that the changes from `kubeconfigsDue` lack. */
export async function withTokens(survey: Survey, due: Changes): Promise<Changes> {
  const managed = await writableCluster(survey);
  if (!managed) return NOTHING;
  async function issue({ kube, home }: Managed, secret: Desired): Promise<Desired> {
    const [namespace, account] = [home, accountFor(survey.klusterlet, secret)].map(encodeURIComponent);
    const path = `/api/v1/namespaces/${namespace}/serviceaccounts/${account}/token`;
    const { data } = tokenReply.safeParse(
      await kube.postPath(path, { spec: { expirationSeconds: TOKEN_SECONDS } }),
    );
    if (!data) throw new Error(`the managed cluster gave no token for ServiceAccount ${account}`);
    return withToken(secret, data.status.token, data.status.expirationTimestamp);
  }
  const apply = due.apply.map(async ({ desired, live }) => ({
    desired: await issue(managed, desired),
    live,
  }));
  return { apply: await allOf(apply), remove: [] };
}

/** Hosted agents cannot start without their kubeconfigs, so nothing is changed for them until those exist. */
export async function lacksKubeconfigs(survey: Survey): Promise<boolean> {
  if (!isHosted(survey.klusterlet)) return false;
  const wanted = kubeconfigKeys(survey.klusterlet);
  return (await survey.existing(wanted)).length < wanted.length;
}

/** These stages' changes are written to the managed cluster. */
export const MANAGED_STAGES = {
  async applyManagedCrds({ klusterlet }, managed) {
    return crdChanges(klusterlet, await managed.existing(crdsOf(klusterlet)));
  },

  async applyManagedNamespaces({ klusterlet }, managed) {
    const occupancy = await occupancyOf(managed);
    return toSync(managedNamespaces(klusterlet, occupancy), asLive(Namespaces, occupancy.namespaces));
  },

  /** No agent runs in the managed cluster, so only its add-ons need the pull secret. */
  async syncManagedPullSecret(survey, managed) {
    const { klusterlet, settings } = survey;
    const [occupancy, terminating] = await Promise.all([
      occupancyOf(managed),
      managed.terminatingNamespaces(),
    ]);
    const own = managedNamespaces(klusterlet, occupancy).map(({ metadata }) => metadata.name);
    if (!own.includes(ADDON_NAMESPACE) || terminating.includes(ADDON_NAMESPACE)) return NOTHING;
    const [source, copy] = await Promise.all([
      survey.secret(PULL_SECRET, settings.klusterletOperatorNamespace),
      managed.get(Secrets, { namespace: ADDON_NAMESPACE, name: PULL_SECRET }),
    ]);
    return pullSecretChanges(klusterlet, [ADDON_NAMESPACE], copy ? [copy] : [], source, []);
  },

  async applyManagedRbac(survey, managed) {
    const [serving, live] = await Promise.all([servingPredecessors(survey), managed.rbac()]);
    return toSync(managedRbac(survey.klusterlet, live, serving), live);
  },

  /** An old account stays until no agent's kubeconfig has its token. */
  async pruneManaged(survey, managed) {
    const { klusterlet } = survey;
    const [labelled, namespaces, due] = await Promise.all([
      managed.labelled(RBAC_TYPES),
      namespacesLeft(survey, managed),
      kubeconfigsDue(survey),
    ]);
    if (due.apply.length > 0 || !(await mayPrune(survey))) return NOTHING;
    const owned = ownedBy(klusterlet, labelled).filter(
      ({ object }) => !isBesideAgents(klusterlet, object.metadata),
    );
    return toPrune([...managedRbac(klusterlet), ...retiredBindings(klusterlet)], [...owned, ...namespaces]);
  },
} satisfies Record<string, (survey: Survey, managed: Managed) => Promise<Changes>>;
