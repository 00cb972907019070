// Needs: zone-aware-controllers, zone-aware-crds
// Budgets under the original controller and its webhook, then under Pawl by the steps on the controller's page, and back.
import { ZoneDisruptionBudgets } from '../../controllers/zone-disruption-budget/domain/resource.ts';
import { Nodes, Pods, resourceType, StatefulSets } from '../../domain/kubernetes.ts';
import { SIMULATE } from '../../sandbox/kubelet.ts';
import { findProgram } from '../../sandbox/programs.ts';
import { installCrds } from '../../sandbox/sandbox.ts';
import { A, allowedBy, B, BUDGETS, createBudget, evict, installChart, statusOf } from '../support/budget.ts';
import { eventually } from '../support/eventually.ts';
import { exec, Installation, pawl, PawlProcess } from '../support/pawl.ts';
import { Rollout } from '../support/rollout.ts';
import { createNamespace, kube, workspace } from '../support/stack.ts';
import { realObjects } from './support/programs.ts';
import { upstream } from './zone/upstream.ts';

const Mutating = resourceType(
  'admissionregistration.k8s.io/v1',
  'MutatingWebhookConfiguration',
  'mutatingwebhookconfigurations',
  'Cluster',
);
const Quotas = resourceType('v1', 'ResourceQuota', 'resourcequotas');
const FIELDS = ['expectedPods', 'desiredHealthy', 'currentHealthy', 'currentUnhealthy', 'disruptionsAllowed'];
/** Each has `maxUnavailable`, the unready pods, and what each zone then allows. */
const STATES = [
  ['20%', [], [3, 3, 3]],
  ['20%', [4], [0, 2, 0]],
  [2, [4, 7], [0, 0, 0]],
  [9, [4, 0], [0, 0, 0]],
  [9, [], [4, 4, 4]],
  [0, [], [0, 0, 0]],
] as const;

await installCrds(kube, realObjects('zone-aware-crds'));
const home = await createNamespace();
const chart = await installChart(home);
const { installation } = chart;
const simulate = { [SIMULATE.stopMs]: '1000', [SIMULATE.startMs]: '500' };
const rollout = await Rollout.create(installation, { replicas: 12, simulate, spec: null });
const { key, namespace } = rollout;
await createBudget(key, installation.labels);
await upstream.restart('zdb');

const program = await findProgram('kubectl');
const kubectl = (...args) => exec(program, [`--cache-dir=${workspace.path('kubectl')}`, ...args]);
const edit = (spec) => kube.patch(ZoneDisruptionBudgets, key, { spec });
const allows = (allowed) => eventually(async () => expect(await allowedBy(key)).toEqual(allowed), 20_000);
let running, webhook;

async function cordon(zone, unschedulable) {
  for (const n of [1, 2]) await kube.patch(Nodes, { name: `${zone}-${n}` }, { spec: { unschedulable } });
}

/** Whether the webhooks let an eviction through. A precondition that fails afterwards keeps the pod. */
async function admits(n: number) {
  const before = await allowedBy(key);
  const answer = await evict(namespace, `web-${n}`, { preconditions: { resourceVersion: '1' } });
  expect(answer).toMatch(/^409|denied the request/);
  await kube.patch(ZoneDisruptionBudgets, key, { status: { disruptedPods: null } }, 'status');
  await allows(before);
  return answer.startsWith('409');
}

async function survey(metrics: () => Promise<string>) {
  const found = [];
  for (const [maxUnavailable, unready, allowed] of STATES) {
    const { generation } = (await edit({ maxUnavailable })).metadata;
    for (const n of unready) await rollout.setReady(n, false);
    const status = await eventually(async () => {
      const stored = await statusOf(key);
      expect(stored.observedGeneration).toBe(generation);
      expect(Object.values(stored.currentUnhealthy).reduce((a, b) => a + b)).toBe(unready.length);
      return FIELDS.map((field) => stored[field]);
    }, 20_000);
    await allows(allowed);
    const verdicts = [await admits(0), await admits(1), await admits(2), await admits(4)];
    const gauges = await eventually(async () => {
      const lines = (await metrics()).match(/^zdb_(status|dryrun).*/gm);
      const sorted = lines
        .map((line) => line.replace(/\{(.*)\}/, (_, labels) => `{${labels.split(',').sort()}}`))
        .sort();
      const values = (name) =>
        sorted.filter((line) => line.includes(name)).map((line) => Number(line.split(' ')[1]));
      expect([values('allowed'), values('current_unhealthy')]).toEqual([allowed, Object.values(status[3])]);
      return sorted;
    }, 20_000);
    found.push({ status, verdicts, gauges });
    for (const n of unready) await rollout.setReady(n, true);
  }
  await edit({ maxUnavailable: 2 });
  await allows([2, 2, 2]);
  return found;
}

/** Runs `check` while web-0 is gone, and a quota keeps its replacement from being created. */
async function withPodMissing(check) {
  const quota = await kube.create(Quotas, { metadata: key, spec: { hard: { pods: '0' } } });
  await eventually(async () => expect((await kube.get(Quotas, key)).status.hard).toBeDefined());
  await kube.delete(Pods, (await rollout.pod(0)).metadata);
  await eventually(async () => expect(await rollout.pod(0)).toBeUndefined());
  await check();
  await kube.delete(Quotas, quota.metadata);
  // Any edit ends the StatefulSet controller's backoff.
  await eventually(async () => {
    await kube.patch(StatefulSets, key, { metadata: { annotations: { nudge: String(Date.now()) } } });
    expect(await rollout.pod(0)).toBeDefined();
  });
  await allows([2, 2, 2]);
}

/** Drains a node in each of two zones at once, and returns what kubectl printed. */
async function drainTwoZones(meanwhile = async () => undefined) {
  const nodes = await Promise.all([0, 1].map(async (n) => (await rollout.pod(n)).spec.nodeName));
  rollout.twoZonesDown = [];
  const [drains] = await Promise.all([
    Promise.all(nodes.map((node) => kubectl('drain', node, '--timeout=60s'))),
    meanwhile(),
  ]);
  expect(drains).toMatchObject([{ code: 0 }, { code: 0 }]);
  await rollout.whole();
  expect((await rollout.pods()).filter(({ spec }) => nodes.includes(spec.nodeName))).toEqual([]);
  expect(rollout.twoZonesDown).toEqual([]);
  for (const zone of [A, B]) await cordon(zone, false);
  return drains.map(({ stderr }) => stderr).join('');
}

let failed;

/** Each step begins where the one before it ended, so none runs after a failure. */
function step(name, body) {
  test(name, async () => {
    if (failed) throw new Error(`not run, since "${failed}" failed`);
    await body().catch((error) => {
      failed = name;
      const said = (each) => each?.logs.filter(({ level }) => level !== 'debug').slice(-10);
      console.error(upstream.log().slice(-1500), said(running), said(webhook));
      throw error;
    });
  });
}

let expected;

step('upstream reopens other zones while a pod is missing, and its refusal ends a drain', async () => {
  await kube.create(Mutating, await upstream.webhookConfiguration());
  await edit({ maxUnavailable: 0 });
  await allows([0, 0, 0]);
  await eventually(async () => expect(await admits(0)).toBe(false), 20_000);
  const node = (await rollout.pod(0)).spec.nodeName;
  expect(await kubectl('drain', node, '--timeout=60s')).toMatchObject({
    code: 1,
    stderr: expect.not.stringContaining('will retry'),
  });
  await cordon(A, false);

  expected = await survey(upstream.metrics);
  await withPodMissing(async () => {
    await allows([1, 2, 2]);
    expect(await admits(1)).toBe(true);
  });
});

step('Pawl with its default controllers leaves upstream’s budget alone', async () => {
  const other = await Rollout.create(new Installation(), { replicas: 1, settle: false });
  await createBudget(other.key, {}, { maxUnavailable: 0 });
  running = await new PawlProcess([
    'run',
    `--cluster-name=${other.installation.name}`,
    `--namespace=${other.namespace}`,
  ]).ready();
  await other.roll();
  await other.finished();
  const { metadata } = await kube.get(ZoneDisruptionBudgets, other.key);
  expect([metadata.labels, metadata.managedFields.filter(({ manager }) => manager === 'pawl')]).toEqual([
    undefined,
    [],
  ]);
  await other.remove();
  await other.workflow.ended();
  await running.daemon.stop('SIGTERM');
  await kube.delete(ZoneDisruptionBudgets, metadata);
  await kubectl('delete', 'statefulset/web', '--cascade=foreground', '-n', other.namespace);
});

step('after a switch-over with no gap, the statuses, gauges and answers are upstream’s', async () => {
  await upstream.stop();
  expect(await evict(namespace, 'web-0')).toMatch(/^500/);
  await chart.register();
  [running, webhook] = await Promise.all([installation.start('run'), chart.serve()]);
  await kubectl('delete', 'mutatingwebhookconfiguration', '--all');
  await eventually(async () => expect(await admits(0)).toBe(true), 20_000);

  expect(await survey(async () => (await running.get('/metrics')).text)).toEqual(expected);
  await withPodMissing(async () => {
    await allows([1, 0, 0]);
    expect([await admits(1), await admits(3)]).toEqual([false, true]);
  });
});

step(
  'with only the webhook running, kubectl drains two zones at once: it waits on 429, and finishes',
  async () => {
    await running.daemon.stop('SIGTERM');
    const printed = await drainTwoZones();
    expect(printed).toMatch(
      /will retry after 5s.*allows no disruption in us-east-1[ab] while pods are down in/,
    );
  },
);

step('so it does in mid-rollout, under Pawl’s CRD, and the rollout finishes too', async () => {
  const crds = await workspace.write('crds.yaml', (await pawl(['crds', `--controllers=${BUDGETS}`])).stdout);
  expect(await kubectl('apply', '-f', crds)).toMatchObject({ code: 0 });
  running = await installation.start('run');
  await rollout.createUpdate('web', { maxUnavailable: 4 });
  await allows([2, 2, 2]);
  rollout.batches = [];
  await rollout.roll();
  await eventually(() => expect(rollout.deleted).not.toEqual([]));
  expect(await drainTwoZones(() => rollout.finished('app:v2', { repeats: true }))).toMatch(
    /will retry after 5s/,
  );
  await allows([2, 2, 2]);
  expect((await kubectl('get', 'zdb', '-n', namespace)).stdout).toMatch(
    /web +\{"us-east-1a":2,.*True +Healthy/,
  );
});

step(
  'while the webhook is down, pods in kube-system and in Pawl’s namespace can still be evicted',
  async () => {
    await webhook.kill();
    for (const each of ['kube-system', home]) {
      await kube.create(Pods, {
        metadata: { namespace: each, name: 'own' },
        spec: { containers: [{ name: 'c', image: 'c' }] },
      });
      expect(await evict(each, 'own')).toBe('201');
    }
    expect(await evict(namespace, 'web-0')).toMatch(/^500/);
  },
);

step('after a switch back, upstream honours a reservation that Pawl made', async () => {
  webhook = await chart.serve();
  await eventually(async () =>
    expect(await evict(namespace, 'web-1', { preconditions: { resourceVersion: '1' } })).toMatch(/^409/),
  );
  await kube.create(Mutating, await upstream.webhookConfiguration());
  await installation.stop();
  expect(await installation.cli('uninstall --yes')).toMatchObject({ code: 0 });
  expect(await chart.configuration()).toBeUndefined();

  await upstream.restart('zdb');
  await edit({ maxUnavailable: 3 });
  await allows([0, 2, 0]);
  await eventually(async () => expect(await evict(namespace, 'web-0')).toMatch(/^403/), 20_000);
  expect(await evict(namespace, 'web-4')).toBe('201');
});
