// The on-call commands when a part of the system is missing, which is when they are needed.
import net from 'node:net';
import proto from '@temporalio/proto';
import { signalWithStart } from '../../clients/temporal/workflows.ts';
import { SIMULATE } from '../../sandbox/kubelet.ts';
import { eventually } from '../support/eventually.ts';
import { Installation, withInstallation } from '../support/pawl.ts';
import { apiProxy, listen, tcpProxy } from '../support/proxies.ts';
import { Rollout } from '../support/rollout.ts';
import { sandbox, temporal } from '../support/stack.ts';
import { temporalProxy } from '../support/temporal-proxy.ts';
import { createUser } from '../support/users.ts';

const NAMED = ['get', 'describe', 'history', 'reconcile', 'retry', 'suspend', 'resume'];
const oneLine = (pattern) => expect.stringMatching(new RegExp(`^pawl: .*${pattern}.*\\n$`));
const nobody = new Installation();
const [closed, silent] = await Promise.all([
  tcpProxy(sandbox.address),
  listen(net.createServer((socket) => socket.on('error', () => undefined))),
]);
closed.down();

test.concurrent(
  'with the worker killed, the commands say so and show what Temporal knows',
  withInstallation(async (installation) => {
    const pawl = await installation.start('run');
    const rollout = await Rollout.create(installation, {
      replicas: 1,
      spec: { maxUnavailable: 0 },
      settle: false,
    });
    await rollout.workflow.reaches('Stuck');
    await rollout.workflow.idle();
    const cli = (line) => installation.cli(`${line} -n ${rollout.namespace}`);
    // Temporal's lists lag behind its workflows.
    await eventually(async () => expect((await cli('get')).stdout).toMatch(/web +Stuck/));
    expect(await cli('doctor')).toMatchObject({ code: 0, stdout: expect.not.stringContaining('✗') });
    await pawl.kill();

    const [get, describe, history, doctor] = await Promise.all(
      ['get', 'describe zau/web', 'history zau/web', 'doctor'].map(cli),
    );
    expect([get.code, describe.code, history.code, doctor.code]).toEqual([0, 0, 0, 1]);
    expect(get.stdout).toMatch(/web +Stuck/);
    expect(describe.stdout).toMatch(/Error: +spec\.maxUnavailable is 0[^]*No worker is answering/);
    expect(history.stdout).toMatch(/Failed +plan the next batch: spec\.maxUnavailable/);
    expect(doctor.stdout).toMatch(/✗ Workers for zone-aware-update.*\n +Fix: start one with "pawl worker/);
    for (const waited of await Promise.all(
      ['reconcile', 'retry'].map((command) => cli(`${command} zau/web --wait`)),
    )) {
      expect(waited).toMatchObject({ code: 1, stderr: oneLine('no worker is answering') });
    }

    // The later command wins over a signal that is still waiting for a worker.
    await rollout.workflow.handle.signal('suspend');
    expect((await cli('resume zau/web')).code).toBe(0);
    await installation.start('worker');
    expect((await rollout.workflow.idle()).state).toBe('Stuck');
  }),
);

test.concurrent(
  'pawl dev finishes an urgent rollback while Temporal is down, and nothing is repeated when it returns',
  withInstallation(async (installation) => {
    const [proxy, api] = await Promise.all([tcpProxy(sandbox.address), apiProxy()]);
    const main = await installation.start('run', [], {
      TEMPORAL_ADDRESS: proxy.address,
      KUBECONFIG: api.kubeconfig,
    });
    const rollout = await Rollout.create(installation);
    // The outage catches the main workflow in the middle of a step, which it will try again afterwards.
    const held = api.hold(/^PATCH .*zoneawareupdates/);
    await rollout.roll('app:v2', { [SIMULATE.brokenOn]: '' });
    const request = await held;
    proxy.down();
    request.response.destroy();
    await eventually(async () => expect((await rollout.pod(0)).spec.containers[0].image).toBe('app:v2'));

    await rollout.roll('app:v1', { [SIMULATE.brokenOn]: null });
    const rescue = await installation.start('dev', [
      `--kubeconfig=${sandbox.kubeconfig}`,
      `--namespace=${rollout.namespace}`,
    ]);
    await eventually(() => expect(rescue.logs).toContainEqual(expect.objectContaining({ state: 'Settled' })));
    expect(await rescue.daemon.stop('SIGINT')).toBe(0);
    const { status } = await rollout.update();

    proxy.up();
    await main.ready();
    await rollout.workflow.reconciled();
    await rollout.finished('app:v1', { repeats: true });
    expect(rollout.deleted).toEqual([0, 0]);
    expect(api.seen(/^DELETE /)).toHaveLength(1);
    expect(await rollout.status()).toMatchObject({ updateStep: 0, currentRevision: status.currentRevision });
  }),
);

test.concurrent.each(NAMED)('%s refuses an unknown kind, and reports an unknown name', async (command) => {
  expect(await nobody.cli(`${command} pod/web`)).toMatchObject({
    code: 2,
    stderr: oneLine('unknown kind "pod": use zoneawareupdates or zau'),
  });
  expect(await nobody.cli(`${command} zau/nope`)).toMatchObject({
    code: 1,
    stderr: oneLine('default/nope (has no workflow|does not exist)'),
  });
});

test.concurrent.each([
  ['never answers', silent, ['get', 'describe zau/web']],
  [
    'refuses connections',
    closed,
    ['get', 'describe zau/web', 'history zau/web', 'reconcile zau/web --wait', 'retry --all-stuck'],
  ],
])('commands end with one line when Temporal %s', async (_, { address }, lines) => {
  const run = async (line) => ({ line, ...(await nobody.cli(line, { TEMPORAL_ADDRESS: address })) });
  expect(await Promise.all(lines.map(run))).toMatchObject(
    lines.map((line) => ({ line, code: 1, stderr: oneLine(`Temporal at ${address}: unreachable`) })),
  );
});

test.concurrent('an empty list under the wrong cluster name is no all-clear', async () => {
  expect(await nobody.cli('get -A --stuck')).toMatchObject({
    stdout: '',
    stderr: expect.stringContaining('check --cluster-name'),
  });
});

test.concurrent('suspend and resume work while Temporal is down', async () => {
  const rollout = await Rollout.create(nobody, { replicas: 1, settle: false });
  for (const [command, annotation, { address }] of [
    ['suspend', 'true', silent],
    ['resume', undefined, closed],
  ]) {
    const result = await nobody.cli(`${command} zau/web -n ${rollout.namespace}`, {
      TEMPORAL_ADDRESS: address,
    });
    expect(result).toMatchObject({ code: 0, stderr: expect.stringContaining('Stored on the resource') });
    expect((await rollout.update()).metadata.annotations?.['pawl.dev/suspended']).toBe(annotation);
  }
});

test.concurrent(
  'get lists more than a page of workflows with no worker, no kubeconfig and no query',
  async () => {
    const { name: clusterName } = new Installation();
    const taskQueue = `${clusterName}/pawl-zone-aware-update`;
    for (let n = 0; n < 11; n++) {
      const target = {
        kind: 'ZoneAwareUpdate',
        namespace: 'many',
        name: `r${n}`,
        clusterUid: 'elsewhere',
        scope: {},
      };
      // A busy Temporal refuses a start now and then.
      await eventually(() => signalWithStart(temporal, { clusterName, taskQueue, target }, 'reconcile'));
    }
    const query = `TaskQueue = "${taskQueue}" AND ExecutionStatus = "Running"`;
    await eventually(async () => expect((await temporal.client.workflow.count(query)).count).toBe(11));

    // The proxy fills the first page with copies of the first workflow. Temporal itself serves the other ten.
    const { executions, nextPageToken } = await temporal.client.workflowService.listWorkflowExecutions({
      namespace: 'default',
      query,
      pageSize: 1,
    });
    const { ListWorkflowExecutionsResponse } = proto.temporal.api.workflowservice.v1;
    const copies = Array.from({ length: 1000 }, (_, n) => ({
      ...executions[0],
      execution: { workflowId: `copy-${n}`, runId: `${n}` },
    }));
    const pages = [ListWorkflowExecutionsResponse.encode({ executions: copies, nextPageToken }).finish()];
    const calls = [];
    const proxy = await temporalProxy(sandbox.address, (method) => {
      calls.push(method.split('/').pop());
      return method.endsWith('/ListWorkflowExecutions') ? pages.pop() : undefined;
    });
    const { stdout, stderr } = await nobody.cli(`get zau -A -o json --cluster-name ${clusterName}`, {
      TEMPORAL_ADDRESS: proxy.address,
      KUBECONFIG: '/nonexistent',
    });
    expect(JSON.parse(stdout)).toHaveLength(1010);
    expect(stderr).toMatch(/No worker is running/);
    expect(calls.filter((method) => method !== 'GetSystemInfo')).toEqual([
      'ListWorkflowExecutions',
      'ListWorkflowExecutions',
      'DescribeTaskQueue',
    ]);

    // These workflows also belong to another cluster than the kubeconfig's.
    const elsewhere = (line, env = {}) => nobody.cli(`${line} -n many --cluster-name ${clusterName}`, env);
    expect(await elsewhere('suspend zau/r1')).toMatchObject({
      code: 2,
      stderr: oneLine('belong to another cluster'),
    });
    expect((await elsewhere('doctor')).stdout).toMatch(/✗ Cluster name/);
    expect(await elsewhere('retry zau/r1 --wait', { KUBECONFIG: '', HOME: '/nonexistent' })).toMatchObject({
      code: 1,
      stderr: oneLine('no worker is running'),
    });
  },
);

describe('doctor gives the fix for', () => {
  async function failures(line, env = {}) {
    const { code, stdout } = await nobody.cli(`doctor -o json ${line}`.trim(), env);
    expect(code).toBe(1);
    return Object.fromEntries(
      JSON.parse(stdout).flatMap(({ ok, check, detail, fix }) => (ok ? [] : [[check, `${detail} | ${fix}`]])),
    );
  }

  test.concurrent('a missing permission, of a named user or of one’s own', async () => {
    const user = await createUser('delete pods');
    const api = await apiProxy({ ...sandbox.admin, as: user });
    for (const found of [
      await failures(`--as ${user}`),
      await failures('', { KUBECONFIG: api.kubeconfig }),
    ]) {
      expect(found['Permissions of the zone-aware-update worker']).toMatch(
        /cannot delete pods \| .*"resources":\["pods"\],"verbs":\["delete"\]/,
      );
      expect(found['Permissions of the zone-aware-update watcher']).toBeUndefined();
    }
  });

  test.concurrent('a missing permission, but not for an optional kind that is not installed', async () => {
    const api = await apiProxy();
    api.intercept(/kubevirt/, ({ refuse }) => refuse(404, 'not found'));
    const found = await failures('--controllers calico-node --as stranger', { KUBECONFIG: api.kubeconfig });
    for (const role of ['watcher', 'worker']) {
      expect(found[`Permissions of the calico-node ${role}`]).toMatch(/list pods/);
      expect(found[`Permissions of the calico-node ${role}`]).not.toMatch(/virtualmachine/);
    }
  });

  test.concurrent('a missing CRD and missing search attributes', async () => {
    const api = await apiProxy();
    api.intercept(/zonecontrol/, ({ refuse }) => refuse(404, 'not found'));
    const namespace = new Installation().name;
    await temporal.connection.workflowService.registerNamespace({
      namespace,
      workflowExecutionRetentionPeriod: { seconds: 86_400 },
    });
    await eventually(async () =>
      expect(await failures('', { KUBECONFIG: api.kubeconfig, TEMPORAL_NAMESPACE: namespace })).toMatchObject(
        {
          'CRD for zone-aware-update': expect.stringContaining('pawl crds'),
          'Search attributes': expect.stringContaining('temporal operator search-attribute create'),
        },
      ),
    );
  });

  test.concurrent('a Temporal and an API server that never answer', async () => {
    const api = await apiProxy();
    api.intercept(/./, () => undefined);
    expect(await failures('', { KUBECONFIG: api.kubeconfig, TEMPORAL_ADDRESS: silent.address })).toEqual({
      Temporal: expect.stringContaining('TEMPORAL_ADDRESS'),
      'API server': expect.stringMatching(/no answer.*KUBECONFIG/),
    });
  });
});
