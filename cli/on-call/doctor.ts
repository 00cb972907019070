import { withDeadline } from '../../clients/async.ts';
import { deniedOf } from '../../clients/kubernetes/access.ts';
import type { Kube } from '../../clients/kubernetes/client.ts';
import { readClusterUid } from '../../clients/kubernetes/cluster.ts';
import { hasSearchAttributes, registrationCommand } from '../../clients/temporal/search-attributes.ts';
import { queryStatus, recentPollers } from '../../clients/temporal/workers.ts';
import { listRunning } from '../../clients/temporal/workflows.ts';
import { messageOf } from '../../domain/errors.ts';
import { actionText, Namespaces, type ResourceType } from '../../domain/kubernetes.ts';
import type { Settings, Values } from '../../domain/settings.ts';
import { count } from '../../domain/text.ts';
import type { Controller, Permission } from '../../starters/controller.ts';
import { findForeignWorkflows } from '../../starters/installation.ts';
import { policyRule, watcherPermissions, workerPermissions } from '../../starters/permissions.ts';
import { colors } from '../colors.ts';
import { printAs, type Format } from './output.ts';
import type { Session } from './session.ts';

/** For the first request alone. Once the API server has answered, a slow check is not a failed one. */
const KUBERNETES_TIMEOUT_MS = 8_000;

interface Finding {
  detail: string;
  /** Present only if the check failed. */
  fix?: string;
}

interface Check extends Finding {
  check: string;
  ok: boolean;
}

export interface DoctorOptions {
  output: Format;
  controllers: Controller[];
  settings: Values<Settings>;
  as?: string;
  role?: 'watcher' | 'worker';
}

/** A check that throws has failed, and `fix` applies. */
async function run(check: string, fix: string, look: () => Promise<Finding>): Promise<Check> {
  const finding = await look().catch((error: unknown) => ({ detail: messageOf(error), fix }));
  return { check, ok: finding.fix === undefined, ...finding };
}

async function checkTemporal(session: Session, { controllers }: DoctorOptions): Promise<Check[]> {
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
  const attributes = run('Search attributes', access, async () =>
    (await hasSearchAttributes(temporal))
      ? { detail: 'registered' }
      : {
          detail: 'missing, so Temporal UI cannot filter by state',
          fix: `start a watcher, or run: ${registrationCommand(namespace)}`,
        },
  );
  const workers = controllers.map((controller) =>
    run(`Workers for ${controller.name}`, access, () => findWorkers(session, controller)),
  );
  return [server, ...(await Promise.all([attributes, ...workers]))];
}

async function findWorkers(session: Session, controller: Controller): Promise<Finding> {
  const queue = session.taskQueue(controller);
  const named = session.clusterName && ` --cluster-name ${session.clusterName}`;
  const fix = `start one with "pawl worker --controllers ${controller.name}${named}", or check --cluster-name`;
  const pollers = await recentPollers(session.temporal, queue);
  if (pollers.length === 0) return { detail: `none is polling ${queue}`, fix };
  // Temporal lists a killed worker for a while yet, but only a live one answers.
  const [sample] = await listRunning(session.temporal, queue, 1);
  if (sample && (await queryStatus(session.temporal, sample.workflowId)) === 'unanswered') {
    return { detail: `none answers on ${queue}`, fix };
  }
  return { detail: `${count(pollers.length, 'worker')} lately polled ${queue}` };
}

async function checkKubernetes(session: Session, options: DoctorOptions): Promise<Check[]> {
  const reach =
    'check KUBECONFIG, --context, your credentials and the network, as for "kubectl get --raw /api"';
  const connecting = session.kube();
  const server = await run('API server', reach, async () => {
    const kube = await connecting;
    await withDeadline(undefined, KUBERNETES_TIMEOUT_MS, (soon) => kube.withSignal(soon).serves(Namespaces));
    return { detail: kube.server };
  });
  if (!server.ok) return [server];

  const kube = await connecting;
  const review = options.as ? 'run as someone who may create SubjectAccessReviews' : reach;
  const checks = options.controllers.flatMap((controller) => {
    const { name } = controller;
    const needs = {
      watcher: watcherPermissions(controller, options.settings),
      worker: workerPermissions(controller, options.settings),
    };
    const types = controller.reconcilers.map(({ resource }) => resource).filter(({ virtual }) => !virtual);
    return [
      ...(types.length > 0 ? [run(`CRD for ${name}`, reach, () => findServed(kube, controller, types))] : []),
      ...(options.role ? [options.role] : (['watcher', 'worker'] as const)).map((role) =>
        run(`Permissions of the ${name} ${role}`, review, () =>
          findDenied(kube, needs[role], options.as, session.settings.namespace),
        ),
      ),
    ];
  });
  return [server, ...(await Promise.all(checks)), ...(await checkClusterName(session, kube, options))];
}

/** Any one kind is enough for a controller to have work. */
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

async function findDenied(
  kube: Kube,
  needs: Permission[],
  user?: string,
  namespace?: string,
): Promise<Finding> {
  const applies = await Promise.all(needs.map(async ({ type, ifServed }) => !ifServed || kube.serves(type)));
  const needed = needs.filter((_, index) => applies[index]);
  const single = needed.flatMap((need) =>
    need.verbs.map((verb) => ({ ...need, namespace, verb, verbs: [verb] })),
  );
  const denied = await deniedOf(kube, single, user);
  const who = user ?? 'your own identity';
  if (denied.length === 0)
    return { detail: `${who} has all ${single.length}${user ? '' : '; check Pawl’s with --as'}` };

  const named = denied.map(actionText);
  return {
    detail: `${who} cannot ${named.join(', ')}`,
    fix: `add to its ClusterRole: ${JSON.stringify(denied.map(policyRule))}`,
  };
}

/** Shown only when it fails. If either side cannot be read, another check has said so. */
async function checkClusterName(
  { temporal, clusterName }: Session,
  kube: Kube,
  { controllers }: DoctorOptions,
): Promise<Check[]> {
  const problem = await readClusterUid(kube)
    .then((clusterUid) => findForeignWorkflows({ temporal, clusterName, clusterUid, controllers }))
    .catch(() => undefined);
  if (!problem) return [];
  const detail = `its workflows are not those of ${kube.server}`;
  return [{ check: 'Cluster name', ok: false, detail, fix: `check --context; otherwise ${problem}` }];
}

export async function doctor(session: Session, options: DoctorOptions): Promise<void> {
  const both = await Promise.all([checkTemporal(session, options), checkKubernetes(session, options)]);
  const checks = both.flat();
  printAs(options.output, checks, () =>
    checks.flatMap(({ check, ok, detail, fix }) => [
      `${ok ? colors.green('✓') : colors.red('✗')} ${check}: ${detail}`,
      ...(fix ? [`    Fix: ${fix}`] : []),
    ]),
  );
  if (checks.some(({ ok }) => !ok)) process.exitCode = 1;
}
