import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { Namespaces } from 'pawl';
import { eventually, startSandbox } from 'pawl/testing';
import { Previews } from './dist/controller.js';

const sandbox = await startSandbox(new URL('./dist/controller.js', import.meta.url));
const { kube } = sandbox;
after(() => sandbox.close());

const exists = async (type, name) => (await kube.get(type, { name })) !== undefined;
const cause = async (name) => (await kube.get(Previews, { name })).status.conditions[0].reason;

test('a namespace outlives a crash, and goes when its Preview expires or is deleted', async () => {
  await kube.create(Previews, { metadata: { name: 'brief' }, spec: { seconds: 3600 } });
  const lasting = await kube.create(Previews, { metadata: { name: 'lasting' } });
  await eventually(async () => assert.equal(await cause('brief'), 'Active'));
  await eventually(async () => assert.equal(await cause('lasting'), 'Active'));

  // Its new end is a few seconds away, so only the timer can bring the pass that deletes it.
  const { creationTimestamp } = (await kube.get(Previews, { name: 'brief' })).metadata;
  const seconds = Math.ceil((Date.now() - Date.parse(creationTimestamp)) / 1000) + 10;
  await kube.patch(Previews, { name: 'brief' }, { spec: { seconds } });
  await sandbox.crash();
  await eventually(async () => assert.equal(await cause('brief'), 'Expired'));
  await eventually(async () => assert.equal(await exists(Namespaces, 'brief'), false));
  assert.equal(await exists(Namespaces, 'lasting'), true);

  await kube.delete(Previews, lasting.metadata);
  await eventually(async () => assert.equal(await exists(Namespaces, 'lasting'), false));
});

test('a namespace that is someone else’s is reported and never deleted', async () => {
  await kube.create(Namespaces, { metadata: { name: 'taken' } });
  const preview = await kube.create(Previews, { metadata: { name: 'taken' } });
  await eventually(async () =>
    assert.match(await sandbox.pawl('describe', 'preview/taken'), /Stuck[^]*exists already/),
  );

  await kube.delete(Previews, preview.metadata);
  await eventually(async () => assert.match(await sandbox.pawl('describe', 'preview/taken'), /Gone/));
  assert.equal((await kube.get(Namespaces, { name: 'taken' })).metadata.deletionTimestamp, undefined);
});
