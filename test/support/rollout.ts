import { follow } from '../../clients/kubernetes/follow.ts';
import { Events, isReady, Nodes, Pods, StatefulSets, ZONE_LABEL } from '../../domain/kubernetes.ts';
import { ZoneAwareUpdates } from '../../controllers/zone-aware-update/domain/resource.ts';
import { setReady } from '../../sandbox/kubelet.ts';
import {
  createZonalSet,
  setImage,
  zoneOfOrdinal,
} from '../../controllers/zone-aware-update/sandbox/stateful-set.ts';
import { eventually } from './eventually.ts';
import { createNamespace, kube, unique, workspace } from './stack.ts';
import { Workflow } from './workflow.ts';

const ordinal = (pod) => Number(pod.metadata.name.split('-').pop());

/** Creates a node in `zone`, or in none for null. With `setSpec`, a StatefulSet runs only there and has no volumes. */
export async function onOwnNode(zone) {
  const node = unique('node');
  // The taint keeps other tests' pods off the node.
  await kube.create(Nodes, {
    metadata: { name: node, labels: { pool: node, [ZONE_LABEL]: zone ?? undefined } },
    spec: { taints: [{ key: 'pool', effect: 'NoSchedule' }] },
    status: { allocatable: { pods: '10' }, conditions: [{ type: 'Ready', status: 'True' }] },
  });
  const spec = {
    nodeSelector: { pool: node },
    tolerations: [{ operator: 'Exists' }],
    containers: [{ name: 'app', image: 'app:v1' }],
  };
  return {
    node,
    setSpec: { volumeClaimTemplates: [], template: { metadata: { labels: { app: 'web' } }, spec } },
  };
}

/**
 * StatefulSet `web` and its ZoneAwareUpdate in a namespace of their own. A watch on the pods, independent of
 * Pawl, records every deletion and every moment at which two zones were disrupted.
 */
export class Rollout {
  /** Deleted ordinals. A batch is what gets deleted before the set is whole again. */
  batches: number[][] = [];
  twoZonesDown: number[][] = [];
  key;
  workflow: Workflow;
  /** Runs a pass, where no watcher asks for one. */
  pass?: () => Promise<unknown>;
  #seen = new Map();

  constructor(
    public installation,
    public namespace: string,
    public replicas: number,
  ) {
    this.key = { namespace, name: 'web' };
    this.workflow = this.workflowOf('web');
  }

  /** With `spec: null`, there is no ZoneAwareUpdate yet. */
  static async create(
    installation,
    { replicas = 3, spec = {}, annotations, simulate, setSpec, settle = true, namespace } = {},
  ) {
    const rollout = new Rollout(installation, await createNamespace(namespace), replicas);
    await rollout.createSet({ simulate, spec: setSpec });
    if (spec) await rollout.createUpdate('web', spec, annotations);
    // A creation often gets two passes, and the second would act on whatever the test does next.
    if (spec && settle) await rollout.workflow.reaches('Settled').then(() => rollout.workflow.idle());
    return rollout;
  }

  async createSet(options = {}) {
    await createZonalSet(kube, { ...this.key, replicas: this.replicas, ...options });
    await this.whole();
    await this.#record();
  }

  workflowOf(name: string) {
    return new Workflow(
      this.installation.temporal,
      `${this.installation.name}/zoneawareupdate/${this.namespace}/${name}`,
    );
  }

  createUpdate(name: string, spec = {}, annotations = undefined) {
    const metadata = { namespace: this.namespace, name, labels: this.installation.labels, annotations };
    return kube.create(ZoneAwareUpdates, {
      metadata,
      spec: { statefulset: 'web', maxUnavailable: 3, ...spec },
    });
  }

  get deleted() {
    return this.batches.flat();
  }

  update = () => kube.get(ZoneAwareUpdates, this.key);
  status = async () => (await this.update()).status;
  set = () => kube.get(StatefulSets, this.key);
  pod = (n: number) => kube.get(Pods, { namespace: this.namespace, name: `web-${n}` });
  pods = () => kube.list(Pods, { namespace: this.namespace, labelSelector: 'app=web' });
  patch = (patch) => kube.patch(ZoneAwareUpdates, this.key, patch);
  edit = (spec) => this.patch({ spec });
  annotate = (annotations) => this.patch({ metadata: { annotations } });
  remove = async () => kube.delete(ZoneAwareUpdates, (await this.update()).metadata);
  roll = (image = 'app:v2', simulate = undefined) => setImage(kube, this.key, image, simulate);
  setReady = async (n: number, ready: boolean) => setReady(kube, await this.pod(n), ready);

  events() {
    return kube.list(Events, {
      namespace: this.namespace,
      fieldSelector: 'involvedObject.kind=ZoneAwareUpdate',
    });
  }

  whole() {
    return eventually(async () => expect((await this.set()).status.readyReplicas).toBe(this.replicas));
  }

  /** Waits until the kubelet has started this pod with this image, ready or not. */
  runs(n: number, image: string) {
    return eventually(async () =>
      expect(await this.pod(n)).toMatchObject({
        spec: { containers: [{ image }] },
        status: { phase: 'Running' },
      }),
    );
  }

  /** Asserts, by a live read, that these are the only pods to have been touched. */
  async expectReplaced(ordinals: number[]) {
    const untouched = (await this.pods()).filter(
      ({ metadata }) => !metadata.deletionTimestamp && this.#original.has(metadata.uid),
    );
    const all = Array.from({ length: this.replicas }, (_, n) => n);
    expect(all.filter((n) => !untouched.some((pod) => ordinal(pod) === n))).toEqual(
      ordinals.toSorted((a, b) => a - b),
    );
  }

  /**
   * Also asserts the safety rules. With `repeats`, as in a rollback, a pod may have been replaced twice. With `outage`,
   * the test itself took pods down in several zones.
   */
  async finished(image = 'app:v2', { repeats = false, outage = false } = {}) {
    await eventually(async () => {
      // The StatefulSet controller can undo Pawl's write of currentRevision, and only another pass repairs that.
      await this.pass?.();
      const seen = [...this.#seen.values()].filter((pod) => isReady(pod) && !pod.metadata.deletionTimestamp);
      expect(seen.map((pod) => pod.spec.containers[0].image)).toEqual(Array(this.replicas).fill(image));
      const { currentRevision, updateRevision } = (await this.set()).status;
      expect(currentRevision).toBe(updateRevision);
      expect(await this.status()).toMatchObject({ currentRevision, updateRevision, updateStep: 0 });
    }, 120_000);
    await this.workflow.reaches('Settled');
    if (!outage) expect(this.twoZonesDown).toEqual([]);
    if (!repeats) expect(this.deleted).toEqual([...new Set(this.deleted)]);
  }

  /** Follows a kind in this namespace until the test file ends. Resolves once `add` has had the first list. */
  watch(type, change, add = change) {
    return new Promise<void>((commit) => {
      const options = { namespace: this.namespace, watchTimeoutMs: 600_000, signal: workspace.signal };
      void follow(kube, type, options, { relist: () => ({ add, commit }), change });
    });
  }

  #original = new Set();

  #record() {
    const doomed = new Set();
    const down = () =>
      Array.from({ length: this.replicas }, (_, n) => n).filter((n) => {
        const pod = this.#seen.get(n);
        return !pod || !isReady(pod) || pod.metadata.deletionTimestamp;
      });
    const change = (pod, deleted) => {
      if (pod.metadata.ownerReferences?.[0].name !== 'web') return;
      if ((deleted || pod.metadata.deletionTimestamp) && !doomed.has(pod.metadata.uid)) {
        doomed.add(pod.metadata.uid);
        if (down().length === 0 || this.batches.length === 0) this.batches.push([]);
        this.batches.at(-1).push(ordinal(pod));
        this.batches.at(-1).sort((a, b) => b - a);
      }
      if (deleted) this.#seen.delete(ordinal(pod));
      else this.#seen.set(ordinal(pod), pod);
      if (new Set(down().map(zoneOfOrdinal)).size > 1) this.twoZonesDown.push(down());
    };
    const add = (pod) => (this.#seen.set(ordinal(pod), pod), this.#original.add(pod.metadata.uid));
    return this.watch(Pods, change, add);
  }
}
