import { join } from 'node:path';
import { ConfigMaps, Nodes } from '../../domain/kubernetes.ts';
import { packageRoot } from '../../clients/package-root.ts';
import { eventually } from '../support/eventually.ts';
import { cliInProcess } from '../support/in-process-cli.ts';
import { Installation } from '../support/pawl.ts';
import { tcpProxy } from '../support/proxies.ts';
import { Rollout } from '../support/rollout.ts';
import { createNamespace, kube, sandbox, unique } from '../support/stack.ts';

test.concurrent(
  'it ends this cluster’s workflows, but only when confirmed and with no worker running',
  async () => {
    const installation = new Installation();
    const running = await installation.start('run');
    const rollout = await Rollout.create(installation, { replicas: 1 });
    const runStatus = async () => (await rollout.workflow.handle.describe()).status.name;

    // Temporal's lists lag behind its workflows.
    await eventually(async () =>
      expect(await cliInProcess(installation, 'uninstall')).toMatchObject({
        code: 0,
        stdout: `Would end the workflow ${rollout.workflow.id}\n`,
      }),
    );
    const early = await cliInProcess(installation, 'uninstall --yes');
    expect(early).toMatchObject({ code: 2, stderr: expect.stringContaining('stop Pawl first') });
    expect(await runStatus()).toBe('RUNNING');

    await running.daemon.stop('SIGTERM');
    expect((await installation.cli('uninstall --yes')).code).toBe(0);
    expect(await runStatus()).toBe('TERMINATED');
    expect(await rollout.update()).toBeDefined();
    await rollout.expectReplaced([]);
  },
);

test.concurrent(
  'it removes Pawl’s finalizers and taints and no others, even with Temporal down',
  async () => {
    const namespace = await createNamespace();
    const finalizers = ['lamp.example.com/one', 'example.com/theirs'];
    const held = await kube.create(ConfigMaps, { metadata: { namespace, name: 'held', finalizers } });
    const taints = ['example.com/theirs', 'lamp.example.com/dark'].map((key) => ({
      key,
      effect: 'NoSchedule',
    }));
    const node = await kube.create(Nodes, { metadata: { name: unique('node') }, spec: { taints } });
    const marks = async () => [
      (await kube.get(ConfigMaps, held.metadata)).metadata.finalizers,
      (await kube.get(Nodes, node.metadata)).spec.taints,
    ];
    const closed = await tcpProxy(sandbox.address);
    closed.down();
    const cli = (line, TEMPORAL_ADDRESS = closed.address) =>
      cliInProcess(new Installation(), line, {
        PAWL_LOAD: join(packageRoot, 'test/fixtures/lamp.js'),
        PAWL_CONTROLLERS: 'lamp',
        TEMPORAL_ADDRESS,
      });

    expect((await cli('uninstall')).stdout).toBe(
      `Would remove the finalizer lamp.example.com/one from ConfigMap ${namespace}/held\n` +
        `Would remove the taint lamp.example.com/dark from Node ${node.metadata.name}\n`,
    );
    // A Temporal that answers and has no workflow suggests a wrong --cluster-name.
    expect(await cli('uninstall --yes', sandbox.address)).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('--force'),
    });
    expect(await marks()).toEqual([finalizers, taints]);

    expect(await cli('uninstall --yes')).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('run this again once Temporal is back'),
    });
    expect(await marks()).toEqual([['example.com/theirs'], [taints[0]]]);
    await kube.delete(Nodes, node.metadata);
  },
);
