// What installing Klusterlets costs, alone, many at once and after a kill, and how long a repair takes.
import { follow } from '../dist/clients/kubernetes/follow.js';
import { Temporal } from '../dist/clients/temporal/connection.js';
import { listRunning } from '../dist/clients/temporal/workflows.js';
import { RBAC_TYPES } from '../dist/controllers/klusterlet/domain/rbac.js';
import { CREATED_BY, Klusterlets } from '../dist/controllers/klusterlet/domain/resource.js';
import { ClusterRoles, Deployments, Namespaces } from '../dist/domain/kubernetes.js';
import { inParallel, median, range, timed, until } from './support/rig.js';

const COUNT = 20;
const ROUNDS = 9;
const PATIENCE_MS = 10_000;
/** The original has no default for these. */
const IMAGES = { registrationImagePullSpec: 'registration:v1', workImagePullSpec: 'work:v1' };

const namespaceOf = (name) => `open-cluster-management-${name}`;

/** Returns a function that creates Klusterlets, and resolves once all of them are Applied. */
async function installer({ kube, workspace }) {
  await kube.create(Namespaces, { metadata: { name: 'open-cluster-management' } });
  const applied = new Set();
  function change({ metadata, status }) {
    if (status?.conditions?.some(({ type, status }) => type === 'Applied' && status === 'True'))
      applied.add(metadata.name);
  }
  const options = { watchTimeoutMs: 600_000, signal: workspace.signal };
  await new Promise(
    (commit) => void follow(kube, Klusterlets, options, { relist: () => ({ add: change, commit }), change }),
  );
  return async (...names) => ({
    ms: await timed(async () => {
      await inParallel(names, (name) =>
        kube.create(Klusterlets, {
          metadata: { name },
          spec: { clusterName: name, namespace: namespaceOf(name), ...IMAGES },
        }),
      );
      await until(() => names.every((name) => applied.has(name)));
    }),
  });
}

/** Creates copies of what the controller made for the Klusterlets named `many-`, with no controller. */
async function createDirectly({ kube }) {
  const copies = async (type) =>
    (await kube.list(type, { labelSelector: CREATED_BY }))
      .map(({ metadata: { namespace, name }, ...content }) => ({
        ...content,
        metadata: { namespace, name },
        status: undefined,
      }))
      .filter(({ metadata }) => JSON.stringify(metadata).includes('many-'))
      .map((object) => [type, JSON.parse(JSON.stringify(object).replaceAll('many-', 'copy-'))]);
  const stages = [
    await copies(Namespaces),
    (await Promise.all([...RBAC_TYPES, Deployments].map(copies))).flat(),
  ];
  return timed(async () => {
    for (const stage of stages) await inParallel(stage, ([type, object]) => kube.create(type, object));
  });
}

async function repairs(rig) {
  const agent = { namespace: namespaceOf('alone'), name: 'alone-registration-agent' };
  const role = { name: 'open-cluster-management:alone-work:agent' };
  const { kube } = rig;
  const faults = {
    'an edited Deployment': [
      Deployments,
      agent,
      () => kube.patch(Deployments, agent, { spec: { replicas: 2 } }),
      (live) => live.spec.replicas === 1,
    ],
    'a deleted role': [ClusterRoles, role, (live) => kube.delete(ClusterRoles, live.metadata), () => true],
  };
  const rows = [];
  for (const [fault, [type, key, damage, repaired]] of Object.entries(faults)) {
    const times = [];
    const spent = await rig.metered(async () => {
      while (times.length < ROUNDS && !(times.at(-1) > PATIENCE_MS)) {
        await rig.quiet(500);
        const intact = await kube.get(type, key);
        const giveUpAt = performance.now() + PATIENCE_MS;
        const mended = async () =>
          performance.now() > giveUpAt || ((live) => live && repaired(live))(await kube.get(type, key));
        times.push(await timed(() => damage(intact).then(() => until(mended))));
      }
    });
    rows.push({
      name: `Repair ${fault}, ${ROUNDS} times`,
      ...(times.at(-1) > PATIENCE_MS
        ? { note: `not repaired in ${PATIENCE_MS / 1000} s` }
        : { ms: median(times), note: `at most ${Math.round(Math.max(...times))} ms` }),
      ...spent,
    });
  }
  return rows;
}

async function afterKill(rig, install) {
  await rig.running.stop('SIGKILL');
  const spent = await rig.metered(async () => (await Promise.all([install(), rig.start()]))[0]);
  const [requests, writes] = [spent.urls, spent.writes.map(({ url }) => url)].map(
    (urls) => urls.filter((url) => url.includes('many-')).length,
  );
  return { ...spent, note: `${requests} requests for unchanged ones, of which ${writes} write` };
}

/** Brings the Klusterlets to rest now, which by default takes five minutes. */
async function restAll(rig) {
  await rig.running.stop();
  await rig.start('run', ['--rest-after=1s', '--sweep-interval=1s']);
  const temporal = new Temporal({ namespace: 'default', connection: { address: rig.address } });
  const rests = async () =>
    (await listRunning(temporal, 'pawl-klusterlet')).every(({ memo }) => memo.restingDigest);
  await until(rests, 500);
  await temporal.close();
}

export const klusterlets = {
  controller: 'klusterlet',
  compared: true,
  async run(rig) {
    const install = await installer(rig);
    await rig.start();
    // The first install is not reported, because it also creates the agents' CRDs.
    await rig.metered(() => install('first'));
    await rig.running.stop();
    await rig.start();
    const alone = await rig.metered(() => install('alone'));
    const repaired = await repairs(rig);

    const many = await rig.metered(() => install(...range(COUNT).map((index) => `many-${index}`)));
    const floorMs = await createDirectly(rig);
    await rig.quiet();
    const late = await afterKill(rig, () => install('late'));
    const rested = rig.command ? [] : [await restAll(rig).then(() => afterKill(rig, () => install('later')))];
    return [
      { name: 'One Klusterlet just after a start, to Applied', ...alone },
      { name: `${COUNT} Klusterlets at once, to Applied`, floorMs, ...many },
      { name: 'One more after a kill, start-up included', ...late },
      ...rested.map((row) => ({ name: 'The same, with the others at rest', ...row })),
      ...repaired,
    ];
  },
};
