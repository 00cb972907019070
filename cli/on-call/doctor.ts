import { deniedOf } from '../../clients/kubernetes/access.ts';
import type { Kube } from '../../clients/kubernetes/client.ts';
import { readClusterUid } from '../../clients/kubernetes/cluster.ts';
import { isCloud, type Temporal } from '../../clients/temporal/connection.ts';
import { liveWatchers } from '../../clients/temporal/presence.ts';
import { hasSearchAttributes, registrationCommand } from '../../clients/temporal/search-attributes.ts';
import { SEARCH_ATTRIBUTES } from '../../domain/search-attributes.ts';
import { recentPollers } from '../../clients/temporal/workers.ts';
import { listRunning } from '../../clients/temporal/workflows.ts';
import { actionText, Namespaces, type ResourceType } from '../../domain/kubernetes.ts';
import { watchersOf, type Announcement } from '../../domain/presence.ts';
import type { Settings, Values } from '../../domain/settings.ts';
import { count, oneLine } from '../../domain/text.ts';
import type { Controller, Permission } from '../../starters/controller.ts';
import { findForeignWatcher, findForeignWorkflows, SCOPE_FIX } from '../../starters/installation.ts';
import {
  followsScope,
  policyRule,
  watcherPermissions,
  webhookPermissions,
  workerPermissions,
} from '../../starters/permissions.ts';
import type { Role } from '../../workers/process.ts';
import { colors } from '../../clients/colors.ts';
import { run, type Check, type Finding } from './doctor-check.ts';
import type { Chosen } from './doctor-controllers.ts';
import { checkSuspensions } from './doctor-suspensions.ts';
import { findWebhooks } from './doctor-webhooks.ts';
import { printAs } from './output.ts';
import type { Call, Session } from './session.ts';

export interface DoctorCall extends Call, Chosen {
  settings: Values<Settings>;
  as?: string;
  role?: Role;
}

type Watchers = Promise<Announcement[]>;
type Named = Pick<Controller, 'name'>;

async function checkTemporal(call: DoctorCall, live: Watchers): Promise<Check[]> {
  const { session } = call;
  const controllers = [...call.controllers, ...call.unloaded];
  const { temporal } = session;
  const { namespace, connection } = temporal.config;
  const reach =
    'start Temporal, or correct TEMPORAL_ADDRESS, TEMPORAL_NAMESPACE and the TLS or API key variables';
  const server = await run('Temporal', reach, async () => {
    await temporal.ping();
    return { detail: `namespace ${namespace} at ${connection.address}` };
  });
  if (!server.ok) return [server];

  const access = 'let this identity list workflows and describe task queues in the Temporal namespace';
  const attributes = run('Search attributes', `check Temporal’s visibility store, and ${access}`, () =>
    findSearchAttributes(temporal),
  );
  const workers = controllers.map((controller) =>
    run(`Workers for ${controller.name}`, access, () => findWorkers(session, controller)),
  );
  const watchers = controllers.map((controller) =>
    run(`Watchers for ${controller.name}`, access, async () => findWatchers(session, controller, await live)),
  );
  return [server, ...(await Promise.all([attributes, ...watchers, ...workers]))];
}

export async function findSearchAttributes(temporal: Temporal): Promise<Finding> {
  const command = (await hasSearchAttributes(temporal)) ? undefined : await registrationCommand(temporal);
  if (!command) return { detail: 'registered' };
  if (await hasSearchAttributes(temporal, SEARCH_ATTRIBUTES))
    return { detail: `registered, but for the optional column of reasons: ${command}` };
  return {
    detail: 'missing, so Temporal UI cannot filter by state',
    fix: isCloud(temporal.config) ? `run: ${command}` : `start a watcher, or run: ${command}`,
  };
}

function startOne(role: string, { clusterName }: Session, { name }: Named): string {
  const named = clusterName && ` --cluster-name ${clusterName}`;
  return `start one with "pawl ${role} --controllers ${name}${named}", or check --cluster-name`;
}

function findWatchers(session: Session, controller: Named, live: Announcement[]): Finding {
  const watchers = watchersOf(live, controller.name);
  const names = oneLine(watchers.map(({ name }) => name).join(', '));
  if (watchers.length === 0) {
    return {
      detail: 'none is running, so no change is noticed and a resource’s state may be out of date',
      fix: startOne('watcher', session, controller),
    };
  }
  if (new Set(watchers.map(({ scope }) => scope)).size > 1)
    return { detail: `${names} differ in --namespace or --selector`, fix: SCOPE_FIX };
  if (watchers.some(({ behind }) => behind)) {
    return {
      detail: 'Temporal has been down or restored, and a resource’s state may be out of date',
      fix: 'wait until the watcher has signalled every resource: pawl_signal_queue_depth counts the rest',
    };
  }
  return { detail: names };
}

async function findWorkers(session: Session, controller: Named): Promise<Finding> {
  const queue = session.taskQueue(controller);
  const fix = startOne('worker', session, controller);
  const pollers = await recentPollers(session.temporal, queue);
  if (pollers.length === 0) return { detail: `none is polling ${queue}`, fix };
  // Temporal still lists a worker for a while after it is killed, but only a live worker answers a query.
  const [sample] = await listRunning(session.temporal, queue, 1).catch(() => []);
  if (sample && (await session.query(sample)) === 'unanswered')
    return { detail: `none answers on ${queue}`, fix };
  return { detail: `${count(pollers.length, 'worker')} lately polled ${queue}` };
}

async function checkKubernetes(call: DoctorCall, live: Watchers): Promise<Check[]> {
  const { session, controllers } = call;
  const reach =
    'check KUBECONFIG, --context, your credentials and the network, as for "kubectl get --raw /api"';
  const server = await run('API server', reach, async () => {
    // Only this first request has a deadline. Once the API server has answered, a slow check has not failed.
    await session.briefly((kube) => kube.serves(Namespaces));
    return { detail: (await session.kube()).server };
  });
  if (!server.ok) return [server];

  const kube = await session.kube();
  const unloadedKinds = call.unloaded.length > 0 ? await session.list().catch(() => []) : [];
  const review = call.as ? 'run as someone who may create SubjectAccessReviews' : reach;
  const checks = controllers.flatMap((controller) => {
    const { name } = controller;
    const needs = {
      watcher: watcherPermissions(controller, call.settings),
      worker: workerPermissions(controller, call.settings),
      webhook: webhookPermissions(controller),
    };
    const hasWebhooks = controller.webhooks.length > 0;
    const roles = (['watcher', 'worker', 'webhook'] as const).filter(
      (role) => role === (call.role ?? role) && (role !== 'webhook' || hasWebhooks),
    );
    const types = controller.reconcilers.map(({ resource }) => resource).filter(({ virtual }) => !virtual);
    return [
      ...(types.length > 0 ? [run(`CRD for ${name}`, reach, () => findServed(kube, controller, types))] : []),
      ...(hasWebhooks && !call.role
        ? [
            run(`Webhooks of ${name}`, 'run as someone who may list validatingwebhookconfigurations', () =>
              findWebhooks(kube, name),
            ),
          ]
        : []),
      ...roles.map((role) =>
        run(`Permissions of the ${name} ${role}`, review, () => findDenied(call, needs[role])),
      ),
    ];
  });
  const rest = [
    ...checks,
    checkSuspensions(kube, controllers, [...session.kinds, ...unloadedKinds]),
    checkClusterName(call, live),
  ];
  return [server, ...(await Promise.all(rest)).flat()];
}

/** Passes if any of the controller's kinds is served, since the controller then has work. */
async function findServed(kube: Kube, { name, crds }: Controller, types: ResourceType[]): Promise<Finding> {
  const serves = await Promise.all(types.map((type) => kube.serves(type)));
  const served = types.find((_, index) => serves[index]);
  if (served) return { detail: `${served.kind} is served` };
  return {
    detail: `${types.map(({ kind }) => kind).join(' or ')} is not served`,
    fix:
      crds.length > 0
        ? `pawl crds --controllers ${name} | kubectl apply -f -`
        : `install the project that defines it, or leave ${name} out of --controllers`,
  };
}

async function findDenied({ session, as: user }: DoctorCall, needs: Permission[]): Promise<Finding> {
  const kube = await session.kube();
  const { namespace } = session.settings;
  const applies = await Promise.all(needs.map(async ({ type, ifServed }) => !ifServed || kube.serves(type)));
  const needed = needs.filter((_, index) => applies[index]);
  const single = needed.flatMap((need) =>
    need.verbs.map((verb) => ({
      ...need,
      namespace: followsScope(need) ? namespace : undefined,
      verb,
      verbs: [verb],
    })),
  );
  const denied = await deniedOf(kube, single, user);
  const who = user ?? 'your own identity';
  if (denied.length === 0)
    return { detail: `${who} has all ${single.length}${user ? '' : '; check Pawl’s with --as'}` };

  return {
    detail: `${who} cannot ${denied.map(actionText).join(', ')}`,
    fix: `add to its ClusterRole: ${JSON.stringify(denied.map(policyRule))}`,
  };
}

/** This check is shown only when it fails. If Temporal or Kubernetes cannot be read, another check says so. */
async function checkClusterName({ session, controllers }: DoctorCall, live: Watchers): Promise<Check[]> {
  const { temporal, clusterName } = session;
  const kube = await session.kube();
  const problem = await readClusterUid(kube)
    .then(async (clusterUid) => {
      const installation = { temporal, clusterName, clusterUid, controllers };
      const foreign = await findForeignWorkflows(installation).catch(() => undefined);
      return foreign ?? findForeignWatcher(installation, await live);
    })
    .catch(() => undefined);
  if (!problem) return [];
  const detail = `its workflows are not those of ${kube.server}`;
  return [{ check: 'Cluster name', ok: false, detail, fix: `check --context; otherwise ${problem}` }];
}

export async function doctor(call: DoctorCall): Promise<void> {
  const live = liveWatchers(call.session.temporal, call.session.clusterName);
  // The checks that await `live` report its failure. None awaits it if Temporal is down.
  live.catch(() => undefined);
  const checks = (await Promise.all([checkTemporal(call, live), checkKubernetes(call, live)])).flat();
  printAs(call.output, checks, () =>
    checks.flatMap(({ check, ok, detail, fix }) => [
      `${ok ? colors.green('✓') : colors.red('✗')} ${check}: ${detail}`,
      ...(fix ? [`    Fix: ${fix}`] : []),
    ]),
  );
  if (checks.some(({ ok }) => !ok)) process.exitCode = 1;
}
