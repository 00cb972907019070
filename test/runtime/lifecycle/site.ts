import { Installation } from '../../support/pawl.ts';
import { apiProxy } from '../../support/proxies.ts';
import { Rollout } from '../../support/rollout.ts';

export const SUSPENDED = 'pawl.dev/suspended';

export const api = await apiProxy();
export const installation = new Installation(['--sweep-interval=1s'], { KUBECONFIG: api.kubeconfig });
await installation.start('run');
export const create = (options = {}) => Rollout.create(installation, { replicas: 1, ...options });
export const readOfSet = ({ namespace }) => new RegExp(`^GET .*/${namespace}/statefulsets/`);
export const annotation = async (rollout) => (await rollout.update()).metadata.annotations?.[SUSPENDED];
