// What needs a killed process. test/steps/provisioner.test.ts replaces a worker after each of a command's writes.
import { setTaint } from '../../controllers/provisioner/activities/taint.ts';
import { GENERATIONS, V1 } from '../../controllers/provisioner/domain/resource.ts';
import { api, asAdmin, pawl, show, workflow } from '../support/karpenter-stack.ts';
import { EVICTION, Fleet, HANDOVER, kube, serve, TAINT } from '../support/karpenter.ts';

await Promise.all(GENERATIONS.map(serve));
const [worker] = await Promise.all([pawl.start('worker'), pawl.start('watcher')]);
const fleet = new Fleet(V1, pawl.labels);

test('a worker that is killed before an eviction’s reply still removes just one node', async () => {
  await fleet.addNode('a');
  await fleet.deploy('web', 1);
  // Either node could go, so a command that was lost track of could take both.
  await fleet.addNode('b');
  await fleet.place('db', 'b');
  const held = api.hold(EVICTION);
  await fleet.open();
  (await (await held).send()).resume();
  await worker.kill();
  pawl.launch('worker');

  await fleet.gone('a');
  await fleet.runsOn('web', 'b');
  await workflow.reaches('Settled', /^Nothing to remove/);
  const written = [...api.seen(TAINT), ...api.seen(HANDOVER)].map(({ url }) => url.split('/').at(-1));
  expect(new Set(written)).toEqual(new Set([fleet.of('a')]));
});

test('once Pawl has stopped, `pawl consolidation` says so, and `pawl uninstall` removes a leftover taint', async () => {
  await pawl.stop();
  await setTaint(kube, fleet.of('b'), true);
  expect(await show()).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/no worker answers .* add --standalone/),
  });
  expect(await asAdmin('uninstall --yes')).toMatchObject({
    code: 0,
    stdout: expect.stringContaining(`from Node ${fleet.of('b')}`),
  });
  expect(await fleet.isTainted('b')).toBe(false);
  expect((await workflow.handle.describe()).status.name).toBe('TERMINATED');
});
