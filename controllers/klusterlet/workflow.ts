import { converge, lifecycle } from 'pawl/workflow';
import type { KlusterletSteps, Task } from './activities/steps.ts';

const SUMMARIES: Record<Task, string> = {
  addFinalizer: 'add the finalizer',
  recordRelease: 'record the agents’ release',
  applyCrds: 'apply the agents’ CRDs',
  applyNamespaces: 'apply namespaces',
  syncPullSecret: 'sync the image pull secret',
  carryCredentials: 'copy credentials to the new namespace',
  applyRbac: 'apply RBAC',
  applyAgents: 'apply the agents’ Deployments',
  prune: 'delete what is no longer wanted',
  syncAddons: 'sync the add-ons’ pull secrets and TLS profiles',
  removeAgents: 'delete the agents',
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
