import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { eventually, startSandbox } from 'pawl/testing';
import { Databases, query } from './dist/controller.js';
import { databaseUrl, loginOf } from './postgres.js';

const sandbox = await startSandbox(new URL('./dist/controller.js', import.meta.url), { databaseUrl });
const { kube } = sandbox;
after(() => sandbox.close());

test('the password changes when its time is up, and the old one stops working', async () => {
  const key = { namespace: 'default', name: 'shop' };
  await kube.create(Databases, { metadata: key, spec: { passwordSeconds: 8 } });
  const works = async (login) => (await query(login, 'SELECT'), login);
  const first = await eventually(async () => works(await loginOf(kube, key)));

  await eventually(async () =>
    assert.notEqual((await works(await loginOf(kube, key))).password, first.password),
  );
  await assert.rejects(query(first, 'SELECT'), /password authentication failed/);
  assert.ok(!sandbox.logs().includes(first.password));
});
