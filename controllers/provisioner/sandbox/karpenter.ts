/** Stands in for Karpenter: it makes pools and nodes on request, and carries out its termination finalizer. */
import { setTimeout as sleep } from 'node:timers/promises';
import { persist, setFinalizer, timeText, unlessAbsent } from 'pawl';
import type { Kube, KubeObject, Labels, ResourceType } from 'pawl';
import { react } from 'pawl/testing';
import { KINDS } from '../domain/facts.ts';
import { isActive, podFacts, staysWithNode, type PodFacts } from '../domain/pod.ts';
import {
  CORDON_TAINT,
  DO_NOT_DISRUPT,
  GENERATIONS,
  INITIALIZED_LABEL,
  KARPENTER_TAINT,
  V1,
} from '../domain/resource.ts';
import type { ClaimObject, Generation } from '../domain/resource.ts';
import { tolerates } from '../domain/selectors.ts';

const FINALIZER = 'karpenter.sh/termination';
const [Nodes, Pods] = [KINDS.nodes.type, KINDS.pods.type];

/** What the real CRDs require of a claim. */
const claimSpec = {
  nodeClassRef: { group: 'sandbox.pawl.dev', kind: 'NodeClass', name: 'default' },
  requirements: [],
};

export async function createPool(
  kube: Kube,
  generation: Generation,
  metadata: { name: string },
  spec: object,
): Promise<void> {
  const pool = { metadata, spec: generation === V1 ? { template: { spec: claimSpec }, ...spec } : spec };
  await kube.create(generation.pools, pool);
}

/** A Ready node with 4 CPUs, and its claim of the same name, both initialized an hour ago. */
export async function launchNode(
  kube: Kube,
  generation: Generation,
  pool: string,
  name: string,
  extraLabels: Labels = {},
): Promise<void> {
  const providerID = `sandbox:///${name}`;
  const labels = {
    'kubernetes.io/hostname': name,
    [generation.poolLabel]: pool,
    [INITIALIZED_LABEL]: 'true',
    ...extraLabels,
  };
  const initialized = {
    type: generation === V1 ? 'Initialized' : 'MachineInitialized',
    status: 'True',
    lastTransitionTime: timeText(Date.now() - 3_600_000),
  };
  const claim = {
    metadata: { name, labels: { [generation.poolLabel]: pool }, finalizers: [FINALIZER] },
    spec: generation === V1 ? { ...claimSpec, expireAfter: 'Never' } : {},
  };
  await kube.patchStatus(generation.claims, await kube.create(generation.claims, claim), {
    providerID,
    conditions: [initialized],
  });

  const capacity = { cpu: '4', memory: '16Gi', pods: '110' };
  const node = {
    metadata: { name, labels, finalizers: [FINALIZER] },
    spec: { providerID },
    status: { capacity, allocatable: capacity, conditions: [{ type: 'Ready', status: 'True' }] },
  };
  await kube.create(Nodes, node);
}

async function removeFinalizer(
  kube: Kube,
  type: ResourceType,
  { metadata: { name, uid } }: KubeObject,
): Promise<void> {
  const live = await kube.get(type, { name });
  if (live?.metadata.uid === uid) await setFinalizer(kube, type, live, FINALIZER, false).catch(unlessAbsent);
}

/** Taints or cordons the Node, evicts its pods, deletes the pods that stay, and removes the Node's finalizer. */
async function terminateNode(
  kube: Kube,
  { metadata: { name, uid } }: KubeObject,
  signal: AbortSignal,
): Promise<void> {
  const node = await kube.get(Nodes, { name });
  if (node?.metadata.uid !== uid) return;
  const { resourceVersion, labels = {} } = node.metadata;
  const taints = [
    ...(node.spec?.taints ?? []).filter(({ key }) => key !== KARPENTER_TAINT.key),
    KARPENTER_TAINT,
  ];
  const v1 = V1.poolLabel in labels;
  const spec = v1 ? { taints } : { unschedulable: true };
  await kube.patch(Nodes, { name }, { metadata: { resourceVersion }, spec });

  for (;;) {
    const pods = (await kube.list(Pods, { fieldSelector: `spec.nodeName=${name}` })).map(podFacts);
    const leaving = pods.filter(
      (pod) =>
        !pod.finished &&
        !staysWithNode(pod) &&
        !tolerates(pod.needs.tolerations, v1 ? KARPENTER_TAINT : CORDON_TAINT),
    );
    if (leaving.length === 0) {
      await Promise.all(pods.map((pod) => kube.delete(Pods, pod, 0)));
      return removeFinalizer(kube, Nodes, node);
    }
    // A NodeClaim's drain waits for a pod that has opted out, and critical pods wait for the others.
    const isKept = ({ optOut }: PodFacts): boolean =>
      v1 && optOut?.key === DO_NOT_DISRUPT && optOut.until > Date.now();
    const due = leaving.every(({ critical }) => critical)
      ? leaving
      : leaving.filter(({ critical }) => !critical);
    await Promise.all(due.filter((pod) => isActive(pod) && !isKept(pod)).map((pod) => kube.evict(pod)));
    await sleep(200, undefined, { signal });
  }
}

async function terminateClaim(
  kube: Kube,
  { claims }: Generation,
  claim: ClaimObject,
  signal: AbortSignal,
): Promise<void> {
  const providerId = claim.status?.providerID;
  for (const node of (await kube.list(Nodes)).filter(
    ({ spec }) => providerId && spec?.providerID === providerId,
  )) {
    await kube.delete(Nodes, node.metadata);
    while ((await kube.get(Nodes, node.metadata))?.metadata.uid === node.metadata.uid)
      await sleep(100, undefined, { signal });
  }
  await removeFinalizer(kube, claims, claim);
}

/** Runs until `signal` aborts. It touches only objects that have Karpenter's finalizer. */
export async function runKarpenter(client: Kube, signal: AbortSignal): Promise<void> {
  const kube = client.withSignal(signal);
  function finalize<T extends KubeObject>(
    type: ResourceType<T>,
    terminate: (object: T) => Promise<void>,
  ): Promise<void> {
    const begun = new Set<string>();
    function change(object: T, deleted: boolean): void {
      const { uid, deletionTimestamp, finalizers = [] } = object.metadata;
      if (deleted) begun.delete(uid);
      if (deleted || !deletionTimestamp || !finalizers.includes(FINALIZER) || begun.has(uid)) return;
      begun.add(uid);
      persist(() => terminate(object), signal).catch(() => undefined);
    }
    return react(kube, type, { signal }, change, () => begun.clear());
  }
  await Promise.all([
    finalize(Nodes, (node) => terminateNode(kube, node, signal)),
    ...GENERATIONS.map((generation) =>
      finalize(generation.claims, (claim) => terminateClaim(kube, generation, claim, signal)),
    ),
  ]);
}
