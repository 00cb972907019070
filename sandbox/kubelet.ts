/** Stands in for every node's kubelet. It runs no containers: it only moves pods through their statuses. */
import { setTimeout as sleep } from 'node:timers/promises';
import { persist } from '../clients/async.ts';
import type { Kube } from '../clients/kubernetes/client.ts';
import { hasCode } from '../clients/kubernetes/transport.ts';
import { Nodes, Pods, ZONE_LABEL, type Pod } from '../domain/kubernetes.ts';
import { react } from './react.ts';

export const ZONES = ['us-east-1a', 'us-east-1b', 'us-east-1c'];

/** Pod annotations that script the simulation. */
export const SIMULATE = {
  /** Milliseconds from being scheduled to being ready. */
  startMs: 'sandbox.pawl.dev/start-ms',
  /** Milliseconds from being deleted to being gone. */
  stopMs: 'sandbox.pawl.dev/stop-ms',
  /** The pod never becomes ready on a node whose name starts with this; "" matches all. */
  brokenOn: 'sandbox.pawl.dev/broken-on',
};

export async function createNode(kube: Kube, name: string, zone: string | undefined): Promise<void> {
  const capacity = { cpu: '64', memory: '256Gi', pods: '5000' };
  const node = {
    metadata: { name, labels: { 'kubernetes.io/hostname': name, [ZONE_LABEL]: zone } },
    status: { capacity, allocatable: capacity, conditions: [{ type: 'Ready', status: 'True' }] },
  };
  await kube.create(Nodes, node);
}

export function setReady(kube: Kube, { metadata, spec }: Pod, ready: boolean): Promise<Pod> {
  const now = new Date().toISOString();
  const conditions = ['ContainersReady', 'Ready'].map((type) => ({
    type,
    status: ready ? 'True' : 'False',
    lastTransitionTime: now,
  }));
  const containerStatuses = spec.containers.map(({ name, image }) => ({
    name,
    image,
    ready,
    state: { running: { startedAt: now } },
  }));
  const status = { phase: 'Running', conditions, containerStatuses };
  return kube.patch(Pods, metadata, { metadata: { uid: metadata.uid }, status }, 'status');
}

/** Runs until `signal` aborts. Each pod is started only once, so a test may then change a pod's readiness itself. */
export function runKubelet(
  client: Kube,
  signal: AbortSignal,
  ignores?: (pod: Pod) => boolean,
): Promise<void> {
  const kube = client.withSignal(signal);
  const handled = new Map<string, 'start' | 'stop'>();

  async function act(pod: Pod, action: 'start' | 'stop'): Promise<void> {
    const { annotations = {} } = pod.metadata;
    const brokenOn = annotations[SIMULATE.brokenOn];
    const broken = brokenOn !== undefined && pod.spec.nodeName?.startsWith(brokenOn);
    await sleep(Number(annotations[SIMULATE[`${action}Ms`]]) || 0, undefined, { signal });
    const write = (): Promise<unknown> =>
      (action === 'stop' ? kube.delete(Pods, pod.metadata, 0) : setReady(kube, pod, !broken)).catch(
        (error: unknown) => {
          // The pod has gone, or a new pod has its name.
          if (!hasCode(error, 404, 409, 422)) throw error;
        },
      );
    await persist(write, signal);
  }

  function change(pod: Pod, deleted: boolean): void {
    const { uid, deletionTimestamp } = pod.metadata;
    const action = deletionTimestamp ? 'stop' : pod.status?.phase === 'Pending' ? 'start' : undefined;
    if (deleted) handled.delete(uid);
    if (deleted || !pod.spec.nodeName || !action || handled.get(uid) === action || ignores?.(pod)) return;
    handled.set(uid, action);
    act(pod, action).catch(() => undefined);
  }

  return react(kube, Pods, { signal }, change, () => handled.clear());
}
