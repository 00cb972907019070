/** `pawl uninstall`. It deletes only Pawl's own webhooks. Ending workflows and removing leftovers fail independently. */
import { eachOf } from '../../clients/async.ts';
import { readClusterUid } from '../../clients/kubernetes/cluster.ts';
import { listSuspensions } from '../../clients/kubernetes/suspensions.ts';
import { hasCode } from '../../clients/kubernetes/transport.ts';
import { listRunning, terminate } from '../../clients/temporal/workflows.ts';
import { messageOf, UsageError } from '../../domain/errors.ts';
import { isOfKind } from '../../domain/suspension-kind.ts';
import { count, oneLine } from '../../domain/text.ts';
import { controllersInScope, type Controller } from '../../starters/controller.ts';
import { assertSameCluster } from '../on-call/cluster-check.ts';
import { print, remark } from '../on-call/output.ts';
import { allKinds } from '../on-call/resources.ts';
import { Session } from '../on-call/session.ts';
import type { OnCallSettings } from '../on-call/settings.ts';
import { cleanupsFor, leftoversOf, type Cleanup } from './leftovers.ts';
import { webhookCleanups } from './webhooks.ts';

export interface Consent {
  yes?: boolean;
  force?: boolean;
}

function fail(what: string, error: unknown): [] {
  remark(`pawl: cannot ${what}: ${messageOf(error)}`);
  process.exitCode = 1;
  return [];
}

/** Someone who has never run an opt-in controller may have no right to look at its kinds. That is no failure. */
function failToLook(controllers: Controller[], what: string, error: unknown): [] {
  if (!hasCode(error, 403) || !controllers.every(({ optIn }) => optIn))
    return fail(`look for ${what}`, error);
  remark(`Warning: cannot look for ${what}: ${messageOf(error)}`);
  return [];
}

/** Refuses to go on, or in a dry run only warns. */
function refuse(problem: string, confirmed: boolean): void {
  if (confirmed) throw new UsageError(problem);
  remark(`Warning: ${problem}`);
}

async function workflowCleanups(
  session: Session,
  controller: Controller,
  clusterUid: string,
  confirmed: boolean,
): Promise<Cleanup[]> {
  const { temporal, settings } = session;
  const running = await listRunning(temporal, session.taskQueue(controller));
  // Check before any change: with the wrong --context, a working cluster would lose its finalizers and taints.
  const targets = running.map(({ memo }) => memo.target);
  assertSameCluster(clusterUid, targets);
  const ours = running.filter(
    ({ memo }) => (settings.namespace ?? memo.target.namespace) === memo.target.namespace,
  );
  const [sample] = ours;
  if (sample && (await session.hasWorker(controller)) && (await session.query(sample)) !== 'unanswered')
    refuse(
      `a worker of ${controller.name} is running and would put everything back: stop Pawl first`,
      confirmed,
    );
  return ours.map((run) => ({
    what: `end the workflow ${run.workflowId}`,
    run: () => terminate(temporal, { ...run, runId: '' }, 'pawl uninstall'),
  }));
}

export async function uninstall(
  settings: OnCallSettings & { controllers: Controller[]; selector?: string },
  { yes: confirmed = false, force }: Consent,
): Promise<void> {
  const session = new Session(settings, settings.controllers);
  const kube = await session.kube();
  const clusterUid = await readClusterUid(kube);
  const controllers = controllersInScope(settings);

  // Wait for every list, so that a list that fails cannot hide another list's proof that the cluster is wrong.
  const lists = await Promise.allSettled(
    controllers.map((each) => workflowCleanups(session, each, clusterUid, confirmed)),
  );
  const errors = lists.flatMap((each): unknown[] => (each.status === 'rejected' ? [each.reason] : []));
  const refusal = errors.find((error) => error instanceof UsageError);
  if (refusal) throw refusal;
  const workflows =
    errors.length > 0
      ? fail('end the workflows, so run this again once Temporal is back', errors[0])
      : lists.flatMap((each) => (each.status === 'fulfilled' ? [each.value] : []));
  const leftovers = await Promise.all(
    controllers.flatMap((controller) =>
      leftoversOf(controller).map((leftover) =>
        cleanupsFor(kube, leftover, settings).catch((error: unknown) =>
          failToLook([controller], `${leftover.noun}s on ${leftover.type.plural}`, error),
        ),
      ),
    ),
  );
  const serving = controllers.filter(({ webhooks }) => webhooks.length > 0);
  const webhooks = await webhookCleanups(kube, serving, settings).catch((error: unknown) =>
    failToLook(serving, 'webhooks', error),
  );

  // Temporal answered but has no workflows. Pawl may be running under another cluster name or Temporal namespace.
  if (workflows.length > 0 && workflows.flat().length === 0 && leftovers.flat().length > 0 && !force) {
    const problem =
      'Temporal has no workflow of this cluster: check --cluster-name and TEMPORAL_NAMESPACE, or add --force';
    refuse(problem, confirmed);
  }

  const kinds = allKinds(controllers);
  const suspensions = await listSuspensions(kube).catch(() => []);
  const staying = suspensions.filter((each) => kinds.some(({ type }) => isOfKind(each, type.kind))).length;
  if (staying > 0)
    remark(
      `${count(staying, 'Suspension')} will stay, and hold a later installation: see "kubectl get suspensions.pawl.dev"`,
    );

  const cleanups = [webhooks, ...workflows, ...leftovers].flat();
  if (!confirmed) {
    print(...cleanups.map(({ what }) => `Would ${oneLine(what)}`));
    remark(
      `A dry run on ${kube.server}: ${count(cleanups.length, 'change')} to make.${cleanups.length > 0 ? ' Add --yes to go ahead.' : ''}`,
    );
    return;
  }
  const done = await eachOf(cleanups, (cleanup) =>
    cleanup.run().then(
      () => (print(`Done: ${oneLine(cleanup.what)}`), [cleanup]),
      (error: unknown) => fail(oneLine(cleanup.what), error),
    ),
  );
  remark(`Made ${count(done.flat().length, 'change')} on ${kube.server}.`);
}
