import { ConfigMaps } from 'pawl';
import { eventually, startSandbox } from 'pawl/testing';
import { Keeps } from '../fixtures/keeper.js';

test('a sandbox serves the webhook of a controller of one’s own, also after a crash', async () => {
  const sandbox = await startSandbox(new URL('../fixtures/keeper.js', import.meta.url));
  try {
    const { kube } = sandbox;
    const key = { namespace: 'default', name: 'index' };
    const [{ metadata }, keep] = await Promise.all(
      [ConfigMaps, Keeps].map((type) => kube.create(type, { metadata: key })),
    );
    const refusal = { code: 403, message: expect.stringContaining('A Keep holds it') };
    await eventually(() => expect(kube.delete(ConfigMaps, metadata)).rejects.toMatchObject(refusal));

    await sandbox.crash();
    await kube.delete(Keeps, keep.metadata);
    await eventually(() => kube.delete(ConfigMaps, metadata));
    expect(await kube.get(ConfigMaps, key)).toBeUndefined();
  } finally {
    await sandbox.close();
  }
});
