// A NodePool whose pods keep to its nodes, and a record of how many of those nodes were disrupted at once.
import { KINDS } from '../../../controllers/provisioner/domain/facts.ts';
import { KARPENTER_TAINT, TAINT_KEY, V1 } from '../../../controllers/provisioner/domain/resource.ts';
import { Deployments, isReady, isTrue, Nodes, Pods } from '../../../domain/kubernetes.ts';
import { react } from '../../../sandbox/react.ts';
import { eventually } from '../../support/eventually.ts';
import { createNamespace, kube, workspace } from '../../support/stack.ts';
import { instanceType, NODE_CLASS, oneOf, proxies } from './stack.ts';

export const HOSTNAME = 'kubernetes.io/hostname';
export const OPT_OUT = { 'karpenter.sh/do-not-disrupt': 'true' };
export const ACTING = { 'pawl.dev/act': 'true', 'pawl.dev/consolidate-after': '0s' };
const INSTANCE_TYPE = 'node.kubernetes.io/instance-type';

export const hasTaint = (node, key) => (node.spec.taints ?? []).some((taint) => taint.key === key);

/** Nodes go by the names of their claims, since the provider adds a random suffix to a Node's name. */
export class Pool {
  constructor(public name: string) {}

  get selection() {
    return { labelSelector: `${V1.poolLabel}=${this.name}` };
  }

  /** Also creates a namespace of the same name. */
  async open(disruption, { requirements = [oneOf(INSTANCE_TYPE, instanceType())], ...spec } = {}) {
    await createNamespace(this.name);
    const template = {
      metadata: { labels: { cluster: this.name } },
      spec: { nodeClassRef: NODE_CLASS, requirements },
    };
    await kube.create(V1.pools, { metadata: { name: this.name }, spec: { template, disruption, ...spec } });
  }

  edit = (patch) => kube.patch(V1.pools, this, patch);
  annotate = (annotations) => this.edit({ metadata: { annotations } });
  /** Pawl leaves the pool alone from now on. */
  leave = () => this.annotate({ 'pawl.dev/act': null, 'pawl.dev/consolidate-after': null });
  claims = async () => (await kube.list(V1.claims, this.selection)).map(({ metadata }) => metadata.name);
  nodes = () => kube.list(Nodes, this.selection);
  node = async (claim) => (await this.nodes()).find(({ metadata }) => metadata.labels[HOSTNAME] === claim);
  pods = (app?) => kube.list(Pods, { namespace: this.name, labelSelector: app && `app=${app}` });

  /** The claims that Pawl has deleted. */
  handovers = () =>
    proxies.act
      .seen(RegExp(`^DELETE .*/nodeclaims/${this.name}-`))
      .map(({ url }) => /([^/?]+)(\?|$)/.exec(url)[1]);

  /** Has Karpenter launch a node for a claim that the test writes, and returns the Node's name. */
  async launch(name, { labels = {}, annotations = {}, type = instanceType(), taints = [] } = {}) {
    await kube.create(V1.claims, {
      metadata: { name, annotations, labels: { [V1.poolLabel]: this.name, cluster: this.name, ...labels } },
      spec: { nodeClassRef: NODE_CLASS, requirements: [oneOf(INSTANCE_TYPE, type)], taints },
    });
    return (await this.becomes(name, 'Initialized')).status.nodeName;
  }

  becomes(name, condition) {
    return eventually(async () => {
      const claim = await kube.get(V1.claims, { name });
      expect([name, condition, isTrue(claim.status?.conditions, condition)]).toEqual([name, condition, true]);
      return claim;
    }, 120_000);
  }

  template(app, cpu, annotations = {}) {
    const containers = [{ name: 'app', image: 'app:v1', resources: { requests: { cpu } } }];
    return {
      metadata: { labels: { app }, annotations },
      spec: { containers, nodeSelector: { cluster: this.name } },
    };
  }

  async deploy(app, replicas, cpu, annotations = {}) {
    const spec = {
      replicas,
      selector: { matchLabels: { app } },
      template: this.template(app, cpu, annotations),
    };
    await kube.create(Deployments, { metadata: { namespace: this.name, name: app }, spec });
    return this.runs(app, replicas);
  }

  scale(app, replicas) {
    return kube.patch(Deployments, { namespace: this.name, name: app }, { spec: { replicas } });
  }

  /** Waits until a workload has just this many pods, all ready. */
  runs(app, replicas) {
    return eventually(async () => {
      const pods = await this.pods(app);
      expect(pods.map((pod) => isReady(pod) && !pod.metadata.deletionTimestamp)).toEqual(
        Array(replicas).fill(true),
      );
      return pods;
    });
  }

  protect(name, matchLabels, spec) {
    const metadata = { namespace: this.name, name };
    return kube.create(KINDS.pdbs.type, { metadata, spec: { selector: { matchLabels }, ...spec } });
  }

  /** Waits until the claims are these, and each has its Node and no other Node is left. */
  shrinksTo(claims) {
    return eventually(async () => {
      expect(await this.claims()).toEqual(claims);
      expect(await this.nodes()).toHaveLength(claims.length);
    }, 120_000);
  }

  /**
   * From now on, records the most nodes that were disrupted at once. A node counts while it has Karpenter's taint, or
   * has Pawl's taint and a pod that is stopping.
   */
  watchDisruption() {
    const [nodes, pods, record] = [new Map(), new Map(), { most: 0 }];
    const isStopping = (node) =>
      [...pods.values()].some(
        (pod) => pod.spec.nodeName === node.metadata.name && pod.metadata.deletionTimestamp,
      );
    const isDisrupted = (node) =>
      hasTaint(node, KARPENTER_TAINT.key) || (hasTaint(node, TAINT_KEY) && isStopping(node));
    const into = (objects) => (object, deleted) => {
      if (deleted) objects.delete(object.metadata.uid);
      else objects.set(object.metadata.uid, object);
      record.most = Math.max(record.most, [...nodes.values()].filter(isDisrupted).length);
    };
    void react(kube, Nodes, { ...this.selection, signal: workspace.signal }, into(nodes));
    void react(kube, Pods, { namespace: this.name, signal: workspace.signal }, into(pods));
    return record;
  }
}
