import { test } from 'node:test';
import { isDeleting, Secrets } from 'pawl';
import { crashTest } from 'pawl/testing';
import { Databases, query } from './dist/controller.js';
import { countOf, databaseUrl, loginOf } from './postgres.js';

function copy(id, kube) {
  const key = { namespace: 'default', name: id };
  const logIn = async () => query(await loginOf(kube, key), 'SELECT');
  const inUse = () =>
    kube.get(Databases, key).then((it) => it?.status?.name && !isDeleting(it) && it.metadata.uid);
  const dropped = async (uid) => uid && (await countOf(id)).databases === 0 && uid === (await inUse());
  const deleteSecret = async () => kube.delete(Secrets, (await kube.get(Secrets, key)).metadata);
  return {
    resource: { type: Databases, key },
    acts: [
      { name: 'create', spec: {} },
      { name: 'delete the Secret to get a new password', do: deleteSecret, done: logIn },
    ],
    never: { 'a database in use is dropped': async () => dropped(await inUse()) },
    state: async () => ({ ...(await countOf(id)), logsIn: await logIn().then(Boolean, () => false) }),
  };
}

test('a Database keeps its data and leaves nothing behind, whatever fails', () =>
  crashTest(new URL('./dist/controller.js', import.meta.url), {
    copy,
    settings: { databaseUrl },
    // PostgreSQL has no way to make this depend on the Database still existing.
    unconditional: { writes: /create the role/ },
  }));
