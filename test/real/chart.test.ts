// Needs: node-24-slim
// Pawl as its users run it: its own image, installed by Helm, in pods that really run.
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { controllers } from '../../controllers/index.ts';
import { Crds, Namespaces, Pods, Secrets } from '../../domain/kubernetes.ts';
import { SIMULATE } from '../../sandbox/kubelet.ts';
import { findProgram } from '../../sandbox/programs.ts';
import { installCrds, sandboxCrds } from '../../sandbox/sandbox.ts';
import { CHART, helm } from '../support/chart.ts';
import { eventually } from '../support/eventually.ts';
import { exec, Installation, pawl } from '../support/pawl.ts';
import { Rollout } from '../support/rollout.ts';
import { kube, sandbox, unique, workspace } from '../support/stack.ts';
import { mutualTls } from '../support/tls.ts';
import { buildImage } from './support/dockerfile.ts';
import { runContainers } from './support/kubelet.ts';

const LAST_RELEASE = '6f8d923';

const [released, current] = [await buildImage('release', LAST_RELEASE), await buildImage('current')];
const tls = await mutualTls(sandbox.address);
const pods = runContainers({ 'pawl:released': released, 'pawl:current': current }, [
  { 'temporal-frontend.temporal:7233': sandbox.address, 'secure.temporal:7233': tls.TEMPORAL_ADDRESS },
]);

/** A Helm release in a namespace of its own, which enforces the restricted Pod Security level. */
async function newRelease() {
  const [installation, namespace] = [new Installation(), unique('pawl')];
  const labels = { 'pod-security.kubernetes.io/enforce': 'restricted' };
  await kube.create(Namespaces, { metadata: { name: namespace, labels } });
  const own = () => pods.filter(({ pod }) => pod.metadata.namespace === namespace);
  const logs = () =>
    own().map((each) => `${each.pod.metadata.name}: ${each.error}\n${each.output.slice(-1500)}`);

  async function run(args: string[], values = {}) {
    const { code, stdout, stderr } = await helm(
      [...args, `--namespace=${namespace}`, '--wait', '--timeout=140s'],
      values,
    );
    if (code !== 0) throw new Error([stderr, ...logs()].join('\n'));
    return stdout;
  }

  /** Also asserts that no container was ever restarted, and that each stopped by itself on SIGTERM. */
  async function uninstall() {
    await run(['uninstall', 'pawl']);
    await eventually(async () => expect(await kube.list(Pods, { namespace })).toEqual([]));
    for (const { pod, runs } of own())
      expect([pod.metadata.name, ...(await Promise.all(runs.map(({ exited }) => exited)))]).toEqual([
        pod.metadata.name,
        0,
      ]);
  }
  const component = (name: string) =>
    own().findLast(({ pod }) => pod.metadata.name.startsWith(`pawl-${name}-`));
  return { installation, namespace, own, component, helm: run, uninstall };
}

const rollouts = { 'zone-aware-update': { enabled: true } };

test('the image’s files can be read by any user, which the test kubelet does not enforce', () => {
  const unreadable = ['!', '-type', 'l', '!', '-perm', '-o=r'];
  expect(execFileSync('find', [join(current.root, 'app'), ...unreadable], { encoding: 'utf8' })).toBe('');
});

test('a rollout that the last release began is finished after helm upgrade, and another after helm rollback', async () => {
  const release = await newRelease();
  await release.helm(['install', 'pawl', join(released.context, 'deploy/chart')], {
    image: { tag: 'released' },
    settings: { clusterName: release.installation.name },
    controllers: rollouts,
  });
  const rollout = await Rollout.create(release.installation, { replicas: 9 });

  /** Has `change` happen while the rollout waits for the first pod of its second zone. */
  async function inMidRollout(image: string, change: () => Promise<unknown>) {
    rollout.batches = [];
    await rollout.roll(image, { [SIMULATE.brokenOn]: 'us-east-1b' });
    for (const n of [1, 4, 7]) await rollout.runs(n, image);
    const old = release.own();
    await change();
    await eventually(() =>
      expect(old.flatMap(({ runs }) => runs).filter(({ running }) => running)).toEqual([]),
    );
    expect(rollout.batches).toEqual([[6], [3, 0], [7, 4, 1]]);
    for (const n of [1, 4, 7]) await rollout.setReady(n, true);
    await rollout.finished(image);
    expect(rollout.batches).toEqual([[6], [3, 0], [7, 4, 1], [8, 5, 2]]);
  }

  await inMidRollout('app:v2', () =>
    release.helm(['upgrade', 'pawl', CHART, '--reuse-values', '--set=image.tag=current']),
  );
  await inMidRollout('app:v3', () => release.helm(['rollback', 'pawl', '1']));
  await release.uninstall();
}, 600_000);

test('after the README’s "pawl crds", it installs with mutual TLS and roles for one namespace, and rolls a set', async () => {
  for (const { metadata } of await kube.list(Crds)) await kube.delete(Crds, metadata);
  await eventually(async () => expect(await kube.list(Crds)).toEqual([]));
  const crds = await workspace.write(
    'crds.yaml',
    (await pawl(['crds', '--controllers=zone-aware-update'])).stdout,
  );
  expect(await exec(await findProgram('kubectl'), ['apply', '-f', crds])).toMatchObject({ code: 0 });

  const release = await newRelease();
  const rollout = await Rollout.create(release.installation, { replicas: 6, spec: null });
  const secret = (name: string, files: Record<string, string>) =>
    kube.create(Secrets, {
      metadata: { namespace: release.namespace, name },
      stringData: Object.fromEntries(
        Object.entries(files).map(([key, path]) => [key, readFileSync(path, 'utf8')]),
      ),
    });
  await secret('ca', { 'ca.crt': tls.TEMPORAL_TLS_SERVER_CA_CERT_PATH });
  await secret('client', {
    'tls.crt': tls.TEMPORAL_TLS_CLIENT_CERT_PATH,
    'tls.key': tls.TEMPORAL_TLS_CLIENT_KEY_PATH,
  });
  const notes = await release.helm(['install', 'pawl', CHART], {
    image: { tag: 'current' },
    temporal: {
      address: 'secure.temporal:7233',
      tls: { caSecretName: 'ca', clientSecretName: 'client', serverName: tls.TEMPORAL_TLS_SERVER_NAME },
    },
    settings: { clusterName: release.installation.name, namespace: rollout.namespace },
    controllers: rollouts,
  });

  await rollout.createUpdate('web');
  await rollout.roll();
  await rollout.finished();

  const [worker, watcher] = [release.component('zone-aware-update'), release.component('watcher')];
  const suggested = /exec deploy\/pawl-watcher -- (.+)/.exec(notes)[1].split(' ');
  expect(await watcher.exec(suggested)).toEqual({ code: 0, output: expect.stringMatching(/web +Settled/) });
  const doctor = ['pawl', 'doctor', '--config=/etc/pawl/settings/pawl.yaml', '--role=worker'];
  expect(await worker.exec(doctor)).toMatchObject({ code: 0 });
  expect((await worker.exec([...doctor, '--namespace=default'])).output).toMatch(/cannot .*delete pods/);
  expect((await worker.exec(['sh', '-c', 'id -u; touch /tmp/file'])).output).toMatch(
    /^1000\n.*Read-only file system/,
  );
  const zones = release
    .own()
    .filter(({ pod }) => pod.spec.containers[0].name === 'worker')
    .map(({ pod }) => pod.spec.nodeName.slice(0, -2));
  expect(new Set(zones).size).toBe(2);
  await release.uninstall();
});

test('every controller’s worker gets ready in the image', async () => {
  await installCrds(kube, sandboxCrds(controllers));
  const release = await newRelease();
  await release.helm(['install', 'pawl', CHART], {
    image: { tag: 'current' },
    settings: { clusterName: release.installation.name },
    worker: { replicas: 1 },
    webhook: { replicas: 1 },
    controllers: Object.fromEntries(controllers.map(({ name }) => [name, { enabled: true }])),
  });
  expect(release.own()).toHaveLength(controllers.length + 2);
  await release.uninstall();
  const complaints = release
    .own()
    .flatMap(({ output }) => output.split('\n').filter((line) => line && !/"level":"info"/.test(line)));
  expect(complaints).toEqual([]);
});
