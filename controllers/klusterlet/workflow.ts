import { converge, lifecycle } from 'pawl/workflow';
import type { KlusterletSteps, Task } from './activities/steps.ts';

const SUMMARIES: Record<Task, string> = {
  addFinalizer: 'add the finalizer',
  recordRelease: 'record the agents’ release',
  applyCrds: 'apply the agents’ CRDs',
  applyNamespaces: 'apply namespaces',
  addHostedFinalizer: 'add the finalizer for the managed cluster',
  applyManagedCrds: 'apply the agents’ CRDs in the managed cluster',
  applyManagedNamespaces: 'apply namespaces in the managed cluster',
  syncManagedPullSecret: 'sync the image pull secret to the managed cluster',
  applyManagedRbac: 'apply RBAC in the managed cluster',
  issueKubeconfigs: 'issue the agents’ kubeconfigs for the managed cluster',
  syncPullSecret: 'sync the image pull secret',
  carryCredentials: 'copy credentials to the new namespace',
  applyRbac: 'apply RBAC',
  syncPolicies: 'sync network policies',
  applyAgents: 'apply the agents’ Deployments',
  prune: 'delete what is no longer wanted',
  pruneManaged: 'delete what is no longer wanted in the managed cluster',
  syncAddons: 'sync the add-ons’ pull secrets and TLS profiles',
  removeAgents: 'delete the agents',
  leaveManagedCluster: 'leave the managed cluster',
  releaseWorks: 'release AppliedManifestWorks',
  removeAccess: 'delete credentials and RBAC',
  removeNamespaces: 'delete namespaces that nobody else uses',
  removeFinalizer: 'remove the finalizer',
};

export const Klusterlet = lifecycle<KlusterletSteps>((pass) => {
  let addonFailure: string | undefined;
  let previousObjects: string | undefined;
  return converge(
    () => pass.look('check the installation and the hub').inspect(addonFailure),
    async ({ tasks, objects }) => {
      // If another operator keeps changing these objects, the pass fails, and this summary names them.
      const again = objects === previousObjects ? ` again (${objects})` : '';
      previousObjects = objects;
      for (const task of tasks) {
        const steps = pass.act(SUMMARIES[task] + again);
        if (task === 'syncAddons') addonFailure = await steps.syncAddons();
        else await steps[task]();
      }
    },
  );
});
