import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Work } from '../domain/cluster.ts';

const SLICE_MS = 10;

/** Runs a long computation in slices, so that heartbeats and other controllers' steps run in between. */
export async function compute<T>(work: Work<T>, signal?: AbortSignal): Promise<T> {
  for (let sliceEnd = performance.now() + SLICE_MS; ;) {
    const step = work.next();
    if (step.done) return step.value;
    if (performance.now() < sliceEnd) continue;
    await nextTurn();
    signal?.throwIfAborted();
    sliceEnd = performance.now() + SLICE_MS;
  }
}
