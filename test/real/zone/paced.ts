// A rollout whose pods stop and start only when the test says so, which holds it at an exact point for a handover.
import { Pods } from '../../../domain/kubernetes.ts';
import { setReady } from '../../../sandbox/kubelet.ts';
import { eventually } from '../../support/eventually.ts';
import { Rollout } from '../../support/rollout.ts';
import { kube, podClaims } from '../../support/stack.ts';

podClaims.push(({ metadata, spec }) => metadata.deletionTimestamp || spec.containers[0].image !== 'app:v1');

/** Where the pods of the last batch are. */
const STAGES = ['terminating', 'starting', 'ready'] as const;
type Stage = (typeof STAGES)[number];

/** Upstream omits zero values, and only Pawl writes conditions. */
function comparable(status) {
  const zero = { oldReplicas: {}, updateStep: 0, deletedReplicas: 0, pausedRollout: false };
  return { ...zero, ...status, conditions: undefined, observedGeneration: undefined };
}

export class Paced {
  /** The status after each batch, and at the end. */
  statuses = [];
  #stage: Stage = 'ready';

  constructor(public rollout: Rollout) {}

  static async create(installation, replicas: number, spec) {
    return new Paced(await Rollout.create(installation, { replicas, spec, settle: false }));
  }

  /** Lets pods be replaced until `count` batches have been deleted in all. The last batch is left terminating. */
  async until(count: number) {
    while (this.statuses.length < count) {
      await this.leave('ready');
      const step = this.statuses.length + 1;
      await eventually(async () => {
        const status = await this.rollout.status();
        expect(status?.updateStep).toBe(step);
        expect(this.rollout.batches[step - 1]).toHaveLength(status.deletedReplicas);
        this.statuses.push(comparable(status));
      });
      this.#stage = 'terminating';
    }
  }

  /** Moves the last batch on to `stage`, as a kubelet would. */
  async leave(stage: Stage) {
    const { rollout } = this;
    const batch = rollout.batches[this.statuses.length - 1];
    const due = STAGES.slice(STAGES.indexOf(this.#stage) + 1, STAGES.indexOf(stage) + 1);
    for (const next of due) {
      const pods = await Promise.all(batch.map(rollout.pod));
      await Promise.all(pods.map((pod) => setReady(kube, pod, next === 'ready')));
      if (next === 'starting') await this.#remove(pods, batch);
      this.#stage = next;
    }
  }

  async finish(batches: number) {
    await this.until(batches);
    await this.leave('ready');
    await eventually(async () => {
      const status = comparable(await this.rollout.status());
      expect(status).toMatchObject({ updateStep: 0, currentRevision: status.updateRevision });
      expect((await this.rollout.set()).status.currentRevision).toBe(status.updateRevision);
      this.statuses.push(status);
    });
  }

  /** A real pod is unready for a while before it is gone. Upstream needs that, since it does not count missing pods. */
  async #remove(pods, ordinals: number[]) {
    const { rollout } = this;
    const ready = rollout.replicas - pods.length;
    await eventually(async () => expect((await rollout.set()).status.readyReplicas ?? 0).toBe(ready));
    for (const [index, { metadata }] of pods.entries()) {
      await kube.delete(Pods, metadata, 0);
      await eventually(async () => {
        const { spec } = await rollout.pod(ordinals[index]);
        expect(spec).toMatchObject({ nodeName: expect.any(String), containers: [{ image: 'app:v2' }] });
      });
    }
  }
}
