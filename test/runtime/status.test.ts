import { writeStatus } from '../../activities/publish.ts';
import { PROGRESSING } from '../../domain/report.ts';
import { ZoneAwareUpdates as type } from '../../controllers/zone-aware-update/domain/resource.ts';
import { createNamespace, kube } from '../support/stack.ts';

test('a status loses a field set to undefined and a key that its map has lost, and is then left alone', async () => {
  const metadata = { namespace: await createNamespace(), name: 'web' };
  const write = (resource, fields) => writeStatus({ kube, type, resource }, PROGRESSING, fields);
  const created = await kube.create(type, { metadata, spec: { statefulset: 'web', maxUnavailable: 1 } });
  const full = await write(created, {
    currentRevision: 'a',
    updateRevision: 'b',
    oldReplicas: { x: 1, y: 2 },
  });

  const fields = { updateRevision: undefined, oldReplicas: { x: 1 } };
  const cleared = await write(full, fields);
  expect([cleared.status.currentRevision, cleared.status.updateRevision]).toEqual(['a', undefined]);
  expect(cleared.status.oldReplicas).toEqual({ x: 1 });
  expect(await write(cleared, fields)).toBeUndefined();
});
