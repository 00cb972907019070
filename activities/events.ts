import { withDeadline } from '../clients/async.ts';
import { currentDoor, throughDoor } from '../clients/door.ts';
import { hasCode } from '../clients/kubernetes/transport.ts';
import { messageOf } from '../domain/errors.ts';
import { shortHash } from '../domain/identity.ts';
import { Events } from '../domain/kubernetes.ts';
import { oneLine } from '../domain/text.ts';
import type { About, Tools } from './step.ts';

const EVENT_TIMEOUT_MS = 2_000;

interface Notice {
  type: 'Normal' | 'Warning';
  reason: string;
  message: string;
  /** When the previous report was made. It gives a report that recurs later an Event of its own. */
  after?: number;
}

/** Never fails, since a missing Event is no reason to fail a pass. */
export async function recordEvent(
  { kube, signal, log }: Pick<Tools, 'kube' | 'signal' | 'log'>,
  { type: { apiVersion, kind }, metadata: { namespace, name, uid, generation } }: About,
  { type, reason, message, after }: Notice,
): Promise<void> {
  // A plan lists no reports.
  if (currentDoor()?.pretend) return;
  const now = new Date().toISOString();
  // A repeated attempt arrives at the same name, so the API server refuses the duplicate.
  const occurrence = shortHash(JSON.stringify([uid, generation, type, reason, message, after]));
  const event = {
    metadata: {
      namespace: namespace ?? 'default',
      name: `${name.slice(0, 200).replace(/\W+$/, '')}.${occurrence}`,
    },
    involvedObject: { apiVersion, kind, namespace, name, uid },
    type,
    reason,
    message: oneLine(message),
    source: { component: 'pawl' },
    count: 1,
    firstTimestamp: now,
    lastTimestamp: now,
  };
  try {
    await throughDoor(
      'record an Event',
      () => withDeadline(signal, EVENT_TIMEOUT_MS, (soon) => kube.withSignal(soon).create(Events, event)),
      { recordAs: () => undefined },
    );
  } catch (error) {
    if (!hasCode(error, 409)) log.warn({ error: messageOf(error) }, 'could not record an Event');
  }
}
