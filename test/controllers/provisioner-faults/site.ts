import { V1, V1ALPHA5 } from '../../../controllers/provisioner/domain/resource.ts';
import { eventually } from '../../support/eventually.ts';
import { Fleet, install, laggable, serve } from '../../support/karpenter.ts';

await Promise.all([V1, V1ALPHA5].map(serve));
export const { pawl, api, workflow, report, show } = await install('act');
export const lag = laggable(api);
export let [worker] = await Promise.all([pawl.start('worker'), pawl.start('watcher')]);
export const [TAINT, EVICTION, HANDOVER] = [
  /^PATCH \/api\/v1\/nodes\//,
  /^POST .*\/eviction$/,
  /^DELETE (?!.*\/suspensions\/)/,
];

export let fleet;
let start;
export const open = (generation = V1) => (fleet = new Fleet(pawl, generation));
export const seen = (match) =>
  api
    .seen(/./)
    .slice(start)
    .filter(({ method, url }) => match.test(`${method} ${url}`));
beforeEach(() => void (start = api.seen(/./).length));
afterEach(() => fleet.close());

export const ended = (why) =>
  eventually(async () => expect((await workflow.handle.query('status')).memory.last).toMatch(why));
export const untainted = (node = 'a') =>
  eventually(async () => expect(await fleet.isTainted(node)).toBe(false));
/** Keeps every drain waiting, as a PDB would. */
export const refuseEvictions = () => api.intercept(EVICTION, (request) => request.refuse(429, 'not now'));
export async function draining() {
  const before = seen(EVICTION).length;
  await eventually(() => expect(seen(EVICTION).length).toBeGreaterThan(before));
  expect(await fleet.isTainted('a')).toBe(true);
}
export async function restart(flags = []) {
  await worker.kill();
  worker = pawl.launch('worker', flags);
}
