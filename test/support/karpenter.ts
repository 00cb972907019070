// An API server of a test file's own, since consolidation sees every node and pod of a cluster.
import { KINDS } from '../../controllers/provisioner/domain/facts.ts';
import { GENERATIONS, TAINT_KEY, V1 } from '../../controllers/provisioner/domain/resource.ts';
import { createPool, launchNode } from '../../controllers/provisioner/sandbox/karpenter.ts';
import {
  apiGroup,
  Crds,
  isReady,
  Nodes,
  Pods,
  resourceType,
  ServiceAccounts,
} from '../../domain/kubernetes.ts';
import { SUSPENSION_CRD } from '../../domain/suspension-kind.ts';
import { startApiServer } from '../../sandbox/control-plane.ts';
import { installCrds } from '../../sandbox/sandbox.ts';
import { eventually } from './eventually.ts';
import { kube as shared, unique, workspace } from './stack.ts';

const ReplicaSets = resourceType('apps/v1', 'ReplicaSet', 'replicasets');
const namespace = 'default';
export const BOTH = GENERATIONS.map((generation) => [generation.pools.kind, generation]);
export const OPT_OUT = { 'karpenter.sh/do-not-disrupt': 'true' };
export const ACTING = { 'pawl.dev/act': 'true', 'pawl.dev/consolidate-after': '0s' };
/** Pawl's three writes, as "METHOD path". */
export const TAINT = /^PATCH \/api\/v1\/nodes\//;
export const EVICTION = /^POST .*\/eviction\b/;
export const HANDOVER = /^DELETE \/apis\/karpenter/;

export const plane = await startApiServer(workspace);
export const { kube } = plane;
await kube.create(ServiceAccounts, { metadata: { namespace, name: 'default' } });
await installCrds(kube, [SUSPENSION_CRD]);

/** Whichever CRDs the shared sandbox has: the stand-ins, or Karpenter's own. */
export async function serve({ pools, claims }) {
  const crds = [claims, pools].map(async (type) => {
    const { metadata, spec } = await shared.get(Crds, { name: `${type.plural}.${apiGroup(type)}` });
    return { metadata: { name: metadata.name }, spec };
  });
  await installCrds(kube, await Promise.all(crds));
}

/** One pool, whose pods keep to its nodes. Nodes and workloads go by short names, which it makes unique. */
export class Fleet {
  name = unique('p');

  constructor(
    public generation = V1,
    public labels = {},
  ) {}

  of = (short: string) => `${this.name}-${short}`;

  /** With Karpenter's own consolidation off and no budget, unless `spec` is given. */
  open(
    annotations = ACTING,
    spec = this.generation === V1
      ? { disruption: { consolidateAfter: 'Never', budgets: [{ nodes: '100%' }] } }
      : {},
  ) {
    return createPool(kube, this.generation, { name: this.name, labels: this.labels, annotations }, spec);
  }

  edit(patch) {
    return kube.patch(this.generation.pools, this, patch);
  }

  async close() {
    const pool = await kube.get(this.generation.pools, this);
    if (pool) await kube.delete(this.generation.pools, pool.metadata);
  }

  async addNode(short, annotations?) {
    await launchNode(kube, this.generation, this.name, this.of(short));
    if (annotations) await kube.patch(Nodes, { name: this.of(short) }, { metadata: { annotations } });
  }

  node = (short) => kube.get(Nodes, { name: this.of(short) });
  claim = (short) => kube.get(this.generation.claims, { name: this.of(short) });
  isTainted = async (short) =>
    ((await this.node(short)).spec.taints ?? []).some(({ key }) => key === TAINT_KEY);
  pods = (app) => kube.list(Pods, { namespace, labelSelector: `app=${this.of(app)}` });

  template(app, { annotations, cpu = '1', ...spec } = {}) {
    const containers = [{ name: 'app', image: 'app:v1', resources: { requests: { cpu } } }];
    const nodeSelector = { [this.generation.poolLabel]: this.name };
    return {
      metadata: { labels: { app: this.of(app) }, annotations },
      spec: { containers, nodeSelector, ...spec },
    };
  }

  /** A ReplicaSet, which the real scheduler places on the nodes that there are so far. */
  async deploy(app, replicas, options = {}) {
    const template = this.template(app, options);
    const spec = { replicas, selector: { matchLabels: template.metadata.labels }, template };
    await kube.create(ReplicaSets, { metadata: { namespace, name: this.of(app) }, spec });
    return eventually(async () => {
      const pods = (await this.pods(app)).filter(isReady);
      expect(pods).toHaveLength(replicas);
      return pods;
    });
  }

  /** A pod bound straight to a node, past any taint, or with no node pending. No controller here runs its owner. */
  place(app, node, { name = app, ...options } = {}) {
    const { metadata, spec } = this.template(app, { nodeName: node && this.of(node), ...options });
    const ownerReferences = [
      { apiVersion: 'example.com/v1', kind: 'App', name: app, uid: app, controller: true },
    ];
    return kube.create(Pods, {
      metadata: { ...metadata, namespace, name: this.of(name), ownerReferences },
      spec,
    });
  }

  async protect(app, spec, allowed) {
    const metadata = { namespace, name: this.of(app) };
    await kube.create(KINDS.pdbs.type, {
      metadata,
      spec: { selector: { matchLabels: { app: this.of(app) } }, ...spec },
    });
    await eventually(async () =>
      expect((await kube.get(KINDS.pdbs.type, metadata)).status).toMatchObject({
        observedGeneration: 1,
        disruptionsAllowed: allowed,
      }),
    );
  }

  /** `web` on node `a`, which could go, and node `b`, which has room and is opted out. */
  async pair(replicas = 1, options = {}) {
    await this.addNode('a');
    const pods = await this.deploy('web', replicas, options);
    await this.addNode('b', OPT_OUT);
    return pods;
  }

  gone(short) {
    return eventually(async () =>
      expect([await this.node(short), await this.claim(short)]).toEqual([undefined, undefined]),
    );
  }

  runsOn(app, node, replicas = 1) {
    return eventually(async () =>
      expect((await this.pods(app)).map((pod) => isReady(pod) && pod.spec.nodeName)).toEqual(
        Array(replicas).fill(this.of(node)),
      ),
    );
  }
}
