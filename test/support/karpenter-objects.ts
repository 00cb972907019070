// Small clusters written as the API server would serve them, for the consolidation decisions.
import { assess } from '../../controllers/provisioner/domain/assessment.ts';
import { KINDS } from '../../controllers/provisioner/domain/facts.ts';
import { checkCommand, plan } from '../../controllers/provisioner/domain/methods.ts';
import { readPool } from '../../controllers/provisioner/domain/pool.ts';
import { report } from '../../controllers/provisioner/domain/report.ts';
import { GENERATIONS, V1 } from '../../controllers/provisioner/domain/resource.ts';

/** A Monday. */
export const NOW = Date.parse('2026-03-02T12:00:00Z');
export const ago = (seconds) => new Date(NOW - seconds * 1000).toISOString();
export const BOTH = GENERATIONS.map((generation) => [generation.version, generation] as const);
export const REPORT = {
  mode: 'report',
  exclusive: false,
  evictBarePods: false,
  ignorePreferences: false,
  deadlineMs: 600_000,
};
export const ACT = { ...REPORT, mode: 'act' };
export const REQUIRED = 'requiredDuringSchedulingIgnoredDuringExecution';
export const ownedBy = (kind, name = 'owner') => [{ kind, name, uid: name, controller: true }];
export const container = (requests, rest = {}) => ({
  name: 'app',
  image: 'app:v1',
  resources: { requests },
  ...rest,
});

export function finish(work) {
  for (;;) {
    const { done, value } = work.next();
    if (done) return value;
  }
}

const metadataOf = (name, rest) => ({ name, uid: name, creationTimestamp: ago(3600), ...rest });

/** One pool, `default`, that allows everything. Nodes have 4 CPUs, no expiry, and an hour of quiet behind them. */
export class World {
  objects = Object.fromEntries(Object.keys(KINDS).map((name) => [name, []]));
  pools = new Map();
  rules = REPORT;
  now = NOW;
  buffers = undefined;
  seen = { since: NOW - 3_600_000, stirred: [] };

  constructor(public generation = V1) {
    this.pool(
      generation === V1
        ? { disruption: { budgets: [{ nodes: '100%' }] } }
        : { consolidation: { enabled: true } },
    );
  }

  get claims() {
    return this.objects[this.generation === V1 ? 'nodeClaims' : 'machines'];
  }

  pool(spec, metadata = {}) {
    const object = { metadata: metadataOf('default', metadata), spec };
    this.pools.set(object.metadata.name, [this.generation, object]);
    return this;
  }

  add(kind, name, rest, metadata = {}) {
    this.objects[kind].push({
      metadata: metadataOf(name, { namespace: KINDS[kind].type.namespaced ? 'ns' : undefined, ...metadata }),
      ...rest,
    });
    return this;
  }

  /** With `pool: null` it is not Karpenter's. */
  node(
    name,
    {
      pool = 'default',
      labels = {},
      allocatable = {},
      spec = {},
      ready = true,
      claim = {},
      ...metadata
    } = {},
  ) {
    const managed = pool && { [this.generation.poolLabel]: pool, 'karpenter.sh/initialized': 'true' };
    const status = {
      allocatable: { cpu: '4', memory: '16Gi', pods: '110', ...allocatable },
      conditions: [{ type: 'Ready', status: ready ? 'True' : 'False' }],
    };
    this.add(
      'nodes',
      name,
      { spec: { providerID: name, ...spec }, status },
      { labels: { host: name, ...managed, ...labels }, ...metadata },
    );
    if (!pool || !claim) return this;
    const {
      initialized = ago(3600),
      conditions = [],
      lastPodEventTime,
      expireAfter = 'Never',
      terminationGracePeriod,
      ...rest
    } = claim;
    const type = this.generation === V1 ? 'Initialized' : 'MachineInitialized';
    this.claims.push({
      metadata: metadataOf(name, rest),
      spec: { expireAfter, terminationGracePeriod },
      status: {
        providerID: name,
        lastPodEventTime,
        conditions: [{ type, status: 'True', lastTransitionTime: initialized }, ...conditions],
      },
    });
    return this;
  }

  /** A ReplicaSet's pod. With no node it is pending and unschedulable. */
  pod(name, nodeName, { cpu = '1', spec = {}, status = {}, ...metadata } = {}) {
    const state = nodeName
      ? { phase: 'Running' }
      : {
          phase: 'Pending',
          conditions: [{ type: 'PodScheduled', status: 'False', reason: 'Unschedulable' }],
        };
    const pod = {
      spec: { nodeName, containers: [container({ cpu })], ...spec },
      status: { ...state, ...status },
    };
    return this.add('pods', name, pod, {
      labels: { app: name },
      ownerReferences: ownedBy('ReplicaSet'),
      ...metadata,
    });
  }

  pdb(name, selector, disruptionsAllowed = 0, spec = {}, status = {}) {
    return this.add('pdbs', name, { spec: { selector, ...spec }, status: { disruptionsAllowed, ...status } });
  }

  /** Two nodes with a 1-CPU pod each, and one with two. */
  abc() {
    return this.node('a').node('b').node('c').pod('a1', 'a').pod('b1', 'b').pod('c1', 'c').pod('c2', 'c');
  }

  snapshot() {
    const listed = Object.entries(KINDS).map(([name, kind]) => [name, this.objects[name].map(kind.facts)]);
    const pools = [...this.pools.values()].map(([generation, pool]) =>
      readPool(generation, pool, this.rules),
    );
    return { ...Object.fromEntries(listed), pools, buffers: this.buffers, now: this.now, seen: this.seen };
  }

  assess(ours = []) {
    return finish(assess(this.snapshot(), this.rules, ours));
  }

  plan(clock = () => 0, undrained = []) {
    return finish(plan(this.assess(), clock, undrained));
  }

  validate(command, ours = []) {
    return finish(checkCommand(this.assess(ours), command));
  }

  report() {
    const assessment = this.assess();
    const { command } = finish(plan(assessment, () => 0));
    return finish(report(assessment, command ? finish(checkCommand(assessment, command)) : { moves: [] }));
  }

  /** "Verdict: reason". */
  verdict(name) {
    const { verdict, reason } = this.report().nodes.find(({ node }) => node === name);
    return `${verdict}: ${reason}`;
  }

  /** Where each pod goes if these nodes are removed, or why one cannot. */
  without(...names) {
    const { cluster, simulation } = this.assess();
    const { moves, misfit } = finish(
      simulation.without(cluster.nodes.filter(({ name }) => names.includes(name))),
    );
    return misfit ?? Object.fromEntries(moves.map(({ pod, to }) => [pod.name, to.name]));
  }
}
