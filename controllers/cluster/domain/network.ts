import { waitFor, type Wait } from './graph.ts';
import type { Network } from './resource.ts';

export function networkWait(name: string, why: string): Wait {
  return waitFor('NetworkNotReady', `Network ${name} ${why}`);
}

/** One that is to be deleted stays in use, or its Clusters could never be destroyed. */
export function networkState({ metadata, status }: Network): 'usable' | 'asleep' | Wait {
  const phase = status?.phase || 'Normal';
  if (phase === 'Normal' || phase === 'PendingDelete') return 'usable';
  return phase === 'Hibernated' ? 'asleep' : networkWait(metadata.name, `is in phase ${phase}`);
}
