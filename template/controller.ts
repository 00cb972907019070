import { defineController, defineReconciler, defineResource, Deployments, Services, z } from 'pawl';

// The one source for the kind's type, its CRD and its validation.
export const Sites = defineResource({
  apiVersion: 'example.com/v1',
  kind: 'Site',
  spec: z.object({ image: z.string().min(1), replicas: z.int().min(1).default(1) }),
  status: z.object({ url: z.string().optional() }),
});

const sites = defineReconciler({
  resource: Sites,
  // Pawl watches these kinds, asks for the permissions, and repairs or deletes the objects of each Site.
  owns: [Deployments, Services],

  // A worker can die at any line and then starts again from the top, so this must be safe to repeat.
  async reconcile(step) {
    const { metadata, spec } = step.resource;
    const { name, namespace } = metadata;
    const labels = { site: name };
    const template = { metadata: { labels }, spec: { containers: [{ name: 'web', image: spec.image }] } };

    const [app] = await step.apply([
      {
        apiVersion: 'apps/v1',
        kind: 'Deployment',
        metadata: { name },
        spec: { replicas: spec.replicas, selector: { matchLabels: labels }, template },
      },
      {
        apiVersion: 'v1',
        kind: 'Service',
        metadata: { name },
        spec: { selector: labels, ports: [{ port: 80 }] },
      },
    ]);

    const available = app.status?.availableReplicas ?? 0;
    const reason = `${available} of ${spec.replicas} pods are available`;
    if (available < spec.replicas) return step.conclude({ state: 'Waiting', cause: 'Starting', reason });
    return step.conclude(
      { state: 'Settled', cause: 'Serving', reason },
      { url: `http://${name}.${namespace}` },
    );
  },
});

export default defineController({ name: 'NAME', reconcilers: [sites] });
