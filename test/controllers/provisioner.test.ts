// One consolidation workflow serves a whole cluster, so these tests take turns.
import { follow } from '../../clients/kubernetes/follow.ts';
import { Events, isReady, Nodes, Pods } from '../../domain/kubernetes.ts';
import { KINDS } from '../../controllers/provisioner/domain/facts.ts';
import { SIMULATE } from '../../sandbox/kubelet.ts';
import { eventually } from '../support/eventually.ts';
import { admin, BOTH, Fleet, install, kube, OPT_OUT } from '../support/karpenter.ts';
import { reportMode } from './provisioner/report-mode.ts';

const INTERVAL_MS = 300;
const [reporting, acting] = await Promise.all([install('report', INTERVAL_MS), install('act')]);
const [reporter] = await Promise.all([reporting.pawl.start('run'), acting.pawl.start('run')]);

describe('report mode', () => reportMode(reporting, reporter, acting, INTERVAL_MS));

test.each(BOTH)(
  'act mode drains a %s’s node within its PDB, and hands the claim to Karpenter',
  async (_, generation) => {
    const { pawl, api, workflow } = acting;
    const fleet = new Fleet(pawl, generation);
    const pods = await fleet.pair(3, { annotations: { [SIMULATE.startMs]: '100' } });
    await fleet.protect('web', { maxUnavailable: 1 }, 1);

    // Counts the ready pods at every change, apart from Pawl and the PDB's own status.
    const ready = new Set(pods.map(({ metadata }) => metadata.uid));
    let fewest = ready.size;
    function change(pod, deleted = false) {
      ready[isReady(pod) && !deleted && !pod.metadata.deletionTimestamp ? 'add' : 'delete'](pod.metadata.uid);
      fewest = Math.min(fewest, ready.size);
    }
    const watching = new AbortController();
    const options = {
      labelSelector: `app=${fleet.of('web')}`,
      watchTimeoutMs: 60_000,
      signal: watching.signal,
    };
    void follow(kube, Pods, options, { relist: () => ({ add: change, commit() {} }), change });

    const [start, { metadata: claim }] = [api.seen(/./).length, await fleet.claim('a')];
    await fleet.open();
    await fleet.gone('a');
    await fleet.runsOn('web', 'b', 3);
    watching.abort();
    expect(fewest).toBe(2);

    const writes = api
      .seen(/./)
      .slice(start)
      .filter(({ method, url }) => method !== 'GET' && !url.endsWith('/events'));
    const [taint, handover] = [writes.shift(), writes.pop()];
    expect([taint.url, JSON.parse(taint.body)]).toEqual([
      `/api/v1/nodes/${fleet.of('a')}`,
      {
        metadata: { resourceVersion: expect.any(String) },
        spec: { taints: [{ key: 'pawl.dev/consolidating', effect: 'NoSchedule' }] },
      },
    ]);
    expect(
      new Set(writes.map(({ url, body }) => `${url} ${JSON.parse(body).deleteOptions.preconditions.uid}`)),
    ).toEqual(
      new Set(
        pods.map(
          ({ metadata }) => `/api/v1/namespaces/default/pods/${metadata.name}/eviction ${metadata.uid}`,
        ),
      ),
    );
    expect([handover.method, handover.url, JSON.parse(handover.body)]).toEqual([
      'DELETE',
      `/apis/${generation.claims.apiVersion}/${generation.claims.plural}/${claim.name}`,
      { preconditions: { uid: claim.uid } },
    ]);

    await workflow.reaches('Settled', /^Nothing to remove/);
    // However large the cluster is, a command lists only the pods of the nodes that it concerns.
    const activities = await workflow.activities();
    const steps = activities.slice(
      activities.lastIndexOf('validate'),
      activities.lastIndexOf('handOver') + 1,
    );
    expect([...new Set(steps)]).toEqual(['validate', 'taint', 'recheck', 'drain', 'handOver']);
    const lists = api
      .seen(/./)
      .slice(api.seen(/./).indexOf(taint))
      .filter(({ url }) => /^\/api\/v1\/pods\?.*limit/.test(url));
    expect(
      new Set(lists.map(({ url }) => new URL(url, api.server).searchParams.get('fieldSelector'))),
    ).toEqual(new Set(['', fleet.of('a'), fleet.of('b')].map((node) => `spec.nodeName=${node}`)));

    const events = await kube.list(Events, {
      fieldSelector: `involvedObject.name=${fleet.of('a')},source=pawl`,
    });
    expect(events.map(({ reason }) => reason).sort()).toEqual([
      'ConsolidationHandedOver',
      'ConsolidationStarted',
    ]);
    expect(await kube.get(KINDS.nodes.type, { name: fleet.of('b') })).toBeDefined();
    await fleet.close();
  },
);

test('the removal of an empty node costs a fixed amount', async () => {
  const { pawl, api, workflow } = acting;
  const fleet = new Fleet(pawl);
  await Promise.all([fleet.addNode('a', OPT_OUT), fleet.open()]);
  await workflow.reaches('Settled', /^Nothing to remove/);
  await workflow.reconciled();
  const [writes, steps] = [api.seen(/^(?!GET)/).length, (await workflow.activities()).length];
  await kube.patch(Nodes, { name: fleet.of('a') }, { metadata: { annotations: null } });
  await fleet.gone('a');
  await workflow.reaches('Settled', /^Nothing to remove/);
  // How many evaluations follow depends on how Karpenter's changes fall together.
  const taken = (await workflow.activities()).slice(steps).filter((name) => name !== 'evaluate');
  expect(taken).toEqual(['validate', 'taint', 'recheck', 'handOver']);
  expect(
    api
      .seen(/^(?!GET)/)
      .slice(writes)
      .map(({ method }) => method),
  ).toEqual(['PATCH', 'POST', 'DELETE', 'POST']);
  await fleet.close();
});

test('a suspension outlasts the workflow’s termination and cancellation, and no claim is deleted until resumed', async () => {
  const { pawl, api, workflow } = acting;
  const cli = (line) => pawl.cli(line, { KUBECONFIG: admin });
  const fleet = new Fleet(pawl);
  await Promise.all([fleet.addNode('a', OPT_OUT), fleet.open()]);
  await workflow.reaches('Settled', /^Nothing to remove/);
  expect(await cli('suspend consolidation')).toEqual({
    code: 0,
    stdout: 'Suspended Consolidation\n',
    stderr: '',
  });
  const writes = api.seen(/^(?!GET)/).length;
  await kube.patch(Nodes, { name: fleet.of('a') }, { metadata: { annotations: null } });

  for (const end of ['terminate', 'cancel']) {
    const { runId } = await workflow.handle.describe();
    await workflow.handle[end]();
    await eventually(async () => expect((await workflow.handle.describe()).runId).not.toBe(runId));
    await workflow.reaches('Suspended');
    expect((await workflow.reconciled()).state).toBe('Suspended');
  }
  expect((await fleet.claim('a')).metadata.deletionTimestamp).toBeUndefined();
  expect(api.seen(/^(?!GET)/)).toHaveLength(writes);

  expect((await cli('resume consolidation')).code).toBe(0);
  await fleet.gone('a');
  await fleet.close();
});
