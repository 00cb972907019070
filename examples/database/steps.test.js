// One step at a time, with no Temporal.
import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { startSteps } from 'pawl/testing';
import { Databases, query } from './dist/controller.js';
import { countOf, databaseUrl, loginOf } from './postgres.js';

const steps = await startSteps(new URL('./dist/controller.js', import.meta.url), { databaseUrl });
const { kube } = steps;
after(() => steps.close());

async function create(name) {
  const { metadata } = await kube.create(Databases, { metadata: { namespace: 'default', name }, spec: {} });
  await steps.run(Databases, metadata);
  return { key: metadata, login: await loginOf(kube, metadata) };
}
const inPostgres = ({ writes }) => writes.filter((write) => !write.includes('/'));

test('changes made in PostgreSQL are undone, and the data stays', async () => {
  const { key, login } = await create('shop');
  await query(login, 'CREATE TABLE orders AS SELECT 1 AS id');
  assert.deepEqual(inPostgres(await steps.run(Databases, key)), []);

  await query(databaseUrl, `ALTER ROLE "${login.username}" NOLOGIN PASSWORD 'other'`);
  await query(databaseUrl, `ALTER DATABASE "${login.username}" OWNER TO postgres`);
  assert.deepEqual(inPostgres(await steps.run(Databases, key)), [
    'take the database back',
    'set the password',
  ]);
  assert.deepEqual(await query(login, 'SELECT id FROM orders'), [{ id: 1 }]);
});

test('one Database’s password does not open another', async () => {
  const [{ login }, other] = [await create('mine'), await create('yours')];
  login.pathname = other.login.pathname;
  await assert.rejects(query(login, 'SELECT'), /permission denied for database/);
});

test('a deletion that fails halfway is finished by the next attempt', async () => {
  const { key } = await create('brief');
  await kube.delete(Databases, key);
  const beforeWrite = (write) => assert.notEqual(write, 'drop the role');
  await assert.rejects(steps.run(Databases, key, { step: 'finalize', beforeWrite }));
  assert.deepEqual(await countOf('brief'), { roles: 1, databases: 0 });

  assert.equal((await steps.run(Databases, key, { step: 'finalize' })).result, 'gone');
  assert.deepEqual(await countOf('brief'), { roles: 0, databases: 0 });
});
