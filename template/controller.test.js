// Runs the controller on a real API server and a real Temporal, with only the permissions that it declares.
import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { Deployments, Services } from 'pawl';
import { eventually, startSandbox } from 'pawl/testing';
import { Sites } from './dist/controller.js';

const sandbox = await startSandbox(new URL('./dist/controller.js', import.meta.url));
const { kube } = sandbox;
after(() => sandbox.close());

test('a Site serves, is repaired after a crash, and takes its objects with it', async () => {
  const key = { namespace: 'default', name: 'shop' };
  const site = await kube.create(Sites, { metadata: key, spec: { image: 'nginx', replicas: 2 } });
  await eventually(async () => assert.equal((await kube.get(Sites, key)).status.url, 'http://shop.default'));

  await kube.patch(Deployments, key, { spec: { replicas: 5 } });
  await sandbox.crash();
  await eventually(async () => assert.equal((await kube.get(Deployments, key)).spec.replicas, 2));

  await kube.delete(Sites, site.metadata);
  await eventually(async () => assert.equal(await kube.get(Services, key), undefined));
});
