// Rollout states built by hand, for testing decisions without a cluster.
export const ZONES = ['a', 'b', 'c'];

function pod(n: number, rest = {}) {
  const owner = { name: 'web', uid: 'set' };
  const zone = ZONES[n % 3];
  return {
    name: `web-${n}`,
    uid: `${n}`,
    owner,
    node: `node-${zone}`,
    zone,
    revision: 'v1',
    ready: true,
    terminating: false,
    ...rest,
  };
}

/** Twelve ready pods at v1 that should go to v2. In `pods`, an ordinal maps to changes, or to null if missing. */
export function snapshot({ spec = {}, status = {}, set = {}, pods = {}, rivals = [] } = {}) {
  const { replicas = 12 } = set;
  const ordinals = [...new Set([...Array(replicas).keys(), ...Object.keys(pods).map(Number)])];
  const present = ordinals.filter((n) => pods[n] !== null).map((n) => pod(n, pods[n]));
  return {
    update: {
      name: 'web',
      createdAt: '2026-01-02T00:00:00Z',
      deleting: false,
      spec: { statefulset: 'web', maxUnavailable: 3, ...spec },
      status: {
        currentRevision: 'v1',
        updateRevision: 'v1',
        oldReplicas: {},
        updateStep: 0,
        deletedReplicas: 0,
        pausedRollout: false,
        ...status,
      },
    },
    rivals,
    set: {
      ...{
        name: 'web',
        uid: 'set',
        generation: 2,
        deleting: false,
        onDelete: true,
        observed: true,
        replicas,
        firstOrdinal: 0,
      },
      ...{
        allReady: present.every(({ ready }) => ready),
        currentRevision: 'v1',
        updateRevision: 'v2',
        ...set,
      },
    },
    pods: present,
  };
}

export const ordinals = (pods) => pods.map(({ name }) => Number(name.slice(4)));
export const each = (numbers, changes) => Object.fromEntries(numbers.map((n) => [n, changes]));
