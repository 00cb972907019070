// The less usual ways to run: on Pawl's own cluster, with PD behind a gateway, and traced.
import { writeFileSync } from 'node:fs';
import http from 'node:http';
import { json } from 'node:stream/consumers';
import selfsigned from 'selfsigned';
import { startTracing } from '../../../clients/tracing.ts';
import { Services } from '../../../domain/kubernetes.ts';
import { listen } from '../../support/proxies.ts';
import { createNamespace, kube, workspace } from '../../support/stack.ts';
import { Shop, siteWith } from './site.ts';

const spans = [];
const collector = await listen(
  http.createServer(async (request, response) => {
    spans.push(
      ...(await json(request)).resourceSpans.flatMap(({ scopeSpans }) =>
        scopeSpans.flatMap((each) => each.spans),
      ),
    );
    response.end('{}');
  }),
);

const [caFile, tokenFile] = [workspace.path('gateway.crt'), workspace.path('gateway-token')];
const site = await siteWith({
  tidbAllowInCluster: 'true',
  tidbPdRoute: 'gateway',
  tidbPdGatewayCaFile: caFile,
  tidbPdGatewayTokenFile: tokenFile,
  tidbGates: 'UseProxyGatewayIngress=project:kong',
});

test('on Pawl’s own cluster, PD is reached through a gateway whose certificate is verified, in the creator’s trace', async () => {
  process.env.OTEL_EXPORTER_OTLP_ENDPOINT = `http://${collector.address}`;
  const flush = await startTracing();
  const offered = [];
  site.plane.logins.push((token) => (offered.push(token), token === 'gateway-token'));
  writeFileSync(tokenFile, 'gateway-token\n');
  writeFileSync(
    caFile,
    selfsigned.generate([{ name: 'commonName', value: 'another' }], { keySize: 2048 }).cert,
  );

  const [traceId, parentSpanId] = ['ab'.repeat(16), 'cd'.repeat(8)];
  const shop = await (
    await Shop.prepare(site)
  ).create(
    { kubernetes: { provider: 'kubernetes' } },
    { 'cloud.pawl.dev/traceparent': `00-${traceId}-${parentSpanId}-01` },
    { 'cloud.pawl.dev/tenant': '42', 'cloud.pawl.dev/project': 'kong' },
  );
  await shop.has(
    'Ready=False/PDUnreachable',
    /tidb-admin\/clustergateway-kong-proxy has no load balancer address/,
  );

  const [ip, port] = site.plane.address.split(':');
  const metadata = { namespace: await createNamespace('tidb-admin'), name: 'clustergateway-kong-proxy' };
  await kube.create(Services, {
    metadata,
    spec: { type: 'LoadBalancer', ports: [{ name: 'https', port: Number(port) }] },
  });
  await kube.patch(Services, metadata, { status: { loadBalancer: { ingress: [{ ip }] } } }, 'status');
  await shop.has('Ready=False/PDUnreachable', /certificate/);
  expect(offered).toEqual([]);
  writeFileSync(caFile, site.plane.authority);
  await shop.synced();

  await flush();
  const traced = spans.filter((span) => span.traceId === traceId);
  const passes = traced.filter(({ name }) => name === 'Cluster Reconcile');
  expect(passes[0]).toMatchObject({ parentSpanId });
  expect(Object.fromEntries(passes[0].attributes.map(({ key, value }) => [key, value.stringValue]))).toEqual({
    tenant_id: '42',
    project_id: 'kong',
    namespace: shop.namespace,
    cluster_id: shop.id,
  });
  const children = traced.filter((span) => passes.some(({ spanId }) => spanId === span.parentSpanId));
  expect(children.map(({ name }) => name)).toEqual(
    expect.arrayContaining(['access', 'ensure database', 'pd-health']),
  );
});
