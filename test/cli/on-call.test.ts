import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { parse, stringify } from 'yaml';
import { millis } from '../../clients/temporal/history.ts';
import { ZoneAwareUpdates } from '../../controllers/zone-aware-update/domain/resource.ts';
import { Pods } from '../../domain/kubernetes.ts';
import { SIMULATE } from '../../sandbox/kubelet.ts';
import { Suspensions } from '../../domain/suspension-kind.ts';
import { findProgram } from '../../sandbox/programs.ts';
import { eventually } from '../support/eventually.ts';
import { cliInProcess, pawlInProcess } from '../support/in-process-cli.ts';
import { exec, Installation, PAWL } from '../support/pawl.ts';
import { apiProxy } from '../support/proxies.ts';
import { Rollout } from '../support/rollout.ts';
import { connectKube, env, kube, sandbox, unique, workspace } from '../support/stack.ts';
import { createUser } from '../support/users.ts';

const api = await apiProxy();
const installation = new Installation([], { KUBECONFIG: api.kubeconfig });
const running = await installation.start('run');
const create = (options = {}) => Rollout.create(installation, { replicas: 1, ...options });
const on = ({ namespace }, line) => cliInProcess(installation, `${line} -n ${namespace}`);
/** Each command runs this way at least once. */
const asProcess = ({ namespace }, line, extraEnv = {}) =>
  installation.cli(`${line} -n ${namespace}`, extraEnv);
const json = async (rollout, line) => JSON.parse((await on(rollout, `${line} -o json`)).stdout);

const sentByCli = async (workflow) =>
  (await workflow.runs())
    .flat()
    .filter((event) => event.workflowExecutionSignaledEventAttributes?.identity.startsWith('pawl-cli'));

async function createInvalid() {
  const rollout = await create({ spec: { maxUnavailable: 0 }, settle: false });
  await rollout.workflow.reaches('Stuck');
  return rollout;
}

describe('get', () => {
  test.concurrent('lists states and reasons as a table, JSON or YAML, in one namespace or all', async () => {
    const [settled, stuck] = await Promise.all([create(), createInvalid()]);
    const record = {
      kind: 'ZoneAwareUpdate',
      namespace: stuck.namespace,
      name: 'web',
      state: 'Stuck',
      reason: expect.stringContaining('spec.maxUnavailable'),
    };
    await eventually(async () => expect(await json(stuck, 'get')).toMatchObject([record]));
    // Temporal's lists lag behind its workflows.
    await eventually(async () => expect(await json(settled, 'get')).toMatchObject([{ state: 'Settled' }]));
    expect(parse((await on(stuck, 'get ZoneAwareUpdates web -o yaml')).stdout)).toMatchObject([record]);
    expect((await asProcess(settled, 'get zau', { CI: 'true' })).stdout).toMatch(
      /^KIND +NAME +STATE +SINCE +REASON\nZoneAwareUpdate +web +Settled +\w+ +Every pod .*\n$/,
    );

    const { stdout } = await cliInProcess(installation, 'get -A --stuck -o wide');
    expect(stdout).toMatch(new RegExp(`^${stuck.namespace} .* Stuck .* ${stuck.workflow.id} `, 'm'));
    expect(stdout).not.toContain(settled.namespace);
    expect(await on(settled, 'get --stuck -o json')).toMatchObject({
      code: 0,
      stdout: '[]\n',
      stderr: expect.stringMatching(/Other namespaces have \d+: add -A/),
    });
  });

  test.concurrent('takes its namespace from the kubeconfig, and has colour on a terminal', async () => {
    const rollout = await create();
    await eventually(async () => expect(await json(rollout, 'get')).toMatchObject([{ state: 'Settled' }]));
    const config = parse(readFileSync(sandbox.kubeconfig, 'utf8'));
    config.contexts[0].context.namespace = rollout.namespace;
    const KUBECONFIG = workspace.path(unique('config'));
    writeFileSync(KUBECONFIG, stringify(config));
    const command = `${process.execPath} ${PAWL} get zoneawareupdates.zonecontrol.k8s.aws/web`;
    const terminal = { KUBECONFIG, PAWL_CLUSTER_NAME: installation.name, TERM: 'xterm', NO_COLOR: '' };
    expect((await exec('script', ['-qec', command, '/dev/null'], terminal)).stdout).toContain(
      '\u001b[32mSettled',
    );
  });

  test.concurrent('--watch prints each change until interrupted', async () => {
    const rollout = await create();
    const args = [
      PAWL,
      'get',
      '--watch',
      '-o',
      'json',
      '-n',
      rollout.namespace,
      '--cluster-name',
      installation.name,
    ];
    const child = spawn(process.execPath, args, {
      env: { ...process.env, ...env },
      signal: workspace.signal,
    });
    let output = '';
    child.stdout.on('data', (chunk) => (output += chunk));
    const shows = (state) =>
      eventually(() => expect(JSON.parse(output.trim().split('\n').at(-1)).state).toBe(state));
    await shows('Settled');
    await rollout.edit({ maxUnavailable: 0 });
    await shows('Stuck');
    await rollout.remove();
    await shows('Gone');
    child.kill('SIGINT');
    expect(await once(child, 'exit')).toEqual([0, null]);
  });
});

test.concurrent(
  'describe names the step, the object, the error, the attempt and the next retry, and retry --wait finishes the job',
  async () => {
    const rollout = await create();
    const allow = api.intercept(new RegExp(`^DELETE .*/${rollout.namespace}/`), ({ refuse }) =>
      refuse(403, 'pods "web-0" is forbidden'),
    );
    await rollout.roll();
    await rollout.workflow.reaches('Stuck');
    // A pass may be running just now. The backoff that follows is longer each time.
    const { stdout } = await eventually(async () => {
      const described = await on(rollout, 'describe zau/web');
      expect(described.stdout).toMatch(/^Attempt: +1; failed passes in a row: \d\nNext retry: +\d{4}-/m);
      return described;
    });
    expect(stdout).toMatch(/^State: +Stuck since \d{4}-.* ago\)$/m);
    expect(stdout).toMatch(
      /^Step: +delete 1 pod in us-east-1a \(web-0\)\nError: +pods "web-0" is forbidden$/m,
    );
    expect(stdout).toContain(
      `${sandbox.uiUrl}/namespaces/default/workflows/${encodeURIComponent(rollout.workflow.id)}/`,
    );
    expect(stdout.split('\n').length).toBeLessThan(24);

    expect(await asProcess(rollout, 'retry zau web --wait')).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(/Failed: delete 1 pod.*is forbidden[^]* is Stuck: /),
    });
    allow();
    expect(await on(rollout, 'retry zau web --wait')).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/Done: plan the next batch/),
    });
    await rollout.finished();
  },
);

test.concurrent('reconcile --wait outwaits a pass that began earlier, and has a timeout', async () => {
  const rollout = await create();
  await rollout.workflow.idle();
  const readOfSet = new RegExp(`^GET .*/${rollout.namespace}/statefulsets/`);
  const earlier = api.hold(readOfSet);
  await rollout.workflow.handle.signal('reconcile');
  const request = await earlier;
  expect(await json(rollout, 'describe zau/web')).toMatchObject({
    state: 'Settled',
    step: 'plan the next batch',
    running: true,
  });

  // The earlier pass will settle, and only the later one fail.
  const waiting = on(rollout, 'reconcile zau/web --wait');
  await eventually(async () => expect(await sentByCli(rollout.workflow)).toHaveLength(1));
  const allow = api.intercept(readOfSet, ({ refuse }) => refuse(403, 'not now'));
  await request.pass();
  expect(await waiting).toMatchObject({ code: 1, stdout: expect.stringMatching(/is Stuck: .*not now/) });

  allow();
  api.intercept(readOfSet, () => undefined);
  expect(await on(rollout, 'retry zau/web --wait --timeout 100ms')).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/^pawl: timed out: .*\n$/),
  });
});

test.concurrent(
  'get and describe show progress and why a pod is not ready, and --until-settled waits for the end',
  async () => {
    const rollout = await create({ replicas: 3 });
    await rollout.roll('app:v2', { [SIMULATE.brokenOn]: 'us-east-1b' });
    await rollout.runs(1, 'app:v2');
    const containerStatuses = [
      { name: 'app', ready: false, state: { waiting: { reason: 'ImagePullBackOff' } } },
    ];
    await kube.patch(Pods, { ...rollout.key, name: 'web-1' }, { status: { containerStatuses } }, 'status');
    await rollout.workflow.reaches('Waiting', /web-1 cannot pull its image$/);
    expect((await on(rollout, 'get zau/web')).stdout).toMatch(
      /PROGRESS +REASON\n.* 1 of 3 pods, zone 2 of 3 +Waiting/,
    );
    expect((await on(rollout, 'describe zau/web')).stdout).toMatch(
      /Progress: +1 of 3 pods[^]*web-1: container app: ImagePullBackOff.*kubectl describe pod[^]*then delete 1 pod in us-east-1c[^]*--until-settled/,
    );

    const following = on(rollout, 'reconcile zau/web --until-settled');
    await eventually(async () => expect(await sentByCli(rollout.workflow)).toHaveLength(1));
    await rollout.workflow.idle();
    await rollout.setReady(1, true);
    expect(await following).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/is Settled: Every pod.*\n$/),
    });
    expect((await json(rollout, 'get zau/web'))[0].progress).toBeUndefined();
  },
);

test.concurrent('retry --all-stuck retries the stuck ones alone, paced', async () => {
  const rollout = await create();
  const stuck = ['a', 'b', 'c'].map((name) => rollout.workflowOf(name));
  await Promise.all(['a', 'b', 'c'].map((name) => rollout.createUpdate(name, { statefulset: undefined })));
  await eventually(async () => expect(await json(rollout, 'get --stuck')).toHaveLength(3));
  const startedAt = Date.now();
  const { code, stdout } = await on(rollout, 'retry --all-stuck --rate 2 --wait');
  expect([code, stdout.match(/is Stuck/g).length]).toEqual([1, 3]);
  expect(stdout).toContain('Retrying 3 stuck resources over about 1.0s');

  const signals = await Promise.all([...stuck, rollout.workflow].map(sentByCli));
  expect(signals.map(({ length }) => length)).toEqual([1, 1, 1, 0]);
  // A busy machine can only make the last one later.
  expect(millis(signals[2][0].eventTime)).toBeGreaterThan(startedAt + 900);
});

test.concurrent('history tells passes, steps and triggers, across continue-as-new', async () => {
  const rollout = await create();
  const { workflow } = rollout;
  await rollout.roll();
  await rollout.finished();
  // A cancellation is the quick way to end a run.
  await workflow.handle.cancel();
  await workflow.reaches('Suspended');
  await workflow.handle.signal('resume');
  await workflow.reaches('Settled');
  expect((await workflow.runs()).length).toBeGreaterThan(1);

  // A late signal from the watcher may add a pass.
  const passes = await eventually(async () => {
    await on(rollout, 'reconcile zau/web --wait');
    expect((await on(rollout, 'history zau/web --limit 1')).stdout).toMatch(
      /^STARTED.*\n.*Settled +Pass triggered by reconcile from pawl-cli.*\n.*\n.*\n$/,
    );
    const all = await json(rollout, 'history zau/web --limit 1000');
    expect(all.flatMap(({ steps }) => steps.map(({ name }) => name))).toEqual(await workflow.activities());
    return all;
  });
  expect(passes[0].triggers.slice(0, 2)).toMatchObject([
    { cause: 'start' },
    { from: expect.stringMatching(/^pawl-watcher/) },
  ]);
  expect(passes.every(({ triggers, durationMs }) => triggers.length > 0 && durationMs >= 0)).toBe(true);
  expect((await asProcess(rollout, 'history zau/web --limit 1000')).stdout).toMatch(
    /Waiting +Pass triggered by a change to .*\n(.* Done +plan the next batch\n)?.* Done +delete 1 pod in us-east-1a \(web-0\)\n +→ Deleted 1 pod/,
  );
});

test.concurrent(
  'changes lists a rollout’s deletion once, with its cause, after its workflow has gone',
  async () => {
    const rollout = await create();
    const { namespace, workflow } = rollout;
    // Two watches signal the creation. Both passes must end, or the second could make the deletion.
    await eventually(async () => {
      const { text } = await running.get('/metrics');
      expect(text).toContain(`zau_dryrun_enabled{namespace="${namespace}"`);
      expect(text).toContain('pawl_signal_queue_depth 0');
    });
    await workflow.idle();
    await rollout.roll();
    await rollout.finished();
    await workflow.handle.terminate();
    const deletion = {
      kind: 'ZoneAwareUpdate',
      namespace,
      name: 'web',
      verb: 'delete',
      object: `Pod ${namespace}/web-0`,
    };
    const why = expect.stringContaining(`a change to StatefulSet ${namespace}/web`);
    for (const line of ['changes', 'changes zau/web'])
      await eventually(async () =>
        expect(await json(rollout, line)).toEqual([{ ...deletion, why, at: expect.any(String) }]),
      );

    expect(await asProcess(rollout, 'changes --since 20d')).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(
        /^TIME +RESOURCE +CHANGE +WHY\n.*Z +ZoneAwareUpdate .*\/web +delete Pod .*\/web-0 +a change/,
      ),
      stderr: expect.stringContaining('Temporal keeps ended runs for 1d'),
    });
    await eventually(async () =>
      expect((await on(rollout, 'changes --since 100ms')).stderr).toMatch(/^No change in/),
    );
  },
);

test.concurrent('suspend holds a rollout until resume, and --wait says so meanwhile', async () => {
  const rollout = await create();
  expect(await on(rollout, 'suspend zau/web')).toEqual({
    code: 0,
    stdout: `Suspended ZoneAwareUpdate ${rollout.namespace}/web\n`,
    stderr: '',
  });
  await rollout.roll();
  expect(await asProcess(rollout, 'reconcile zau/web --wait')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('pawl resume zau/web'),
  });
  await rollout.expectReplaced([]);
  expect((await asProcess(rollout, 'resume zau/web')).code).toBe(0);
  await rollout.finished();
});

test.concurrent(
  'freeze holds rollouts, also a later one, with no Temporal, and says who and why',
  async () => {
    const rollout = await create();
    const { namespace, workflow } = rollout;
    const offline = (...args) =>
      pawlInProcess([...args, '-n', namespace], { TEMPORAL_ADDRESS: '127.0.0.1:9' });
    expect(await offline('freeze')).toMatchObject({ code: 2, stderr: expect.stringContaining('--reason') });
    expect(await offline('freeze', '--reason', 'the big sale')).toMatchObject({
      code: 0,
      stdout: `Froze namespace ${namespace}, by admin: the big sale\n`,
    });
    await rollout.roll();
    const metadata = { namespace, name: 'later', labels: installation.labels };
    await kube.create(ZoneAwareUpdates, { metadata, spec: { statefulset: 'later', maxUnavailable: 1 } });
    const frozen = { state: 'Suspended', reason: 'Frozen by admin: the big sale' };
    await eventually(async () => expect(await json(rollout, 'get')).toMatchObject([frozen, frozen]));
    expect(await on(rollout, 'resume zau/web')).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('pawl unfreeze'),
    });
    await workflow.reconciled();
    expect(rollout.deleted).toEqual([]);

    expect(await offline('unfreeze', 'zau')).toMatchObject({
      code: 1,
      stderr: expect.stringContaining(`Still stopped: namespace ${namespace}`),
    });
    expect(await offline('unfreeze')).toMatchObject({ code: 0 });
    await rollout.finished();
  },
);

test.concurrent('a freeze of a label ends by itself when its time is up', async () => {
  const rollout = await create();
  await kube.patch(
    ZoneAwareUpdates,
    { namespace: rollout.namespace, name: 'web' },
    { metadata: { labels: { tier: 'gold' } } },
  );
  await on(rollout, 'freeze zau -l tier=gold --reason sale --for 1h');
  await rollout.roll();
  await rollout.workflow.reaches('Suspended', /^Frozen by admin until .*Z: sale$/);
  const { metadata } = (await kube.list(Suspensions)).find(
    ({ spec }) => spec.namespace === rollout.namespace,
  );
  await kube.patch(Suspensions, metadata, { spec: { until: new Date(Date.now() + 2000) } });
  await rollout.finished();
});

test.concurrent('approve opens the gate that describe names, and records who did', async () => {
  const rollout = await create({ replicas: 2 });
  const annotations = { 'pawl.dev/approve-after': 'first-zone' };
  await kube.patch(ZoneAwareUpdates, rollout.key, { metadata: { annotations } });
  expect(await on(rollout, 'approve zau/web')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('awaits no approval'),
  });
  await rollout.roll();
  await rollout.workflow.reaches('Waiting', /^Awaits approval/);
  expect(await on(rollout, 'approve zau/web --gate old')).toMatchObject({ code: 1 });
  await rollout.expectReplaced([0]);

  const [, command] = /To go on: pawl (.*)/.exec((await on(rollout, 'describe zau/web')).stdout);
  expect((await cliInProcess(installation, command)).stdout).toMatch(
    /^Approved .*web to go on after the first zone/,
  );
  await rollout.finished();
  expect((await kube.get(ZoneAwareUpdates, rollout.key)).metadata.annotations['pawl.dev/approved-by']).toBe(
    'admin',
  );
  // The command's own signal may be the one that starts the pass, so it names the cause too.
  expect(
    (await json(rollout, 'history zau/web --limit 1000')).flatMap(({ triggers }) => triggers),
  ).toContainEqual(
    expect.objectContaining({ from: expect.stringMatching(/^pawl-cli/), why: 'an approval by admin' }),
  );
});

test.concurrent('a user who may not read kube-system proves the cluster by the resource itself', async () => {
  const rollout = await createInvalid();
  const asUser = await apiProxy({ ...sandbox.admin, as: await createUser('get namespaces') });
  // The API server's authorizer learns of a new role from a watch.
  const userKube = await connectKube(asUser.kubeconfig);
  await eventually(() => userKube.get(ZoneAwareUpdates, rollout.key));
  const retry = (what) => on(rollout, `retry ${what} --kubeconfig ${asUser.kubeconfig}`);
  await eventually(async () => expect(await json(rollout, 'get --stuck')).toHaveLength(1));
  expect(await retry('--all-stuck')).toMatchObject({ code: 0, stderr: '' });

  // Another cluster may have a resource of the same name, but not of the same uid.
  asUser.intercept(/^GET .*\/zoneawareupdates\/web/, ({ response }) =>
    response.end(JSON.stringify({ metadata: { uid: 'twin' } })),
  );
  for (const refused of await Promise.all(['zau/web', '--all-stuck'].map(retry)))
    expect(refused).toMatchObject({ code: 1, stdout: '', stderr: expect.stringContaining('kube-system') });
});

test.concurrent('a deleted resource is described as Gone, and cannot be retried', async () => {
  const rollout = await create();
  await rollout.remove();
  await rollout.workflow.ended();
  expect(JSON.parse((await asProcess(rollout, 'describe zau/web -o json')).stdout).state).toBe('Gone');
  expect(await on(rollout, 'retry zau/web')).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/is gone/),
  });
});

test.concurrent('Temporal’s own CLI sends each signal with no input, and resets a hanging step', async () => {
  const rollout = await create();
  const { workflow } = rollout;
  const program = await findProgram('temporal');
  const temporal = async (line) =>
    expect(await exec(program, [...line.split(' '), '-w', workflow.id])).toMatchObject({ code: 0 });
  for (const [signal, state] of Object.entries({
    suspend: 'Suspended',
    resume: 'Settled',
    reconcile: 'Settled',
    retry: 'Settled',
  })) {
    const before = await workflow.idle();
    await temporal(`workflow signal --name ${signal}`);
    const after = await workflow.idle();
    expect([after.state, after.lastPass.startedAt > before.lastPass.startedAt]).toEqual([state, true]);
  }

  const held = api.hold(new RegExp(`^GET .*/${rollout.namespace}/statefulsets/`));
  await workflow.handle.signal('reconcile');
  const { response } = await held;
  await temporal(
    `activity reset --activity-id ${(await workflow.handle.describe()).raw.pendingActivities[0].activityId}`,
  );
  await eventually(() => expect(response.destroyed).toBe(true));
  expect(await workflow.idle()).toMatchObject({ state: 'Settled', failures: 0 });
});

test.concurrent('bash completes commands, kinds, flags, their values and live names', async () => {
  const rollout = await create();
  const script = (await installation.cli('completion bash')).stdout;
  async function complete(line) {
    const words = line.split(' ');
    const setup = `pawl() { "${process.execPath}" "${PAWL}" "$@"; }; COMP_WORDS=("$@"); COMP_CWORD=${words.length - 1}`;
    const { stdout } = await exec(
      'bash',
      ['-c', `${script}${setup}; _pawl; echo "\${COMPREPLY[@]}"`, '-', ...words],
      { PAWL_CLUSTER_NAME: installation.name },
    );
    return stdout.trim();
  }
  expect(await complete('pawl re')).toBe('reconcile retry resume');
  expect(await complete('pawl get za')).toBe('zau');
  expect(await complete('pawl retry --all-s')).toBe('--all-stuck');
  expect(await complete('pawl get -o ')).toBe('json yaml wide');
  await eventually(async () =>
    expect(await complete(`pawl describe -n ${rollout.namespace} zau/`)).toBe('zau/web'),
  );
});
