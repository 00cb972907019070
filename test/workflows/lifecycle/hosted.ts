// Workflows with Pawl's real activities, on the real API server. Each has a proxy of its own in between.
import { pino } from 'pino';
import { createActivities } from '../../../activities/runtime.ts';
import { hooks } from '../../../clients/log.ts';
import { ZoneAwareUpdates } from '../../../controllers/zone-aware-update/domain/resource.ts';
import { ConfigMaps, Events } from '../../../domain/kubernetes.ts';
import { apiProxy } from '../../support/proxies.ts';
import { connectKube, createNamespace, kube, temporal, unique, workspace } from '../../support/stack.ts';
import lampController from '../../fixtures/lamp.js';
import scribeController from '../../fixtures/scribe.js';
import { SETTLED } from './stubs.ts';
import { CLUSTER, Lifecycle } from './worker.ts';

async function host({ resource: type, readOnly, steps }, key, { taskQueue, settings, ...more } = {}) {
  const api = await apiProxy();
  const logs = [];
  const tools = {
    kube: await connectKube(api.kubeconfig),
    scope: {},
    signal: workspace.signal,
    log: pino({ level: 'debug', hooks }, { write: (line) => logs.push(JSON.parse(line)) }),
    wake: async () => undefined,
  };
  const kind = { type, owns: [], readOnly };
  const workflow = new Lifecycle({ kind: type.kind, virtual: type.virtual && true, ...key }, taskQueue);
  workflow.handlers = createActivities({
    ...tools,
    temporal,
    clusterUid: CLUSTER,
    kinds: [{ ...kind, steps: await steps(settings, tools) }],
    suspendSignals: true,
    ...more,
  });
  return { workflow, api, logs };
}

/** A resource with a status, whose one step is `read`. Any kind with conditions would do. */
export async function hostedResource(read = (step) => step.conclude(SETTLED), options = {}) {
  const key = { namespace: await createNamespace(), name: 'web' };
  const spec = { statefulset: 'web', maxUnavailable: 1 };
  const create = () => kube.create(ZoneAwareUpdates, { metadata: key, spec });
  const { metadata } = await create();
  return {
    ...(await host({ resource: ZoneAwareUpdates, steps: () => ({ read }) }, key, options)),
    namespace: key.namespace,
    recreate: () => kube.delete(ZoneAwareUpdates, metadata).then(create),
    annotate: (annotations) => kube.patch(ZoneAwareUpdates, key, { metadata: { annotations } }),
    get: () => kube.get(ZoneAwareUpdates, key),
    events: () => kube.list(Events, { namespace: key.namespace }),
  };
}

/** A virtual resource of test/fixtures/lamp.js. */
export async function hostedLamp() {
  const metadata = { namespace: await createNamespace(), name: unique('lamp') };
  await kube.create(ConfigMaps, { metadata, data: { colour: 'red' } });
  const { name, namespace: lampNamespace } = metadata;
  return {
    ...(await host(lampController.reconcilers[0], { name }, { settings: { lampNamespace } })),
    name,
    light: async () => (await kube.get(ConfigMaps, metadata)).metadata.annotations?.light,
  };
}

/** A ConfigMap of test/fixtures/scribe.js, whose step `write` reads once and then makes four writes. */
export async function hostedScribe(data = {}, options = {}) {
  const metadata = { namespace: await createNamespace(), name: 'page' };
  const hosted = await host(scribeController.reconcilers[0], metadata, options);
  await kube.create(ConfigMaps, { metadata, data: { outside: `${hosted.api.server}/outside`, ...data } });
  return {
    ...hosted,
    holdRead: () => hosted.api.hold(/\/configmaps\/source/),
    writes: () => hosted.api.seen(/^(?!GET)/).map(({ method }) => method),
  };
}
