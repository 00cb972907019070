// Needs: zone-aware-controllers, zone-aware-crds
// Rollouts handed between the original controller and Pawl in mid-flight, by the steps on the controller's page.
import { findProgram } from '../../sandbox/programs.ts';
import { installCrds } from '../../sandbox/sandbox.ts';
import { chartProxy } from '../support/chart.ts';
import { eventually } from '../support/eventually.ts';
import { exec, Installation, pawl } from '../support/pawl.ts';
import { kube, workspace } from '../support/stack.ts';
import { realObjects } from './support/programs.ts';
import { Paced } from './zone/paced.ts';
import { upstream } from './zone/upstream.ts';

const BATCHES = [[9], [6, 3], [0], [10, 7, 4, 1], [11, 8, 5, 2]];
/** After how many batches Pawl takes over and hands back, and where the last batch's pods are at those moments. */
const HANDOVERS = [
  { to: 0, back: 1, stage: 'ready' },
  { to: 1, back: 3, stage: 'starting' },
  { to: 2, back: 4, stage: 'terminating' },
  { to: 3, back: undefined, stage: 'ready' },
] as const;
const Budgets = {
  apiVersion: 'zonecontrol.k8s.aws/v1',
  kind: 'ZoneDisruptionBudget',
  plural: 'zonedisruptionbudgets',
  namespaced: true,
};

await installCrds(kube, realObjects('zone-aware-crds'));
const api = await chartProxy('zone-aware-update');
const installation = new Installation([], { KUBECONFIG: api.kubeconfig });
await upstream.restart('zdb,zau');

const create = (replicas = 12, spec = {}) =>
  Paced.create(installation, replicas, { maxUnavailable: 4, ...spec });
const all = (items, work) => Promise.all(items.map(work));
let running;

async function switchToPawl(meanwhile = async () => undefined) {
  await upstream.restart('zdb');
  await meanwhile();
  running = await installation.start('run');
}

async function switchBack(meanwhile = async () => undefined) {
  expect(await running.daemon.stop('SIGTERM')).toBe(0);
  const uninstall = await installation.cli(`uninstall --selector=installation=${installation.name} --yes`);
  expect(uninstall).toMatchObject({ code: 0, stdout: expect.stringContaining('end the workflow') });
  await meanwhile();
  await upstream.restart('zdb,zau');
}

async function installPawlsCrd() {
  const { stdout } = await pawl(['crds', '--controllers=zone-aware-update']);
  const file = await workspace.write('crds.yaml', stdout);
  expect(await exec(await findProgram('kubectl'), ['apply', '-f', file])).toMatchObject({ code: 0 });
  await running.daemon.stop('SIGTERM');
  running = await installation.start('run');
}

/** A resource's gauges, with their labels in one order. */
function gaugesIn(metrics: string, { rollout }: Paced) {
  const lines = metrics
    .split('\n')
    .filter((line) => line.startsWith('zau_') && line.includes(rollout.namespace));
  return lines.map((line) => line.replace(/\{(.*)\}/, (_, labels) => `{${labels.split(',').sort()}}`)).sort();
}

function withLogs(body) {
  return () =>
    body().catch((error) => {
      console.error(upstream.log().slice(-5000), running?.daemon.output.slice(-3000));
      throw error;
    });
}

/** The statuses of a rollout that upstream drove alone. */
let expected;

test(
  'upstream alone replaces the pods in the batches that the docs describe',
  withLogs(async () => {
    const paced = await create();
    await paced.rollout.roll();
    await paced.finish(BATCHES.length);
    expect(paced.rollout.batches).toEqual(BATCHES);
    expected = paced.statuses;
    await paced.rollout.remove();
  }),
);

async function handOverAndBack(afterSwitch = async () => undefined) {
  const cases = await all(HANDOVERS, async (handover) => ({ ...handover, paced: await create() }));
  const begun = cases.filter(({ to }) => to > 0);
  const held = cases.filter(({ stage }) => stage !== 'ready');
  const [{ paced: budgeted }] = held;
  const budget = { selector: { matchLabels: { app: 'web' } }, maxUnavailable: 4 };
  await kube.create(Budgets, { metadata: budgeted.rollout.key, spec: budget });

  await all(begun, async ({ paced, to }) => (await paced.rollout.roll(), paced.until(to)));
  await all(held, ({ paced, stage }) => paced.leave(stage));
  const gauges = await eventually(async () => {
    const metrics = await upstream.metrics();
    for (const { paced, to } of held)
      expect(gaugesIn(metrics, paced)).toContainEqual(expect.stringMatching(`update_step.* ${to}$`));
    return metrics;
  });

  await switchToPawl(() =>
    all(cases, ({ paced, to, stage }) => (to > 0 ? paced.leave(stage) : paced.rollout.roll())),
  );
  await afterSwitch();
  await all(held, async ({ paced, to }) => {
    await paced.rollout.workflow.reaches('Waiting', /web-/);
    await paced.rollout.workflow.idle();
    await paced.rollout.expectReplaced(BATCHES.slice(0, to).flat());
    expect(gaugesIn((await running.get('/metrics')).text, paced)).toEqual(gaugesIn(gauges, paced));
  });
  await all(cases, ({ paced, back }) => (back ? paced.until(back) : paced.finish(BATCHES.length)));
  await all(held, ({ paced, stage }) => paced.leave(stage));
  // Upstream's budgets follow the pods that Pawl replaces.
  await eventually(async () =>
    expect((await kube.get(Budgets, budgeted.rollout.key)).status.currentHealthy).toEqual({
      'us-east-1a': 3,
      'us-east-1b': 4,
      'us-east-1c': 4,
    }),
  );

  const unfinished = cases.filter(({ back }) => back);
  await switchBack(() => all(unfinished, ({ paced, stage }) => paced.leave(stage)));
  await all(held, async ({ paced, back }) => {
    // Upstream publishes a resource's gauges at the end of a reconcile.
    await eventually(async () => expect(gaugesIn(await upstream.metrics(), paced)).not.toEqual([]));
    await paced.rollout.expectReplaced(BATCHES.slice(0, back).flat());
  });
  await all(unfinished, ({ paced }) => paced.finish(BATCHES.length));

  for (const { paced } of cases) {
    const { batches, twoZonesDown } = paced.rollout;
    expect({ batches, twoZonesDown }).toEqual({ batches: BATCHES, twoZonesDown: [] });
    expect(paced.statuses).toEqual(expected);
  }
  // No condition of Pawl's stays behind to go stale.
  for (const { paced } of unfinished) expect((await paced.rollout.status()).conditions).toBeUndefined();
  await all(cases, ({ paced }) => paced.rollout.remove());
}

test(
  'under upstream’s CRD, rollouts that go to Pawl and back have the same batches and statuses',
  withLogs(() => handOverAndBack()),
);

test(
  'so do rollouts during which Pawl’s CRD is installed',
  withLogs(() => handOverAndBack(installPawlsCrd)),
);

test(
  'Pawl does not count the steps of upstream’s dry run, and upstream ignores Pawl’s ways to pause',
  withLogs(async () => {
    const [dry, suspended, gated] = await all([{ dryRun: true }, {}, {}], (spec) => create(6, spec));
    await dry.rollout.roll();
    await eventually(async () => expect((await dry.rollout.status()).updateStep).toBeGreaterThan(2));
    await switchToPawl(async () => {
      await dry.rollout.edit({ dryRun: false });
      await gated.rollout.annotate({ 'pawl.dev/pause-query': 'vector(1)' });
    });
    await dry.rollout.workflow.reaches('Waiting', /web-3/);
    await dry.until(1);
    expect(dry.rollout.batches).toEqual([[3]]);

    expect((await installation.cli(`suspend zau/web -n ${suspended.rollout.namespace}`)).code).toBe(0);
    await all([suspended, gated], ({ rollout }) => rollout.roll());
    await suspended.rollout.workflow.reaches('Suspended');
    await gated.rollout.workflow.reaches('Waiting', /prometheus/);
    await all([suspended, gated], ({ rollout }) => rollout.expectReplaced([]));
    await switchBack();
    await all([suspended, gated], (paced) => paced.until(1));
    expect([suspended.rollout.batches, gated.rollout.batches]).toEqual([[[3]], [[3]]]);
  }),
);
