// Rollout states built by hand, for testing decisions without a cluster.
export const ZONES = ['a', 'b', 'c'];
export const NOW = Date.parse('2026-01-03T00:00:00Z');
export const ago = (seconds) => NOW - seconds * 1000;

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
    createdAt: ago(3600),
    ready: true,
    since: ago(3600),
    terminating: false,
    ...rest,
  };
}

/** Twelve ready pods at v1 that should go to v2. In `pods`, an ordinal maps to changes, or to null if missing. */
export function snapshot({ spec = {}, status = {}, set = {}, pods = {}, rivals = [], outage } = {}) {
  const { replicas = 12 } = set;
  const ordinals = [...new Set([...Array(replicas).keys(), ...Object.keys(pods).map(Number)])];
  const present = ordinals.filter((n) => pods[n] !== null).map((n) => pod(n, pods[n]));
  return {
    now: NOW,
    update: {
      outage,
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
      name: 'web',
      uid: 'set',
      generation: 2,
      deleting: false,
      onDelete: true,
      ordered: false,
      observed: true,
      replicas,
      firstOrdinal: 0,
      minReadyMs: 0,
      allReady: present.every(({ ready }) => ready),
      currentRevision: 'v1',
      updateRevision: 'v2',
      ...set,
    },
    pods: present,
  };
}

export const ordinals = (pods) => pods.map(({ name }) => Number(name.slice(4)));
export const each = (numbers, changes) => Object.fromEntries(numbers.map((n) => [n, changes]));
