import { SIMULATE } from '../../../sandbox/kubelet.ts';
import { chartProxy } from '../../support/chart.ts';
import { Installation } from '../../support/pawl.ts';
import { Rollout } from '../../support/rollout.ts';

export const [A, B, C] = ['us-east-1a', 'us-east-1b', 'us-east-1c'];
/** Long enough that a batch's deletes overlap, which is how the recorder tells batches apart. */
export const SLOW = { [SIMULATE.startMs]: '700' };

export const api = await chartProxy('zone-aware-update');
export const installation = new Installation(['--sweep-interval=1s'], { KUBECONFIG: api.kubeconfig });
export const pawl = await installation.start('run');
export const create = (options = {}) => Rollout.create(installation, options);
export const writesTo = ({ namespace }) => api.seen(new RegExp(`^(POST|PATCH|DELETE) .*/${namespace}/`));
