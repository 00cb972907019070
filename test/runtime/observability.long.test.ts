import { readFileSync } from 'node:fs';
import http from 'node:http';
import { LuaFactory } from 'wasmoon';
import { parse } from 'yaml';
import { ZoneAwareUpdates } from '../../controllers/zone-aware-update/domain/resource.ts';
import { SIMULATE } from '../../sandbox/kubelet.ts';
import { eventually } from '../support/eventually.ts';
import { withInstallation } from '../support/pawl.ts';
import { startPrometheus } from '../support/prometheus.ts';
import { listen } from '../support/proxies.ts';
import { Rollout } from '../support/rollout.ts';

const read = (path) => readFileSync(path, 'utf8');
const rules = parse(read('deploy/prometheus-rules.yaml')).groups.flatMap((group) => group.rules);
const dashboard = JSON.parse(read('deploy/grafana-dashboard.json'));

test.concurrent(
  'every panel has data and every metric is documented, and alerts fire as processes die',
  withInstallation(async (installation) => {
    const [worker, watcher] = await Promise.all([
      installation.start('worker'),
      installation.start('watcher', ['--sweep-interval=1s']),
    ]);
    const targets = await Promise.all([worker, watcher].map(async (each) => new URL(await each.url()).host));
    const prometheus = await startPrometheus(targets, [
      { name: 'now', rules: rules.map((rule) => ({ ...rule, for: '0s' })) },
    ]);
    const alerts = (expected) =>
      eventually(async () =>
        expect(
          (await prometheus.api('alerts')).alerts.map(({ annotations }) => annotations.summary).sort(),
        ).toEqual(expected),
      );

    const rollout = await Rollout.create(installation, {
      replicas: 1,
      spec: { maxUnavailable: 0 },
      settle: false,
    });
    const stuck = `zone-aware-update ${rollout.namespace}/web is stuck`;
    await alerts([stuck]);
    for (const { expr } of dashboard.panels.flatMap((panel) => panel.targets)) {
      const query = expr.replace('$controller', '.*').replace('$__rate_interval', '1m');
      await eventually(async () =>
        expect([query, (await prometheus.query(query)).length > 0]).toEqual([query, true]),
      );
    }
    const exported = (await prometheus.api('metadata').then(Object.keys)).filter((name) =>
      /^(pawl|zau)_/.test(name),
    );
    // No webhook and no TiDB Cluster runs here.
    const used = rules.flatMap(({ expr }) => expr.match(/pawl_(?!webhook|cluster_)\w+/g) ?? []);
    expect(exported).toEqual(expect.arrayContaining(used));
    expect(exported.filter((name) => !read('docs/metrics.md').includes(`\`${name}\``))).toEqual([]);

    await worker.kill();
    await alerts(['No worker runs zone-aware-update', stuck]);
    await watcher.kill();
    await eventually(async () =>
      expect(await prometheus.query('ALERTS{alertname="PawlDown"}')).toHaveLength(1),
    );
  }),
);

test('every alert links to a section of the runbook', () => {
  const headings = read('docs/runbook.md').match(/(?<=^## ).*/gm);
  const links = headings.map((heading) => `docs/runbook.md#${heading.toLowerCase().replaceAll(' ', '-')}`);
  expect(links).toEqual(expect.arrayContaining(rules.map(({ annotations }) => annotations.runbook_url)));
});

const luaFactory = new LuaFactory();
await luaFactory.getLuaModule();

async function argoHealth(object) {
  const lua = await luaFactory.createEngine({ enableProxy: false, openStandardLibs: true });
  lua.global.set('obj', object);
  const [script] = Object.values(parse(read('deploy/argocd-cm.yaml')).data);
  return (await lua.doString(script).finally(() => lua.global.close())).status;
}

test.concurrent(
  'Argo CD’s health check follows a rollout that outlasts its deadline, and is green only at either end',
  withInstallation(async (installation) => {
    const rollout = await Rollout.create(installation, { replicas: 1, settle: false });
    const health = async () => argoHealth(await rollout.update());
    const becomes = (expected) => eventually(async () => expect(await health()).toBe(expected));
    expect(await health()).toBe('Progressing');
    const patient = await installation.start('run');
    await becomes('Healthy');

    const healths = [];
    await rollout.watch(ZoneAwareUpdates, (update) => healths.push(argoHealth(update)));
    await rollout.roll('app:v2', { [SIMULATE.brokenOn]: '' });
    await rollout.workflow.reaches('Waiting', /web-0/);
    // The deadline is shortened only now, so that it cannot pass before the rollout has been seen to progress.
    await patient.daemon.stop('SIGTERM');
    await installation.start('run', ['--rollout-deadline=1s']);
    await eventually(async () =>
      expect((await Promise.all(healths)).join(' ')).toMatch(/^(Healthy )+(Progressing )+Degraded/),
    );
    await rollout.workflow.reaches('Stuck', /web-0 in us-east-1a to be ready \(for more than 1s\)/);
    const { status, metadata, spec } = await rollout.update();
    expect(status.conditions.map(({ type, status }) => `${type}=${status}`)).toEqual([
      'Ready=False',
      'Stalled=True',
    ]);
    const pruned = Object.fromEntries(
      Object.entries(status).filter(([field]) => !/conditions|observedGeneration/.test(field)),
    );
    expect(await argoHealth({ kind: 'ZoneAwareUpdate', metadata, spec, status: pruned })).toBe('Progressing');

    await rollout.annotate({ 'pawl.dev/suspended': 'True' });
    expect(await health()).toBe('Suspended');
    await rollout.annotate({ 'pawl.dev/suspended': null });
    // The kubelet must start the pod first, or it would undo the test's change to ready.
    await rollout.runs(0, 'app:v2');
    await rollout.setReady(0, true);
    await becomes('Healthy');
  }),
);

test.concurrent(
  'with a collector set, a pass is one trace with its steps inside',
  withInstallation(async (installation) => {
    const spans = [];
    const collector = await listen(
      http.createServer(async (request, response) => {
        const { resourceSpans } = JSON.parse(Buffer.concat(await request.toArray()).toString());
        spans.push(...resourceSpans.flatMap(({ scopeSpans }) => scopeSpans.flatMap((scope) => scope.spans)));
        response.end('{}');
      }),
    );
    const pawl = await installation.start('run', [], {
      OTEL_EXPORTER_OTLP_ENDPOINT: `http://${collector.address}`,
    });
    const rollout = await Rollout.create(installation, { replicas: 1 });
    await rollout.roll();
    await rollout.finished();
    await pawl.daemon.stop('SIGTERM');

    const { traceId, parentSpanId } = spans.find(({ name }) => name === 'deleteBatch');
    const trace = spans.filter((span) => span.traceId === traceId);
    expect(trace.map(({ name }) => name).join(', ')).toMatch(
      /^(planBatch, )?deleteBatch, ZoneAwareUpdate pass$/,
    );
    expect(trace.at(-1).spanId).toBe(parentSpanId);
  }),
);
