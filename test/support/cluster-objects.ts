// Clusters as plain values, for the unit tests.
import { namesOf } from '../../controllers/cluster/domain/names.ts';

export const flag = (name: string) => `feature.cloud.pawl.dev/${name}`;
export const on = (...names: string[]) => Object.fromEntries(names.map((name) => [flag(name), 'true']));

export function clusterOf({ spec: { pd, tikv, tidb, ...spec } = {}, status, ...metadata } = {}) {
  const size = { replicas: 3, cpu: 2, memory: '4Gi' };
  return {
    metadata: {
      namespace: 'team',
      name: 'shop',
      uid: '11111111-2222-3333-4444-555555555555',
      generation: 1,
      ...metadata,
    },
    spec: {
      version: 'v8.5.2',
      configRevisionRef: { name: 'r1' },
      service: { type: 'ClusterIP' },
      tokenAuth: false,
      dataRetention: 'Retain',
      pd: { ...size, storage: { size: '10Gi' }, ...pd },
      tikv: { ...size, storage: { size: '100Gi' }, ...tikv },
      tidb: { ...size, ...tidb },
      ...spec,
    },
    status,
  };
}

export function blueprintOf(provider: string, { revision = {}, ...parts } = {}) {
  const cluster = clusterOf(parts);
  const planeSpec = { provider, name: 'data', region: 'r', zones: ['a', 'b', 'c'].map((name) => ({ name })) };
  return { cluster, names: namesOf(cluster), planeSpec, revision };
}
