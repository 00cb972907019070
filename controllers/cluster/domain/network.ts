import { waitFor, type Wait } from './graph.ts';
import type { Network } from './references.ts';

export function networkWait(name: string, why: string): Wait {
  return waitFor('NetworkNotReady', `Network ${name} ${why}`);
}

/** A Network in PendingDelete stays usable, or its Clusters could never be destroyed. */
export function networkState({ metadata, status }: Network): 'usable' | 'asleep' | Wait {
  const phase = status?.phase || 'Normal';
  if (phase === 'Normal' || phase === 'PendingDelete') return 'usable';
  return phase === 'Hibernated' ? 'asleep' : networkWait(metadata.name, `is in phase ${phase}`);
}
