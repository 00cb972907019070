import type { Stage } from 'pawl/testing';
import { colors } from 'pawl';
import { Revisions } from '../domain/references.ts';
import { Clusters } from '../domain/resource.ts';
import { SCRIPT } from './simulation.ts';

const SHOP = { namespace: 'default', name: 'shop' };
const SIZE = { cpu: 4, memory: '8Gi' };

export async function clusterScene(stage: Stage): Promise<void> {
  const { kube } = stage.sandbox;
  stage.say(colors.bold('A TiDB Cluster, from creation to Running'));
  stage.say('TiDB Operator and PD are simulated, and this same API server is the data plane.');
  const revision = { metadata: { name: 'demo' }, spec: {} };
  const cluster = {
    metadata: {
      ...SHOP,
      annotations: { 'feature.cloud.pawl.dev/operator-v2': 'true', [SCRIPT.operatorMs]: '1000' },
    },
    spec: {
      version: 'v8.5.2',
      configRevisionRef: revision.metadata,
      kubernetes: { provider: 'kubernetes', kubeconfigSecretRef: { name: 'data-plane', key: 'kubeconfig' } },
      pd: { replicas: 3, ...SIZE, storage: { size: '10Gi' } },
      tikv: { replicas: 3, ...SIZE, storage: { size: '100Gi' } },
      tidb: { replicas: 2, ...SIZE },
      service: { type: 'Internal', allowedCIDRs: ['10.0.0.0/8'] },
    },
  };
  await kube.create(Revisions, revision);
  await kube.create(Clusters, cluster);

  const passed = new Set<string>();
  await stage.until('the Cluster to run', async () => {
    const { phase, tasks = [], endpoint = '' } = (await kube.get(Clusters, SHOP))?.status ?? {};
    for (const { name } of tasks.filter((task) => task.firstReadyAt && !passed.has(task.name))) {
      passed.add(name);
      stage.say(`  ${colors.green('ready')}  ${name}`);
    }
    if (phase === 'Running') stage.say(`  Phase Running: SQL clients connect to ${endpoint}`);
    return phase === 'Running';
  });
  await stage.command('dry-run');
}
