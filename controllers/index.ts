import { calicoNode } from './calico-node/controller.ts';
import { cluster } from './cluster/controller.ts';
import { klusterlet } from './klusterlet/controller.ts';
import { provisioner } from './provisioner/controller.ts';
import { zoneAwareUpdate } from './zone-aware-update/controller.ts';
import { zoneDisruptionBudget } from './zone-disruption-budget/controller.ts';

/** The built-in controllers. No other file outside their own folders names them. */
export const controllers = [
  zoneAwareUpdate,
  zoneDisruptionBudget,
  klusterlet,
  cluster,
  calicoNode,
  provisioner,
];
