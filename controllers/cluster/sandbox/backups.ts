/** Stands in for the operator's Backup and Restore controllers and for their Jobs. No data is copied. */
import { setTimeout as sleep } from 'node:timers/promises';
import { isDeleting, type ResourceType } from 'pawl';
import { locationOf, tsoOf } from '../domain/br.ts';
import type { BrObject } from '../domain/kinds.ts';
import { operatorV1 } from '../domain/operator-v1.ts';
import { operatorV2 } from '../domain/operator-v2.ts';
import type { Simulation } from './simulation.ts';

/** The locations that hold files, in the buckets of every simulated data plane. */
export const storedBackups = new Set<string>();

export function simulateBackups(simulation: Simulation): void {
  const { kube, signal } = simulation;

  /** Only operator v2's kinds have a status subresource. */
  function report(type: ResourceType, { metadata }: BrObject, phase: string, more = {}): Promise<unknown> {
    const lastTransitionTime = new Date().toISOString();
    const conditions = [...new Set(['Running', phase])].map((each) => ({
      type: each,
      status: 'True',
      reason: each,
      message: each === 'Failed' ? 'simulated: AccessDenied' : '',
      lastTransitionTime,
    }));
    const patch = { metadata: { uid: metadata.uid }, status: { phase, conditions, ...more } };
    return kube.patch(type, metadata, patch, type.apiVersion.startsWith('br.') ? 'status' : undefined);
  }

  async function run(type: ResourceType, object: BrObject, owner: string, works: boolean): Promise<unknown> {
    const { spec, status } = object;
    if (status?.commitTs || status?.phase === 'Failed') return undefined;
    await sleep(Number(simulation.script(owner, 'operatorMs')) || 0, undefined, { signal });
    const script = simulation.script(owner, 'br');
    if (script === 'hang') return status?.phase ?? report(type, object, 'Running');
    if (script === 'fail' || !works) return report(type, object, 'Failed');
    if (type.kind === 'Backup') storedBackups.add(locationOf(object));
    const done = { commitTs: tsoOf(Date.now()), timeCompleted: new Date().toISOString() };
    return report(type, object, spec.backupMode === 'log' ? 'Running' : 'Complete', done);
  }

  for (const { backups, restores, backupFinalizer } of [operatorV1, operatorV2]) {
    simulation.control(backups, async (backup, owner, deleted) => {
      const { metadata, spec } = backup;
      if (deleted) return undefined;
      if (!isDeleting(backup)) return run(backups, backup, owner, true);
      if (!metadata.finalizers?.includes(backupFinalizer)) return undefined;
      if (spec.cleanPolicy === 'Delete') storedBackups.delete(locationOf(backup));
      return kube.patch(backups, metadata, { metadata: { finalizers: null } });
    });
    simulation.control(restores, async (restore, owner, deleted) => {
      if (deleted || isDeleting(restore)) return undefined;
      const { uid, finalizers: held = [] } = restore.metadata;
      // Operator v2 holds a Restore until it has ended, even one that is being deleted.
      const hasEnded = ['Complete', 'Failed'].includes(restore.status?.phase ?? '');
      const finalizers = restores === operatorV2.restores && !hasEnded ? [backupFinalizer] : [];
      if (held.length !== finalizers.length)
        return kube.patch(restores, restore.metadata, { metadata: { uid, finalizers } });
      return run(restores, restore, owner, storedBackups.has(locationOf(restore)));
    });
  }
}
