/** `pawl freeze` and `pawl unfreeze`. A freeze is a `Suspension` object, so both need only the API server. */
import { randomBytes } from 'node:crypto';
import { createSuspension, listSuspensions } from '../../clients/kubernetes/suspensions.ts';
import { UsageError } from '../../domain/errors.ts';
import type { Labels } from '../../domain/kubernetes.ts';
import {
  byWhomAndWhy,
  endOf,
  reachText,
  Suspensions,
  type Reach,
  type Suspension,
} from '../../domain/suspension-kind.ts';
import { oneLine, timeText } from '../../domain/text.ts';
import { print, remark, shellLine } from './output.ts';
import type { Call } from './session.ts';

type FreezeCall = Call<{ selector?: string }>;

const LABEL = /^\s*([\w./-]+)\s*==?\s*([\w.-]*)\s*$/;

function labelsIn(selector: string): Labels {
  const pairs = selector.split(',').map((term): [string, string] => {
    const [, key, value = ''] = LABEL.exec(term) ?? [];
    if (!key) throw new UsageError('--selector must be KEY=VALUE, or several with commas between');
    return [key, value];
  });
  if (new Set(pairs.map(([key]) => key)).size < pairs.length)
    throw new UsageError('--selector names a label twice, so nothing could match');
  return Object.fromEntries(pairs);
}

/** The kubeconfig context's namespace counts only with a name. Otherwise a freeze would quietly cover less than was meant. */
async function reachOf({ session, args, selector }: FreezeCall): Promise<Reach> {
  const { kind: { type } = {}, name } = await session.parse(args);
  const named = name ? await session.resource(args) : undefined;
  const namespace = type?.namespaced === false ? undefined : (named?.namespace ?? session.settings.namespace);
  if (type?.virtual && selector !== undefined)
    throw new UsageError(`a ${type.kind} has no labels: leave out --selector`);
  return {
    kind: type?.kind,
    namespace,
    name,
    labels: selector === undefined ? undefined : labelsIn(selector),
  };
}

const freezeText = ({ spec }: Pick<Suspension, 'spec'>): string =>
  oneLine(`${reachText(spec)}${byWhomAndWhy(spec).replace(/^ /, ', ')}`);

export async function freeze(call: FreezeCall & { reason?: string; for?: number }): Promise<void> {
  const { session, reason } = call;
  if (!reason) throw new UsageError('give --reason, so that the next person on call knows why');
  const [reach, by, kube] = await Promise.all([reachOf(call), session.user(), session.kube()]);
  const spec = { ...reach, by, reason, until: call.for ? timeText(Date.now() + call.for + 999) : undefined };
  // Each freeze is an object of its own, so a short one never replaces a longer one.
  await createSuspension(kube, { metadata: { name: `freeze-${randomBytes(4).toString('hex')}` }, spec });
  print(`Froze ${freezeText({ spec })}`);
  remark(`Stored at ${kube.server}.`);
  if (!spec.kind && (spec.namespace ?? spec.labels))
    remark(
      `Resources with no ${spec.namespace ? 'namespace' : 'such labels'}, such as virtual ones, carry on.`,
    );
}

export async function unfreeze(call: FreezeCall): Promise<void> {
  const [reach, kube] = await Promise.all([reachOf(call).then(reachText), call.session.kube()]);
  const all = await listSuspensions(kube);
  const ended = all.filter(({ spec }) => reachText(spec) === reach);
  for (const each of ended) {
    await kube.delete(Suspensions, each.metadata);
    print(`Ended the freeze of ${freezeText(each)}`);
  }
  for (const each of all.filter((each) => !ended.includes(each) && endOf(each) > Date.now())) {
    const command = shellLine(['kubectl', 'delete', 'suspensions.pawl.dev', each.metadata.name]);
    remark(`Still stopped: ${freezeText(each)} (${command})`);
  }
  if (ended.length === 0)
    throw new Error(
      `there is no freeze of ${reach} at ${kube.server}: give the kind, -n and --selector that the freeze had`,
    );
}
