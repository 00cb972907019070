// Needs: temporal-server, temporal-sql-tool
// One installation's life on Temporal's real server, with PostgreSQL and mutual TLS. Each test builds on the last.
import { SearchAttributes } from '../../clients/temporal/search-attributes.ts';
import { listRunning } from '../../clients/temporal/workflows.ts';
import { zoneAwareUpdate } from '../../controllers/zone-aware-update/controller.ts';
import { ZoneAwareUpdates } from '../../controllers/zone-aware-update/domain/resource.ts';
import { workflowId } from '../../domain/identity.ts';
import { SEARCH_ATTRIBUTES } from '../../domain/search-attributes.ts';
import { findProgram } from '../../sandbox/programs.ts';
import { installCrds } from '../../sandbox/sandbox.ts';
import { identity } from '../support/certificates.ts';
import { eventually } from '../support/eventually.ts';
import { exec, Installation } from '../support/pawl.ts';
import { apiProxy } from '../support/proxies.ts';
import { Rollout } from '../support/rollout.ts';
import { createNamespace, kube, sandbox } from '../support/stack.ts';
import { Workflow } from '../support/workflow.ts';
import { connect, postgres, server, variablesFor } from './temporal/server.ts';

let client = identity('pawl');
// The sandbox's dev server has no part in this.
await sandbox.daemon.stop();
await installCrds(kube, zoneAwareUpdate.crds);
await postgres.start();
await postgres.prepare();
await server.start([client]);

const api = await apiProxy();
const variables = await variablesFor('pawl', client);
const temporal = connect('default');
const installation = new Installation(['--sweep-interval=2s'], { ...variables, KUBECONFIG: api.kubeconfig });
Object.assign(installation, { name: 'c'.repeat(63), temporal });
let pawl;

const cli = (line: string, extra = {}) => installation.cli(line, { ...variables, ...extra });
const count = async (query = '') => (await temporal.call(({ workflow }) => workflow.count(query))).count;
const runOf = async ({ workflow }) => (await workflow.handle.describe()).runId;

async function succeeds(line: string) {
  const result = await cli(line);
  expect(result).toMatchObject({ code: 0 });
  return result.stdout;
}

async function temporalCli(line: string) {
  expect(await exec(await findProgram('temporal'), line.split(' '), variables)).toMatchObject({ code: 0 });
}

/** Runs the command that `/readyz` gives for a namespace that does not exist. */
async function createNamespaceAsAdvised() {
  await pawl.notReady(/namespace default does not exist/);
  await temporalCli(/run "temporal (.+?)"/.exec((await pawl.get('/readyz')).text)[1]);
  await pawl.ready();
}

function step(title: string, body) {
  test(title, () =>
    body().catch((error) => {
      const daemons = [postgres.runs.at(-1), server.runs.at(-1), pawl?.daemon];
      const lines = daemons.flatMap((daemon) => daemon?.output.split('\n').slice(-20) ?? []);
      console.error(lines.map((line) => line.slice(0, 400)).join('\n'));
      throw error;
    }),
  );
}

let first;

step(
  'a first start waits for its namespace, registers the search attributes, and finishes a rollout',
  async () => {
    first = await Rollout.create(installation, { replicas: 6, settle: false });
    pawl = installation.launch('run');
    const commands = ['doctor', 'get -A', `describe zau/web -n ${first.namespace}`];
    for (const { code, stdout, stderr } of await Promise.all(commands.map((line) => cli(line))))
      expect([code, stdout + stderr]).toEqual([
        1,
        expect.stringContaining('temporal operator namespace create'),
      ]);

    await createNamespaceAsAdvised();
    await first.workflow.reaches('Settled');
    await first.roll();
    await first.finished();
    await eventually(async () => expect(await count('PawlState = "Settled"')).toBe(1));
    // No run was replaced on the way.
    expect(await count()).toBe(1);
  },
);

step('watchers that start at once register each attribute once, or none if not all fit', async () => {
  const ensureIn = async (namespace: string, others: string[]) => {
    await temporalCli(`operator namespace create --namespace ${namespace}`);
    const flags = others.map((name) => ` --name ${name} --type Keyword`).join('');
    await eventually(() => temporalCli(`operator search-attribute create --namespace ${namespace}${flags}`));
    const [own, warnings] = [connect(namespace), []];
    const watchers = [1, 2, 3].map(
      () => new SearchAttributes(own, { warn: ({ error }) => warnings.push(error) }),
    );
    await Promise.all(watchers.map((watcher) => eventually(() => watcher.ensure())));
    const { config } = await own.connection.workflowService.describeNamespace({ namespace });
    return { names: Object.values(config.customSearchAttributeAliases).sort(), warnings };
  };
  const others = ['A', 'B', 'C', 'D', 'E', 'F'];
  expect(await Promise.all([ensureIn('roomy', others.slice(2)), ensureIn('crowded', others)])).toEqual([
    { names: [...others.slice(2), ...[...SEARCH_ATTRIBUTES, 'PawlReason'].sort()], warnings: [] },
    { names: others, warnings: Array(3).fill(expect.stringContaining('cannot have more than 10')) },
  ]);
});

step('the longest names fit PostgreSQL’s columns, and the on-call commands work', async () => {
  const key = { namespace: await createNamespace('s'.repeat(63)), name: 'n'.repeat(253) };
  await kube.create(ZoneAwareUpdates, { metadata: { ...key, labels: installation.labels } });
  const workflow = new Workflow(temporal, workflowId(installation.name, 'ZoneAwareUpdate', key));
  expect(workflow.id).toHaveLength(255);
  const query = `PawlCluster="${installation.name}" AND PawlNamespace="${key.namespace}" AND PawlName="${key.name}"`;
  await eventually(async () => expect(await count(`${query} AND PawlState="Stuck"`)).toBe(1));

  // PostgreSQL would refuse this reason in a Text attribute, and the list would go on saying Stuck.
  const reason = `it's:${'🙂'.repeat(200)}`;
  await succeeds(`suspend zau/${key.name} -n ${key.namespace} --reason=${reason}`);
  await eventually(async () =>
    expect(await count(`${query} AND PawlReason STARTS_WITH "Suspended by"`)).toBe(1),
  );
  await succeeds(`resume zau/${key.name} -n ${key.namespace}`);
  await eventually(async () => expect(await count(`${query} AND PawlState="Stuck"`)).toBe(1));

  const resource = `zau/${key.name} -n ${key.namespace}`;
  const lines = ['get -A --stuck -o json', `describe ${resource}`, `history ${resource}`, 'doctor'];
  const [listed, described, history] = await Promise.all(lines.map(succeeds));
  expect(JSON.parse(listed)).toMatchObject([{ ...key, workflowId: workflow.id }]);
  for (const text of [described, history]) expect(text).toContain('spec.statefulset is missing');
  expect(await succeeds('retry --all-stuck -A')).toContain('Sent retry');
  expect(await succeeds(`reconcile zau/web -n ${first.namespace} --wait`)).toContain('is Settled');
  await succeeds(`suspend ${resource}`);
  await workflow.reaches('Suspended');
  await succeeds(`resume ${resource}`);
  await workflow.reaches('Stuck');

  await workflow.handle.terminate();
  await workflow.reaches('Stuck');
  await kube.delete(ZoneAwareUpdates, key);
  await workflow.ended();
  expect(postgres.runs[0].output).not.toContain('too long');
  expect(server.runs[0].output).not.toMatch(/exceeds.* limit/i);
});

step('lists beyond the default rate limit wait their turn', async () => {
  const queue = `${installation.name}/pawl-zone-aware-update`;
  const lists = await Promise.allSettled(Array.from({ length: 45 }, () => listRunning(temporal, queue)));
  expect(lists.filter(({ status }) => status === 'rejected')).toEqual([]);
});

/**
 * Runs `down` while a step is deleting the second batch, and `up` once that pod is back, so both the step's result and
 * the next signal fall into the outage. Resolves to whether the workflow kept its run, and how many batches it counted.
 */
async function interruptRollout(down, up) {
  const rollout = await Rollout.create(installation, { replicas: 6 });
  const [run, steps] = [await runOf(rollout), []];
  await rollout.watch(
    ZoneAwareUpdates,
    ({ status }) => steps.at(-1) === status.updateStep || steps.push(status.updateStep),
  );
  const held = api.hold(RegExp(`^DELETE .*/${rollout.namespace}/pods/web-0`));
  await rollout.roll();
  const deletion = await held;
  await down(rollout);
  await deletion.pass();
  await rollout.runs(0, 'app:v2');
  await rollout.expectReplaced([3, 0]);
  await up();

  await rollout.finished();
  expect(rollout.deleted.map((ordinal) => ordinal % 3)).toEqual([0, 0, 1, 1, 2, 2]);
  await eventually(() => expect(steps).toEqual([...steps.slice(0, -1).keys(), 0]));
  expect(pawl.daemon.running).toBe(true);
  return { sameRun: run === (await runOf(rollout)), counted: steps.at(-2) };
}
const UNDISTURBED = { sameRun: true, counted: 4 };

step('a rollout goes on after Pawl is killed', async () => {
  const start = async () => (pawl = await installation.start('run'));
  const { sameRun, counted } = await interruptRollout(() => pawl.kill(), start);
  expect(sameRun).toBe(true);
  // A watcher that starts sends `retry`, which may cancel the step before its next attempt has counted the batch.
  expect([3, 4]).toContain(counted);
});

step('a rollout goes on after Temporal is killed', async () => {
  const down = async () => (await server.stop('SIGKILL'), pawl.notReady(/temporal: .*unreachable/));
  expect(await interruptRollout(down, () => server.start([client]))).toEqual(UNDISTURBED);
});

step('a rollout goes on after PostgreSQL crashes, and a suspension made meanwhile holds', async () => {
  async function down() {
    await postgres.crash();
    await pawl.notReady(/temporal: .*unreachable/);
    await succeeds(`suspend zau/web -n ${first.namespace}`);
  }
  expect(await interruptRollout(down, () => postgres.start())).toEqual(UNDISTURBED);
  await first.workflow.reaches('Suspended');
  // None of these restarts looked like a restore from a backup.
  expect(pawl.logs.filter(({ msg }) => /has lost|replacing/.test(msg))).toEqual([]);
  await eventually(() => succeeds('doctor'));
});

step('Pawl takes up a rotated certificate, and without a trusted one is refused', async () => {
  const [old, next] = [client, identity('pawl-next')];
  async function down() {
    await server.stop('SIGTERM');
    client = next;
    await variablesFor('pawl', next);
  }
  expect(await interruptRollout(down, () => server.start([next]))).toEqual(UNDISTURBED);
  const refused = [await variablesFor('old', old), await variablesFor('none')];
  for (const result of await Promise.all(refused.map((each) => cli('get -A', each))))
    expect(result).toMatchObject({ code: 1, stderr: expect.stringMatching(/certificate|unknown ca/i) });
});

step('a rollout goes on after Temporal loses its database, once the namespace is created again', async () => {
  async function up() {
    await postgres.prepare();
    await server.start([client]);
    await createNamespaceAsAdvised();
  }
  const { sameRun, counted } = await interruptRollout(() => server.stop('SIGKILL'), up);
  expect(sameRun).toBe(false);
  // The lost step counts its batch only if it gets there before its lease from Temporal ends.
  expect([3, 4]).toContain(counted);
  await first.workflow.reaches('Suspended');
  const resources = await kube.list(ZoneAwareUpdates, {});
  await eventually(async () =>
    expect(await count('ExecutionStatus = "Running" AND PawlKind = "ZoneAwareUpdate"')).toBe(
      resources.length,
    ),
  );
});

step('uninstall ends every workflow', async () => {
  expect(await pawl.daemon.stop('SIGTERM')).toBe(0);
  await succeeds('uninstall --yes');
  await eventually(async () => expect(await count('ExecutionStatus = "Running"')).toBe(0));
});
