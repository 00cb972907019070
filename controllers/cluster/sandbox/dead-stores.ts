/** What PD and the operators do about a store that a Cluster's script calls dead. */
import { isDeleting, type KubeObject } from 'pawl';
import { DataClaims } from '../domain/claims.ts';
import { INSTANCES } from '../domain/kinds.ts';
import { OWNER } from '../domain/names.ts';
import type { Member, Wanted } from './claims.ts';
import { createIfAbsent, MADE_FOR } from './infrastructure.ts';
import type { Simulation } from './simulation.ts';

/** Of operator v2's instances, Pawl reads only a dead store's. So the others are not made. */
export async function keepDeadInstance(
  simulation: Simulation,
  wanted: Wanted,
  members: Member[],
): Promise<void> {
  const { operator, owner, namespace, component } = wanted;
  const dead = members.find(({ id }) => id === simulation.script(owner, 'deadStore'));
  if (!dead || operator !== 'v2' || component !== 'tikv') return;
  const name = dead.pod.replace('tikv-', '');
  const metadata = {
    namespace,
    name,
    annotations: { [OWNER]: owner },
    finalizers: ['pingcap.com/finalizer'],
  };
  const spec = { cluster: { name: 'db' }, subdomain: 'peer', version: wanted.version };
  const volumes = [{ name: 'data', mounts: [{ type: 'data' }], storage: wanted.size }];
  await createIfAbsent(simulation, INSTANCES.tikv, { metadata, spec: { ...spec, volumes } });
}

export function simulateReplacement(simulation: Simulation): void {
  const { kube } = simulation;
  // A StatefulSet or a group makes a new claim in place of the dead store's.
  simulation.control(
    DataClaims,
    ({ metadata }: KubeObject, owner, deleted) => {
      const id = simulation.script(owner, 'deadStore');
      if (deleted && id && metadata.labels?.['tidb.pingcap.com/store-id'] === id) simulation.wake(owner);
      return Promise.resolve();
    },
    MADE_FOR,
  );
  simulation.control(INSTANCES.tikv, async (instance, _, deleted) => {
    if (deleted || !isDeleting(instance)) return;
    const { namespace, name } = instance.metadata;
    const claim = await kube.get(DataClaims, { namespace, name: `data-tikv-${name}` });
    if (claim) await kube.delete(DataClaims, claim.metadata);
    await kube.patch(INSTANCES.tikv, instance.metadata, { metadata: { finalizers: null } });
  });
}
