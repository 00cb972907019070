/** Whether Pawl can reach a hosted Klusterlet's managed cluster, and what follows for its status and its deletion. */
import { spanText, timeText, type Condition } from 'pawl';
import { HOSTED_FINALIZER, type Klusterlet } from './resource.ts';
import { condition } from './status.ts';

/** Upstream uses the same annotation, so a deletion keeps its place through a switch-over. */
export const SILENT_SINCE = 'operator.open-cluster-management.io/managed-resources-eviction-timestamp';

/**
 * `Silent` means that nothing answers at the cluster's address. `Refusing` means that something does, but turns down
 * the credentials or cannot be used. `Terminating` is about the Klusterlet's namespace there.
 */
export interface Contact {
  result: 'NoKubeconfig' | 'Silent' | 'Refusing' | 'Terminating' | 'Answering';
  message: string;
}

/** EAI_AGAIN is left out, because it means that this cluster's DNS is failing. */
const SILENCES = ['ECONNREFUSED', 'ECONNRESET', 'EHOSTUNREACH', 'ENETUNREACH', 'ENOTFOUND', 'ETIMEDOUT'];

export function isSilence(error: unknown): boolean {
  const { code } = Object((error as Error).cause) as { code?: string };
  return SILENCES.includes(code ?? '');
}

/** As with upstream, this says only whether there is a kubeconfig to use, and `Applied` whether it works. */
export function readyCondition({ result, message }: Contact): Condition {
  return result === 'NoKubeconfig'
    ? condition('ReadyToApply', false, 'KlusterletPrepareFailed', message)
    : condition('ReadyToApply', true, 'KlusterletPrepared', 'The managed cluster has a kubeconfig');
}

/** The cause of a wait for the managed cluster, and the reason of `Applied=False` meanwhile. */
export function obstacleOf({ result }: Contact): { cause: string; reason: string } | undefined {
  if (result === 'Answering') return undefined;
  if (result === 'NoKubeconfig') return { cause: 'WaitingForKubeconfig', reason: 'KlusterletApplyFailed' };
  if (result === 'Terminating') return { cause: 'NamespaceTerminating', reason: 'KlusterletApplyFailed' };
  // Upstream's first request to the managed cluster is for a CRD.
  return { cause: 'WaitingForManagedCluster', reason: 'CRDApplyFailed' };
}

export type Departure =
  | { action: 'clean' | 'abandon' }
  /** Writes or removes the annotation. */
  | { action: 'note'; since: string | null }
  | { action: 'wait'; reason: string; forMs: number };

/**
 * What a deleted Klusterlet does next about its managed cluster. It gives up only on a cluster that has been silent at
 * every check for `timeoutMs`, since that cluster has probably been destroyed. A person can fix anything else.
 */
export function departureOf(
  { metadata }: Klusterlet,
  { result, message }: Contact,
  now: number,
  timeoutMs: number,
): Departure {
  const noted = metadata.annotations?.[SILENT_SINCE];
  if (result !== 'Silent') {
    if (noted !== undefined) return { action: 'note', since: null };
    if (result === 'Answering' || result === 'Terminating') return { action: 'clean' };
    const reason = `${message}. Correct that, or remove the finalizer ${HOSTED_FINALIZER} to leave the managed cluster as it is`;
    return { action: 'wait', reason, forMs: Infinity };
  }
  // A time from before the deletion came with a copied manifest, and says nothing about this cluster.
  const [since, deleted] = [Date.parse(noted ?? ''), Date.parse(metadata.deletionTimestamp ?? '')];
  if (!(since >= deleted)) return { action: 'note', since: timeText(Math.max(now, deleted)) };
  const until = since + timeoutMs;
  if (now >= until) return { action: 'abandon' };
  const reason = `${message}. After ${spanText(timeoutMs)} of silence, at ${timeText(until)}, Pawl leaves it as it is`;
  return { action: 'wait', reason, forMs: until - now };
}
