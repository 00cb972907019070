// A Preview gets a namespace of its own name, which is deleted when the Preview expires or is deleted.
import { defineController, defineReconciler, defineResource, Namespaces, z } from 'pawl';

export const Previews = defineResource({
  apiVersion: 'example.com/v1',
  kind: 'Preview',
  scope: 'Cluster',
  spec: z.object({
    seconds: z.int().min(1).max(31_536_000).default(86_400).describe('How long it lasts.'),
    askFirst: z.boolean().default(false).describe('Wait for "pawl approve" before it expires.'),
  }),
  status: z.object({ endsAt: z.iso.datetime() }),
});

const previews = defineReconciler({
  resource: Previews,
  owns: [Namespaces],
  async reconcile(step) {
    const { metadata, spec } = step.resource;
    const end = Date.parse(metadata.creationTimestamp) + spec.seconds * 1000;
    const status = { endsAt: new Date(end).toISOString() };
    if (Date.now() >= end) {
      const gate = { action: 'delete its namespace', revision: status.endsAt };
      const held = spec.askFirst && (await step.awaitApproval(gate, status));
      if (held) return held;
      await step.apply([]); // deletes every object that the Preview owns
      return step.conclude({ state: 'Settled', cause: 'Expired', reason: 'Its time is up' }, status);
    }
    await step.apply([{ apiVersion: 'v1', kind: 'Namespace', metadata: { name: metadata.name } }]);
    const reason = `The namespace lasts until ${status.endsAt}`;
    // The wait is a timer in Temporal, so it holds no worker and outlives any restart.
    return step.conclude({ state: 'Settled', cause: 'Active', reason, recheckMs: end - Date.now() }, status);
  },
});

export default defineController({ name: 'preview', reconcilers: [previews] });
