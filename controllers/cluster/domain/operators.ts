import { isOn } from './features.ts';
import { operatorV1 } from './operator-v1.ts';
import { operatorV2 } from './operator-v2.ts';
import type { Operator } from './operator.ts';
import type { Cluster } from './resource.ts';

export function operatorOf(cluster: Cluster): Operator {
  return isOn(cluster, 'operator-v2') ? operatorV2 : operatorV1;
}
