// The workflow and the webhook as processes, with the chart's registration and service accounts.
import https from 'node:https';
import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import { ZoneDisruptionBudgets } from '../../controllers/zone-disruption-budget/domain/resource.ts';
import { SIMULATE } from '../../sandbox/kubelet.ts';
import { A, allowedBy, B, BUDGETS, C, createBudget, evict, installChart } from '../support/budget.ts';
import { eventually } from '../support/eventually.ts';
import { cliInProcess } from '../support/in-process-cli.ts';
import { Rollout } from '../support/rollout.ts';
import { createNamespace, kube, unique } from '../support/stack.ts';

const namespace = unique('t');
const chart = await installChart(await createNamespace(), { namespace: await createNamespace(namespace) });
const { installation } = chart;
const rollout = new Rollout(installation, namespace, 3);
const { key } = rollout;

const series = async (process, pattern) => (await process.get('/metrics')).text.match(pattern);

async function post(path, body) {
  const ca = Buffer.from((await chart.configuration()).webhooks[0].clientConfig.caBundle, 'base64');
  const options = {
    host: '127.0.0.1',
    port: chart.port,
    path,
    method: 'POST',
    ca,
    checkServerIdentity: () => undefined,
  };
  const [response] = await once(https.request(options).end(body), 'response');
  return { code: response.statusCode, ...JSON.parse(await text(response)) };
}

test('a life: counted with no webhook, enforced with no Temporal, shared with a rollout, and uninstalled', async () => {
  const starting = installation.start('run');
  await rollout.createSet({ simulate: { [SIMULATE.stopMs]: '1000' } });
  await createBudget(key, installation.labels, { maxUnavailable: 1 });
  const pawl = await starting;
  await eventually(async () => expect(await allowedBy(key)).toEqual([1, 1, 1]));

  await chart.register();
  const serving = chart.serve();
  await rollout.setReady(1, false);
  await eventually(async () =>
    expect(await series(pawl, /^zdb_(status_(zones|current)_unhealthy|dryrun).*/gm)).toEqual(
      [
        ...[A, B, C].map((zone) => `zdb_status_current_unhealthy{…,zone="${zone}"} ${Number(zone === B)}`),
        'zdb_status_zones_unhealthy{…} 1',
        'zdb_dryrun_enabled{…} 0',
      ].map((line) => line.replace('…', `namespace="${namespace}",zdb="web"`)),
    ),
  );
  const webhook = await serving;
  await eventually(async () => {
    await evict(namespace, 'web-0', { dryRun: ['All'] });
    expect(await series(webhook, /^zdb_eviction.*DryRun.*/gm)).not.toBeNull();
  });
  expect(await evict(namespace, 'web-0')).toBe(
    '429 admission webhook "eviction.zone-disruption-budget.pawl.dev" denied the request: ' +
      `ZoneDisruptionBudget web allows no disruption in ${A} while pods are down in ${B} (web-1)`,
  );
  expect(await evict(namespace, 'absent')).toMatch(/^404/);
  expect(await series(webhook, /^zdb_eviction.*denied.*/gm)).toEqual([
    'zdb_eviction_status_reason{status="denied",reason="DeniedByZdb"} 1',
  ]);

  // A webhook that cannot read refuses with a code that makes a drain wait, except where an outage must not block.
  const heal = chart.api.intercept(/^GET .*\/pods\/web-2$/, ({ refuse }) => refuse(503, 'etcd is slow'));
  expect(await evict(namespace, 'web-2')).toMatch(/^429 .*Pawl cannot check this request: etcd is slow/);
  const request = { uid: 'u', operation: 'CREATE', resource: { resource: 'pods' }, subResource: 'eviction' };
  const review = JSON.stringify({ request: { ...request, namespace, name: 'web-2' } });
  const path = '/zone-disruption-budget/eviction';
  expect((await post(`${path}/optional`, review)).response).toMatchObject({ uid: 'u', allowed: true });
  heal();
  expect(await post(path, '{"request": 1}')).toMatchObject({ code: 400 });
  expect(await post('/other', review)).toMatchObject({ code: 404 });

  // The rollout is woken when the budget opens.
  await rollout.setReady(1, true);
  await kube.patch(ZoneDisruptionBudgets, key, { spec: { maxUnavailable: 0 } });
  await rollout.createUpdate('web');
  await rollout.roll('app:v2', { [SIMULATE.brokenOn]: '' });
  await rollout.workflow.reaches('Waiting', /ZoneDisruptionBudget web to allow a disruption in us-east-1a/);
  await kube.patch(ZoneDisruptionBudgets, key, { spec: { maxUnavailable: 1 } });
  await eventually(() => rollout.expectReplaced([0]));
  expect(await evict(namespace, 'web-2')).toMatch(/^429/);

  expect(await webhook.daemon.stop('SIGTERM')).toBe(0);
  expect(await evict(namespace, 'web-2')).toMatch(/^500 .*failed calling webhook/);
  await pawl.kill();
  // With Temporal out of reach too, as after "kubectl delete namespace".
  const uninstall = (flags) =>
    cliInProcess(installation, `uninstall --yes --namespace=${namespace}${flags}`, {
      PAWL_CONTROLLERS: BUDGETS,
      TEMPORAL_ADDRESS: '127.0.0.1:9',
    });
  expect((await uninstall(' --cluster-name=another')).stderr).toMatch(/-webhook will stay/);
  expect((await uninstall('')).stdout).toMatch(/Done: delete ValidatingWebhookConfiguration/);
  expect((await kube.get(ZoneDisruptionBudgets, key)).metadata.labels).toEqual(installation.labels);
  await eventually(async () => expect(await evict(namespace, 'web-2')).toBe('201'));
});
