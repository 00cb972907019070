import { runCni } from './calico-node/cni.ts';
import { offerDataPlane } from './cluster/data-plane.ts';
import type { ApiServer } from './control-plane.ts';
import { runKarpenter } from './provisioner.ts';

/** Returns once the simulated parts are at work. They stop when `signal` aborts. */
type Start = (api: ApiServer, signal: AbortSignal) => void | Promise<void>;

/** What stands in for the rest of a controller's world, by the controller's name. */
export const SIMULATIONS: Partial<Record<string, Start>> = {
  cluster: offerDataPlane,
  'calico-node': ({ kube }, signal) => void runCni(kube, signal),
  provisioner: ({ kube }, signal) => void runKarpenter(kube, signal),
};
