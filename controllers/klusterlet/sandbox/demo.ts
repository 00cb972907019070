import { readFile } from 'node:fs/promises';
import { ClusterRoles, colors, Secrets } from 'pawl';
import { inlineKubeconfig, type Stage } from 'pawl/testing';
import { HUB_SECRET, Klusterlets } from '../domain/resource.ts';

const EDGE = { name: 'edge' };
const ROLE = { name: 'open-cluster-management:edge-work:agent' };

export async function klusterletScene(stage: Stage): Promise<void> {
  const { kube, admin } = stage.sandbox;
  async function reaches(type: string, status: string): Promise<void> {
    await stage.until(`${type}=${status}`, async () => {
      const conditions = (await kube.get(Klusterlets, EDGE))?.status?.conditions ?? [];
      const found = conditions.find((each) => each.type === type && each.status === status);
      if (found) stage.say(`  ${type}=${status}: ${found.message ?? ''}`);
      return found !== undefined;
    });
  }

  stage.say(colors.bold('A Klusterlet that installs and repairs its agents'));
  const klusterlet = { metadata: EDGE, spec: { clusterName: 'edge-1' } };
  await kube.create(Klusterlets, klusterlet);
  await reaches('Applied', 'True');
  await reaches('HubConnectionDegraded', 'True');

  stage.say('Writing the hub Secret, as a real agent would. This same API server stands in for the hub.');
  const kubeconfig = inlineKubeconfig(admin.server, await readFile(admin.caFile ?? ''), {
    token: admin.token,
  });
  const secret = {
    metadata: { namespace: 'open-cluster-management-agent', name: HUB_SECRET },
    stringData: { kubeconfig },
  };
  await kube.create(Secrets, secret);
  await reaches('HubConnectionDegraded', 'False');
  await reaches('Available', 'True');

  stage.say(`Deleting ClusterRole ${ROLE.name}.`);
  const role = await kube.get(ClusterRoles, ROLE);
  if (role) await kube.delete(ClusterRoles, role.metadata);
  await stage.until(
    'the role to be repaired',
    async () => (await kube.get(ClusterRoles, ROLE)) !== undefined,
  );
  stage.say('  It is back.');
  await stage.command('history klusterlet/edge --limit 3');
}
