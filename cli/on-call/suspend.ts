/** `pawl suspend` and `pawl resume`. A suspension is stored in Kubernetes, so both work while Temporal is down. */
import { chosenBy } from '../../clients/kubernetes/config.ts';
import { listSuspensions } from '../../clients/kubernetes/suspensions.ts';
import { hasCode } from '../../clients/kubernetes/transport.ts';
import { seenUids } from '../../clients/temporal/history.ts';
import { messageOf } from '../../domain/errors.ts';
import { suspensionPatch, type Intent } from '../../domain/suspension.ts';
import { covers } from '../../domain/suspension-kind.ts';
import { temporalCommand } from './cluster-check.ts';
import { print } from './output.ts';
import { title, type Resource } from './resources.ts';
import type { Call, Session } from './session.ts';
import { resumeByObject, signalInstead, stillFrozen, suspendByObject } from './suspend-virtual.ts';
import { findWorkflow, tell } from './suspend-workflow.ts';
import { servedAs } from './unloaded.ts';

/** For a kind that is not loaded, asks the API server for its group. Several groups may have a kind of one name. */
export async function withGroup(session: Session, resource: Resource): Promise<Resource> {
  if (resource.type.apiVersion) return resource;
  let candidates = await servedAs(await session.kube(), resource.type, resource);
  if (candidates.length > 1) {
    const { entry } = await session.describe(resource);
    const uids = await session.temporal.call((client) => seenUids(client, entry));
    candidates = candidates.filter(({ uid }) => uids.includes(uid));
  }
  const [only] = candidates;
  if (!only)
    throw new Error(
      `${title(resource)} does not exist: check the name and -n, or pass its controller with --load`,
    );
  return { ...resource, type: only.type };
}

async function annotate(
  session: Session,
  intent: Intent,
  resource: Resource,
  reason?: string,
): Promise<void> {
  const kube = await session.kube();
  const [found, by] = await Promise.all([findWorkflow(session, intent, resource), session.user()]);
  const stored = await kube
    .patch(resource.type, resource, { metadata: suspensionPatch(intent, new Date(), { by, reason }) })
    .catch((error: unknown) => {
      if (hasCode(error, 404)) throw new Error(`${title(resource)} does not exist: check the name and -n`);
      const other = found.type === 'ours' ? `; or try: ${temporalCommand(intent, found.entry)}` : '';
      throw new Error(`cannot ${intent} ${title(resource)}: ${messageOf(error)}${other}`);
    });
  await tell(session, intent, found, `Stored on the resource at ${kube.server}`);
  // Someone who may edit the resource need not be allowed to list Suspensions.
  const all = intent === 'resume' ? await session.briefly(listSuspensions).catch(() => []) : [];
  const freezes = all.filter((each) => covers(each, { ...stored.metadata, kind: resource.type.kind }));
  if (freezes.length > 0) throw stillFrozen(resource, freezes);
  print(`${intent === 'suspend' ? 'Suspended' : 'Resumed'} ${title(resource)}`);
}

export async function setSuspension(
  intent: Intent,
  call: Call<{ force?: boolean; reason?: string }>,
): Promise<void> {
  const { session, args, force, reason } = call;
  const resource = await session.resource(args);
  if (!resource.type.virtual) return annotate(session, intent, await withGroup(session, resource), reason);
  if (chosenBy(session.settings) === 'nothing')
    return signalInstead(session, intent, resource, 'there is no kubeconfig');
  return intent === 'suspend'
    ? suspendByObject(session, resource, force, reason)
    : resumeByObject(session, resource);
}
