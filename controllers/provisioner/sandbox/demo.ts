import { colors, Deployments, isReady, Namespaces, Pods } from 'pawl';
import type { Stage } from 'pawl/testing';
import { KINDS } from '../domain/facts.ts';
import { ACT_ANNOTATION, QUIET_ANNOTATION, V1 } from '../domain/resource.ts';
import { createPool, launchNode } from './karpenter.ts';

const POOL = { name: 'spot' };
const namespace = 'shop';

export async function consolidationScene(stage: Stage): Promise<void> {
  const { kube } = stage.sandbox;
  async function runs(app: string, replicas: number, node: string): Promise<void> {
    await stage.until(`${app} to run on ${node}`, async () => {
      const pods = await kube.list(Pods, {
        namespace,
        labelSelector: `app=${app}`,
        fieldSelector: `spec.nodeName=${node}`,
      });
      return pods.filter(isReady).length === replicas;
    });
  }
  /** Each workload prefers a node of its own, so that the cluster starts out the same every time. */
  async function deploy(app: string, replicas: number, cpu: string, node: string): Promise<void> {
    await launchNode(kube, V1, POOL.name, node);
    const containers = [{ name: 'app', image: 'app:v1', resources: { requests: { cpu, memory: '3Gi' } } }];
    const preference = { matchFields: [{ key: 'metadata.name', operator: 'In', values: [node] }] };
    const nodeAffinity = { preferredDuringSchedulingIgnoredDuringExecution: [{ weight: 100, preference }] };
    const spec = { containers, nodeSelector: { [V1.poolLabel]: POOL.name }, affinity: { nodeAffinity } };
    const template = { metadata: { labels: { app } }, spec };
    const deployment = {
      metadata: { namespace, name: app },
      spec: { replicas, selector: { matchLabels: { app } }, template },
    };
    await kube.create(Deployments, deployment);
    await runs(app, replicas, node);
  }

  stage.say(colors.bold('Karpenter’s nodes: which could go, and what keeps the others'));
  await kube.create(Namespaces, { metadata: { name: namespace } });
  await deploy('db', 1, '2', 'spot-a');
  await deploy('web', 2, '500m', 'spot-b');
  await deploy('search', 1, '3750m', 'spot-c');
  const pdb = {
    metadata: { namespace, name: 'db' },
    spec: { minAvailable: 1, selector: { matchLabels: { app: 'db' } } },
  };
  await kube.create(KINDS.pdbs.type, pdb);
  const metadata = { ...POOL, annotations: { [QUIET_ANNOTATION]: '0s' } };
  await createPool(kube, V1, metadata, { disruption: { consolidateAfter: 'Never' } });
  await stage.until('a recommendation', async () =>
    (await stage.output('get consolidation -o json').catch(() => '')).includes('Would remove'),
  );
  await stage.command('consolidation');

  stage.say(`Annotating the pool with ${ACT_ANNOTATION}. A stand-in carries out Karpenter’s finalizer.`);
  await kube.patch(V1.pools, POOL, { metadata: { annotations: { [ACT_ANNOTATION]: 'true' } } });
  await runs('web', 2, 'spot-a');
  stage.say('  Both web pods were evicted, and the scheduler put them on spot-a.');
  await stage.until(
    'spot-b to go',
    async () => (await kube.get(V1.claims, { name: 'spot-b' })) === undefined,
  );
  stage.say('  spot-b and its NodeClaim are gone.');
}
