// Adds to the file's own API server what an end-to-end test needs: the scheduler, Kubernetes' controllers, stand-ins
// for the kubelet and Karpenter, and an installation of Pawl in act mode.
import { provisioner } from '../../controllers/provisioner/controller.ts';
import { runKarpenter } from '../../controllers/provisioner/sandbox/karpenter.ts';
import { startControllers, writeKubeconfig } from '../../sandbox/control-plane.ts';
import { runKubelet } from '../../sandbox/kubelet.ts';
import { grant } from '../../sandbox/rbac.ts';
import { declaredPermissions, policyRule } from '../../starters/permissions.ts';
import { chartProxy } from './chart.ts';
import { kube, plane } from './karpenter.ts';
import { Installation } from './pawl.ts';
import { workspace } from './stack.ts';
import { Workflow } from './workflow.ts';

await startControllers(workspace, plane);
void runKubelet(kube, workspace.signal);
void runKarpenter(kube, workspace.signal);

// Whoever runs `pawl consolidation` needs no more than report mode does.
await grant(kube, 'reader', declaredPermissions(provisioner).map(policyRule));
const reader = await writeKubeconfig(workspace.path('reader'), { ...plane.admin, as: 'reader' });

/** Pawl's requests go through this proxy, as the chart's service accounts. */
export const api = await chartProxy('provisioner', { consolidationMode: 'act' }, plane);
const flags = ['mode=act', 'interval=100ms', 'validation=100ms', 'taint-wait=100ms'];
export const pawl = new Installation(
  [...flags.map((flag) => `--consolidation-${flag}`), '--sweep-interval=1s'],
  { KUBECONFIG: api.kubeconfig },
);
pawl.controller = 'provisioner';
export const workflow = new Workflow(pawl.temporal, `${pawl.name}/consolidation`);

export const asAdmin = (line) => pawl.cli(line, { KUBECONFIG: plane.kubeconfig });
export const show = (flags = '') => pawl.cli(`consolidation${flags}`, { KUBECONFIG: reader });
export async function report(flags = '') {
  const { stdout, stderr } = await show(` -o json${flags}`);
  return stdout ? JSON.parse(stdout) : stderr;
}
