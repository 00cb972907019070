/** `pawl suspend` and `pawl resume` for a virtual resource, whose suspension is a `Suspension` object. */
import { setTimeout as sleep } from 'node:timers/promises';
import { listSuspensions, resumeVirtual, suspendVirtual } from '../../clients/kubernetes/suspensions.ts';
import { hasCode } from '../../clients/kubernetes/transport.ts';
import { messageOf } from '../../domain/errors.ts';
import type { Intent } from '../../domain/suspension.ts';
import {
  covers,
  coversOnly,
  NOT_INSTALLED,
  reachText,
  type Suspension,
} from '../../domain/suspension-kind.ts';
import { some } from '../../domain/text.ts';
import { assertMaySignal, temporalCommand } from './cluster-check.ts';
import { print, remark, shellLine } from './output.ts';
import { title, type Resource } from './resources.ts';
import { noWorkflow, type Entry, type Session } from './session.ts';
import { findWorkflow, heldIntent, tell, type Found } from './suspend-workflow.ts';

const POLL_MS = 250;
/** How long a worker has to act on a signal before the command says that it has not. */
const WORKER_PATIENCE_MS = 10_000;

/** Whether `isDone` becomes true within `WORKER_PATIENCE_MS`. It is false at once if no worker is running. */
async function workerDoes(session: Session, entry: Entry, isDone: () => Promise<boolean>): Promise<boolean> {
  if (!(await session.hasWorker(entry.controller))) return false;
  const deadline = Date.now() + WORKER_PATIENCE_MS;
  while (!(await isDone())) {
    if (Date.now() > deadline) return false;
    await sleep(POLL_MS);
  }
  return true;
}

/** Signals the workflow, so that a worker stores the change. `problem` is why this command could not store it. */
export async function signalInstead(
  session: Session,
  intent: Intent,
  resource: Resource,
  problem: string,
): Promise<void> {
  remark(`Cannot ${intent} ${title(resource)} in Kubernetes, so trying its workflow: ${problem}`);
  const entry = await session.running(resource);
  await assertMaySignal(session, intent, [entry]);
  await session.signal(entry, intent);
  print(`Sent ${intent} to ${title(resource)}`);
  if (problem === NOT_INSTALLED) {
    throw new Error(
      `only the workflow holds this suspension, and shows as Stuck until it can store it (with --suspend-signals=false nothing holds it): ${problem}`,
    );
  }

  const shows = async (): Promise<boolean> =>
    ((await session.describe(resource)).entry.state === 'Suspended') === (intent === 'suspend');
  if (await workerDoes(session, entry, async () => !(await heldIntent(session, entry)) && shows())) return;
  const see = `see "${session.suggest('describe', resource)}"`;
  if ((await heldIntent(session, entry)) === intent) {
    remark(`Warning: no worker has stored it yet, so only the workflow holds it; ${see}`);
    return;
  }
  const wider = intent === 'resume' ? ', or a wider Suspension may hold it' : '';
  throw new Error(`the signal shows no effect: workers may run with --suspend-signals=false${wider}; ${see}`);
}

export async function suspendByObject(
  session: Session,
  resource: Resource,
  force = false,
  reason?: string,
): Promise<void> {
  const [found, by] = await Promise.all([findWorkflow(session, 'suspend', resource), session.user()]);
  const covered = { kind: resource.type.kind, name: resource.name };
  // Kubernetes would accept a misspelt name, and the intended resource would keep running.
  if (resource.name && !force && found.type === 'none' && found.others)
    throw new Error(`${noWorkflow(resource)}; to suspend it before it exists, add --force`);

  try {
    await session.briefly((kube) => suspendVirtual(kube, covered, { by, reason }));
  } catch (error) {
    // A user may be allowed to create a Suspension but not to update one. If one exists already, that is enough.
    const stored = hasCode(error, 403) ? await session.briefly(listSuspensions).catch(() => []) : [];
    if (!stored.some((each) => coversOnly(each, covered)))
      return signalInstead(session, 'suspend', resource, messageOf(error));
  }
  await tell(session, 'suspend', found, `Stored as a Suspension at ${(await session.kube()).server}`);
  if (resource.name && (found.type === 'none' || found.type === 'unreachable'))
    remark(`Warning: nothing shows that ${title(resource)} exists, so check its name`);
  print(`Suspended ${title(resource)}`);
}

/**
 * Ends a suspension that only the workflow holds, because an earlier release made it or it could not be stored.
 * Call this before deleting Suspensions: a worker that ignores signals stores the suspension instead of ending it.
 */
async function endHeld(session: Session, entry: Entry): Promise<void> {
  if ((await heldIntent(session, entry)) !== 'suspend') return;
  await session.signal(entry, 'resume');
  if (await workerDoes(session, entry, async () => !(await heldIntent(session, entry)))) return;
  if ((await heldIntent(session, entry)) === 'suspend') {
    throw new Error(
      `${title(entry)} is not resumed: its worker ignores the signal, and cannot store the suspension; see "${session.suggest('describe', entry)}"`,
    );
  }
  remark(
    'Warning: its workflow holds the suspension until a worker takes the signal. If it stays Suspended, run this again',
  );
}

/** With no Suspension to delete, a resume succeeds only if no workflow of this cluster can still be suspended. */
function assertNothingElseHolds(resource: Resource, found: Found, server: string): void {
  if (found.type === 'none') throw new Error(noWorkflow(resource));
  const none = `no Suspension at ${server} covers ${title(resource)}`;
  if (found.type === 'unreachable')
    throw new Error(`${none}, and its workflow cannot be asked: ${found.why}`);
  if (found.type === 'unchecked' && found.entry.state === 'Suspended') {
    throw new Error(
      `${none}, and the suspended workflow may be another cluster’s: ${found.why}. If it is the one that you mean, run: ${temporalCommand('resume', found.entry)}`,
    );
  }
}

export function stillFrozen(resource: Resource, wider: Suspension[]): Error {
  const names = wider.map(({ metadata }) => metadata.name);
  const command = shellLine(['kubectl', 'delete', 'suspensions.pawl.dev', ...names]);
  return new Error(
    `${title(resource)} is still suspended, by a freeze of ${some(wider.map(({ spec }) => reachText(spec)))}. To end that, use "pawl unfreeze", or run on that cluster: ${command}`,
  );
}

export async function resumeByObject(session: Session, resource: Resource): Promise<void> {
  const found = await findWorkflow(session, 'resume', resource);
  if (found.type === 'ours') await endHeld(session, found.entry);

  const covered = { kind: resource.type.kind, name: resource.name };
  let before: Suspension[], wider: Suspension[];
  try {
    before = (await session.briefly(listSuspensions)).filter((each) => covers(each, covered));
    wider = await session.briefly((kube) => resumeVirtual(kube, covered));
  } catch (error) {
    return signalInstead(session, 'resume', resource, messageOf(error));
  }
  const { server } = await session.kube();
  if (before.length === 0) assertNothingElseHolds(resource, found, server);
  await tell(session, 'resume', found, `${title(resource)} has no Suspension of its own at ${server}`);
  if (wider.length > 0) throw stillFrozen(resource, wider);
  print(`Resumed ${title(resource)}`);
}
