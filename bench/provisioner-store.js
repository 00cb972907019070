// Puts objects straight into the sandbox's etcd, as a restore would. Creating 30,000 pods and setting their status
// through the API server would take minutes.
import { Etcd3 } from 'etcd3';
import { inParallel, range } from './support/rig.js';

/** etcd's default limit on the operations of a transaction. */
const BATCH = 128;

const TYPES = {
  nodes: { folder: 'minions', apiVersion: 'v1', kind: 'Node' },
  pods: { folder: 'pods', apiVersion: 'v1', kind: 'Pod' },
  daemonsets: { folder: 'daemonsets', apiVersion: 'apps/v1', kind: 'DaemonSet' },
  poddisruptionbudgets: {
    folder: 'poddisruptionbudgets',
    apiVersion: 'policy/v1',
    kind: 'PodDisruptionBudget',
  },
  nodeclaims: { folder: 'karpenter.sh/nodeclaims', apiVersion: 'karpenter.sh/v1', kind: 'NodeClaim' },
};

function* entriesOf(collections) {
  for (const [plural, objects] of Object.entries(collections)) {
    const { folder, ...type } = TYPES[plural];
    for (const object of objects) {
      const { namespace, name } = object.metadata;
      const key = ['/registry', folder, namespace, name].filter(Boolean).join('/');
      yield [key, JSON.stringify({ ...type, ...object })];
    }
  }
}

export class Store {
  #stored = new Map();

  constructor({ daemons: [etcd] }) {
    const flag = etcd.options.command.find((each) => each.startsWith('--listen-client-urls='));
    this.client = new Etcd3({ hosts: flag.split('=')[1] });
  }

  /** Replaces this store's objects with `collections`, writing only the differences. */
  async load(collections) {
    const wanted = new Map(entriesOf(collections));
    const operations = [
      ...[...this.#stored.keys()]
        .filter((key) => !wanted.has(key))
        .map((key) => ({ request_delete_range: { key: Buffer.from(key) } })),
      ...[...wanted]
        .filter(([key, value]) => this.#stored.get(key) !== value)
        .map(([key, value]) => ({ request_put: { key: Buffer.from(key), value: Buffer.from(value) } })),
    ];
    // A transaction's changes share one resourceVersion, and a watch that resumes there would miss some of them. So
    // only the first load, which no controller watches, has more than one change in a transaction.
    const size = this.#stored.size === 0 ? BATCH : 1;
    const batches = range(Math.ceil(operations.length / size)).map((n) =>
      operations.slice(n * size, (n + 1) * size),
    );
    await inParallel(batches, (success) => this.client.kv.txn({ success }));
    this.#stored = wanted;
  }
}
