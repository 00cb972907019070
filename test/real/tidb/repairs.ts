// TLS, reused volumes, a change of machine type and a dead store, with the real operator, scheduler and PD.
import { parse } from 'smol-toml';
import { NodePools } from '../../../controllers/cluster/domain/kinds.ts';
import { slotOfPod } from '../../../controllers/cluster/domain/moves.ts';
import { Accounts } from '../../../controllers/cluster/domain/references.ts';
import { isDeleting, isReady, Nodes, Pods, Volumes, ZONE_LABEL } from '../../../domain/kubernetes.ts';
import { react } from '../../../sandbox/react.ts';
import { REPLACE } from '../../support/cluster.ts';
import { kube, workspace } from '../../support/stack.ts';
import { expectDatabase, SMALL, uidsOf } from './lives.ts';

const { signal } = workspace;
const ROOM = { cpu: '8', memory: '32Gi', pods: '10' };

/** Stands in for Crossplane and GKE. The type `scarce` gets no node in zone b. Returns the pods that lost a node. */
async function onGke(shop) {
  const name = shop.namespace;
  await kube.create(Accounts, {
    metadata: { name },
    spec: { allowedNamespaces: [name], gcp: { projectId: 'sandbox' } },
  });
  shop.site.google.clusters.add(`projects/sandbox/locations/us-east1/clusters/${name}`);
  const zones = [{ name: 'us-east-1a' }, { name: 'us-east-1b' }];
  shop.target = { kubernetes: { provider: 'gke', name, region: 'us-east1', accountRef: { name }, zones } };

  const [evicted, made] = [[], new Set()];
  async function act({ metadata, spec }, deleted) {
    const {
      config,
      locations: [zone],
    } = spec.forProvider;
    const nodes = [0, 1, 2].map((index) => `${metadata.name}-${metadata.uid.slice(0, 4)}-${index}`);
    if (deleted) {
      evicted.push(...(await shop.pods()).filter((pod) => nodes.includes(pod.spec.nodeName)));
      for (const node of await kube.list(Nodes))
        if (nodes.includes(node.metadata.name)) await kube.delete(Nodes, node.metadata);
      return;
    }
    if (made.size === made.add(metadata.uid).size) return;
    const taints = config.taints.map((taint) => ({ ...taint, effect: 'NoSchedule' }));
    for (const node of config.machineType === 'scarce' && zone.endsWith('b') ? [] : nodes)
      await kube.create(Nodes, {
        metadata: {
          name: node,
          labels: { ...config.labels, 'kubernetes.io/hostname': node, [ZONE_LABEL]: zone },
        },
        spec: { taints },
        status: { capacity: ROOM, allocatable: ROOM, conditions: [{ type: 'Ready', status: 'True' }] },
      });
    const conditions = ['Synced', 'Ready'].map((type) => ({ type, status: 'True' }));
    await kube.patch(NodePools, metadata, { status: { conditions } }, 'status');
  }
  void react(kube, NodePools, { signal }, (pool, deleted) => void act(pool, deleted));
  return evicted;
}

/** A cloud's disk can be attached only in the zone where it was made. */
async function pinVolumes(shop) {
  for (const { spec } of await shop.pods('tikv')) {
    const { claimName } = spec.volumes.find((each) => each.persistentVolumeClaim).persistentVolumeClaim;
    const { volumeName } = (await shop.claims()).find(({ metadata }) => metadata.name === claimName).spec;
    const values = [(await kube.get(Nodes, { name: spec.nodeName })).metadata.labels[ZONE_LABEL]];
    const nodeSelectorTerms = [{ matchExpressions: [{ key: ZONE_LABEL, operator: 'In', values }] }];
    await kube.patch(
      Volumes,
      { name: volumeName },
      { spec: { nodeAffinity: { required: { nodeSelectorTerms } } } },
    );
  }
}

export function repairs(scenario) {
  scenario('tls', 'TLS is switched on, renewed and switched off, and only TiDB restarts', async (shop) => {
    await shop.open(SMALL);
    await shop.synced();
    const others = await uidsOf(shop, 'pd,tikv');
    const seen = new Set(await uidsOf(shop, 'tidb'));
    const securityAfter = async (tls) => {
      await shop.edit({ tls });
      await shop.synced();
      const [{ metadata }] = (await shop.pods('tidb')).filter((pod) => !isDeleting(pod));
      seen.add(metadata.uid);
      return parse(shop.database.configs[metadata.name]).security?.['ssl-cert'];
    };
    expect(await securityAfter({})).toMatch(/tls\.crt$/);
    expect(await securityAfter({ dnsNames: ['db.example'] })).toMatch(/tls\.crt$/);
    expect(await securityAfter({ enabled: false })).toBeUndefined();
    expect([seen.size, await uidsOf(shop, 'pd,tikv')]).toEqual([4, others]);
  });

  scenario(
    'reuse',
    'a Cluster of another name starts the same PD and store on retained volumes',
    async (shop) => {
      const size = { ...SMALL, pd: { replicas: 3 } };
      await shop.open({ ...size, dataRetention: 'Retain' });
      const { data } = await shop.synced();
      const identity = async () => [
        (await shop.database.members.ask('cluster')).id,
        (await shop.stores()).map(({ id }) => id),
      ];
      const before = await identity();
      await shop.remove();

      const reuse = { name: 'shop', id: shop.id };
      const heir = (shop.successor = Object.assign(shop.sibling('heir'), { reuse }));
      await heir.open({ ...size, reuse, tikv: { replicas: 1, storage: { size: '200Gi' } } });
      const status = await expectDatabase(heir, 'v8.5.2', { pd: 3, tikv: 1, tidb: 1 });
      expect([status.data, status.db.volumeSizes.tikv, await identity()]).toEqual([data, '200Gi', before]);
      await heir.until(async () => expect((await heir.status()).reuse).toBe('Complete'));
      await heir.remove();
      expect(await heir.volumes()).toEqual([]);
    },
  );

  scenario(
    'dead',
    'a dead store is replaced, and PD always has three stores that are not leaving',
    async (shop) => {
      await shop.open({ dataRetention: 'Delete' });
      await shop.synced();
      const [, { id, address }] = await shop.stores();
      const claim = (await shop.claims()).find(({ metadata }) =>
        metadata.name.endsWith(address.split('.')[0]),
      );
      shop.database.stores.stop(claim.spec.volumeName);
      await shop.until(async () => expect((await shop.stores())[1].state_name).toBe('Disconnected'));
      await shop.annotate({ [REPLACE]: String(id) });

      const counts = new Set();
      await shop.until(async () => {
        counts.add((await shop.stores()).filter(({ state_name }) => state_name !== 'Offline').length);
        expect((await shop.status()).replacement?.phase).toBe('Done');
      });
      await expectDatabase(shop, 'v8.5.2', { pd: 1, tikv: 3, tidb: 1 });
      expect([Math.min(...counts), (await shop.volumes()).length]).toEqual([3, 4]);
      expect((await shop.stores()).map((store) => store.id)).not.toContain(id);
    },
  );

  scenario(
    'machines',
    'a machine type changes one pod at a time, and is turned back from a full zone',
    async (shop) => {
      const evicted = await onGke(shop);
      const storage = { size: '10Gi', className: 'standard' };
      await shop.open({ pd: { storage }, tikv: { storage, machineType: 'small' } });
      const { data } = await shop.synced();
      await pinVolumes(shop);
      const [ready, counts] = [new Set(await uidsOf(shop, 'tikv')), new Set()];
      const selection = { signal, namespace: shop.home, labelSelector: 'app.kubernetes.io/component=tikv' };
      void react(kube, Pods, selection, (pod, deleted) => {
        ready[isReady(pod) && !deleted && !isDeleting(pod) ? 'add' : 'delete'](pod.metadata.uid);
        counts.add(ready.size);
      });
      const slots = async () => (await shop.pods('tikv')).map(slotOfPod).join('');

      await shop.edit({ tikv: { machineType: 'scarce' } });
      await shop.until(async () =>
        expect(JSON.stringify(await shop.pods('tikv'))).toContain('Unschedulable'),
      );
      await shop.edit({ tikv: { machineType: 'small' } });
      await shop.synced();
      expect(await slots()).toBe('aaa');

      await shop.edit({ tikv: { machineType: 'large' } });
      expect((await expectDatabase(shop, 'v8.5.2', { pd: 1, tikv: 3, tidb: 1 })).data).toEqual(data);
      expect([await slots(), Math.min(...counts), evicted]).toEqual(['bbb', 2, []]);
      expect(await kube.list(NodePools)).toHaveLength(2);
    },
  );
}
