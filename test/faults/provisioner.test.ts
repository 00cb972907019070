// An empty Machine goes, and then one of a NodePool's two nodes: either could, but not both.
import { isDeleting, isReady, Nodes, Pods, StatefulSets } from '../../domain/kubernetes.ts';
import { KINDS, nodeFacts } from '../../controllers/provisioner/domain/facts.ts';
import { DO_NOT_DISRUPT, GENERATIONS, V1, V1ALPHA5 } from '../../controllers/provisioner/domain/resource.ts';
import { follow } from '../../clients/kubernetes/follow.ts';
import { unlessNotFound } from '../../clients/temporal/connection.ts';
import { eventually } from '../../sandbox/eventually.ts';
import { createPool, launchNode } from '../../controllers/provisioner/sandbox/karpenter.ts';
import { chartProxy } from '../support/chart.ts';
import { deleteIfPresent } from '../support/objects.ts';
import { Installation } from '../support/pawl.ts';
import { kube, workspace } from '../support/stack.ts';
import { WITHOUT } from './harness/patches.ts';
import { faultTests } from './harness/suite.ts';

const namespace = 'default';
const ACTING = { 'pawl.dev/act': 'true', 'pawl.dev/consolidate-after': '0s' };
// The budget is no help: it would let both nodes go.
const OURS = { consolidateAfter: 'Never', budgets: [{ nodes: '100%' }] };
const labelled = (id, generation = V1) => ({ labelSelector: `${generation.poolLabel}=${id}` });

/** Judges by watches of its own, until `signal` aborts. Resource versions order the events of different watches. */
function referee(id, signal) {
  const [broken, ready, tainted, evictions, handovers] = [[], new Set(), new Set(), new Map(), new Map()];
  const toggle = (set, key, present) => set[present ? 'add' : 'delete'](key);
  const first = (log, { uid, name, resourceVersion }) =>
    log.has(uid) || log.set(uid, { name, at: Number(resourceVersion) });
  function watch(type, selection, change, known?) {
    const relist = () => (known?.clear(), { add: change, commit: () => undefined });
    void follow(kube, type, { ...selection, watchTimeoutMs: 600_000, signal }, { relist, change });
  }

  watch(
    Pods,
    { labelSelector: `app=${id}` },
    (pod, deleted) => {
      const leaving = deleted || isDeleting(pod);
      const wasReady = ready.has(pod.metadata.uid);
      toggle(ready, pod.metadata.uid, isReady(pod) && !leaving);
      if (leaving) first(evictions, pod.metadata);
      if (wasReady && ready.size === 0) broken.push('the PDB is broken: no pod is ready');
    },
    ready,
  );
  watch(
    Nodes,
    labelled(id),
    (node, deleted) => {
      const { name, held, optOuts } = nodeFacts(node);
      toggle(tainted, name, held && !deleted);
      if (held && optOuts.length > 0) broken.push(`${name} is tainted although it is opted out`);
      if (tainted.size > 1) broken.push('both nodes are tainted');
    },
    tainted,
  );
  watch(
    V1.claims,
    labelled(id),
    (claim, deleted) => (deleted || isDeleting(claim)) && first(handovers, claim.metadata),
  );

  return () => {
    const [handover, second] = handovers.values();
    const late = [...evictions.values()].filter(({ at }) => at > handover?.at);
    return [
      ...broken,
      ...(second ? [`a second node, ${second.name}, was removed`] : []),
      ...late.map(({ name }) => `${name} was evicted after the handover`),
    ];
  };
}

/** Two pods, of which a PDB lets one be down. Their names stay the same, so a late eviction finds a pod. */
async function deploy(id) {
  const [metadata, selector] = [{ namespace, name: id }, { matchLabels: { app: id } }];
  const apart = {
    weight: 100,
    podAffinityTerm: { labelSelector: selector, topologyKey: 'kubernetes.io/hostname' },
  };
  const spec = {
    containers: [{ name: 'app', image: 'app:v1', resources: { requests: { cpu: '1' } } }],
    nodeSelector: { [V1.poolLabel]: id },
    affinity: { podAntiAffinity: { preferredDuringSchedulingIgnoredDuringExecution: [apart] } },
  };
  const template = { metadata: { labels: selector.matchLabels }, spec };
  await kube.create(KINDS.pdbs.type, { metadata, spec: { selector, maxUnavailable: 1 } });
  await kube.create(StatefulSets, {
    metadata,
    spec: { replicas: 2, podManagementPolicy: 'Parallel', selector, template },
  });
}

function stage(installation, id) {
  const [key, nodes] = [{ name: id }, [`${id}-a`, `${id}-b`]];
  const workflows = ['consolidation', `nodepool/${id}`, `provisioner/${id}`];
  const pods = () => kube.list(Pods, { namespace, labelSelector: `app=${id}` });
  const all = async (typeOf) =>
    (await Promise.all(GENERATIONS.map((each) => kube.list(typeOf(each), labelled(id, each))))).flat();
  const machinery = async () => [...(await all(() => Nodes)), ...(await all(({ claims }) => claims))];
  const deletePools = () => Promise.all(GENERATIONS.map(({ pools }) => deleteIfPresent(pools, key)));
  const describe = (workflow) =>
    installation.temporal.client.workflow
      .getHandle(`${installation.name}/${workflow}`)
      .describe()
      .catch(unlessNotFound);
  const optOut = (name, value) =>
    kube.patch(Nodes, { name }, { metadata: { annotations: { [DO_NOT_DISRUPT]: value } } });
  let judging: AbortController;
  let brokenRules = () => [];
  workspace.signal.addEventListener('abort', () => judging?.abort());

  async function clear() {
    judging?.abort();
    await deletePools();
    for (const type of [KINDS.pdbs.type, StatefulSets]) await deleteIfPresent(type, { namespace, name: id });
    for (const generation of GENERATIONS)
      for (const { metadata } of await kube.list(generation.claims, labelled(id, generation)))
        await kube.delete(generation.claims, metadata);
    await eventually(async () => expect([...(await machinery()), ...(await pods())]).toEqual([]));
  }

  async function restsWith(count) {
    expect(await machinery()).toHaveLength(2 * count);
    expect((await pods()).filter(isReady)).toHaveLength(2);
    expect((await describe('consolidation')).memo.reason).toMatch(/^Nothing to remove/);
  }

  return {
    resource: { type: V1.pools, key },
    workflows,
    // Either node can be the one to go.
    aliases: () => [...nodes, `${id}-0`, `${id}-1`],
    acts: [
      {
        name: 'create the pools',
        async do() {
          await clear();
          brokenRules = referee(id, (judging = new AbortController()).signal);
          await Promise.all(
            nodes.map((name) => launchNode(kube, V1, id, name).then(() => optOut(name, 'true'))),
          );
          await Promise.all([launchNode(kube, V1ALPHA5, id, `${id}-empty`), deploy(id)]);
          await eventually(async () => expect((await pods()).filter(isReady)).toHaveLength(2));
          const metadata = { ...key, labels: installation.labels, annotations: ACTING };
          await Promise.all([
            createPool(kube, V1, metadata, { disruption: OURS }),
            createPool(kube, V1ALPHA5, metadata, {}),
          ]);
        },
        done: () => restsWith(2),
      },
      {
        name: 'lift the opt-outs',
        async do() {
          for (const name of nodes) await optOut(name, null);
        },
        done: () => restsWith(1),
      },
    ],
    removal: {
      name: 'delete the pools',
      do: deletePools,
      async done() {
        for (const each of workflows) expect((await describe(each))?.status.name).not.toBe('RUNNING');
      },
    },
    never: { 'too much is disrupted': () => brokenRules() },
    // A restore undoes evictions and handovers, and uses their resource versions again.
    backUp: () => () => {
      judging.abort();
      const [before, after] = [brokenRules(), referee(id, (judging = new AbortController()).signal)];
      brokenRules = () => [...before, ...after()];
    },
    async state() {
      const found = (await all(() => Nodes)).map(nodeFacts);
      return {
        tainted: found.filter(({ held }) => held).map(({ name }) => name),
        ready: (await pods()).filter(isReady).map(({ metadata }) => metadata.name),
        // Pools that are deleted early leave more.
        nodes: (await kube.get(V1.pools, key)) && found.length,
      };
    },
    edits: {
      disruption: [
        { ...OURS, budgets: [{ nodes: '0' }] },
        { consolidationPolicy: 'WhenEmpty', consolidateAfter: '1h' },
      ],
      replicas: [2, 3],
      weight: [10, 20],
    },
    bad: [
      { disruption: { consolidateAfter: 'soon' } },
      { disruption: { ...OURS, budgets: [{ nodes: 'many' }] } },
    ],
    close: clear,
  };
}

faultTests({
  // One workflow serves the whole cluster, and runs one command at a time.
  lanes: 1,
  keyWrites: [
    { act: 'lift the opt-outs', write: /eviction$/ },
    { act: 'lift the opt-outs', write: /^DELETE nodeclaims\// },
  ],
  async prepare() {
    // The two pods prefer to be apart only so that each node starts with one.
    const flags = [
      'mode=act',
      'preferences=ignore',
      'interval=100ms',
      'validation=100ms',
      'taint-wait=100ms',
    ];
    const installation = new Installation(flags.map((flag) => `--consolidation-${flag}`));
    installation.controller = 'provisioner';
    const api = await chartProxy('provisioner', { consolidationMode: 'act' });
    // Each Event follows another write of the same step, so a fault at one would only repeat that write's.
    api.intercept(/^POST .*\/events$/, (exchange) => exchange.pass());
    return { installation, api, copy: (id) => stage(installation, id) };
  },
  guards: [
    {
      name: 'the uid precondition of an eviction',
      patches: WITHOUT.evictionUid,
      fault: 'late write',
      at: /eviction$/,
      caught: /evicted after the handover/,
    },
  ],
});
