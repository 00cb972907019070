// A real operator on the file's sandbox, and Pawl's processes with the chart's roles and the documented permissions.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { parse } from 'yaml';
import { resourceType, standInCrd } from 'pawl';
import { cluster } from '../../../controllers/cluster/controller.ts';
import { NodePools } from '../../../controllers/cluster/domain/kinds.ts';
import { DATA_PLANE_ACCESS } from '../../../controllers/cluster/domain/permissions.ts';
import { Revisions } from '../../../controllers/cluster/domain/references.ts';
import { Clusters } from '../../../controllers/cluster/domain/resource.ts';
import { servePlane } from '../../../controllers/cluster/sandbox/data-plane.ts';
import { startGoogle } from '../../../controllers/cluster/sandbox/google.ts';
import { Claims, Pods } from '../../../domain/kubernetes.ts';
import { grant } from '../../../sandbox/rbac.ts';
import { react } from '../../../sandbox/react.ts';
import { installCrds } from '../../../sandbox/sandbox.ts';
import { policyRule } from '../../../starters/permissions.ts';
import { chartProxy } from '../../support/chart.ts';
import { on, Shop } from '../../support/cluster.ts';
import { Installation } from '../../support/pawl.ts';
import { kube, sandbox, unique, workspace } from '../../support/stack.ts';
import { CALM } from '../pd/members.ts';
import { openDatabaseNetwork } from '../pd/network.ts';
import { real } from '../support/programs.ts';
import { runBrJobs } from './br.ts';
import { runDatabases } from './kubelet.ts';
import { runVolumes } from './volumes.ts';

/** Operator v2 asks PD only every 30 s, and has no flag for that. */
const PATIENCE_MS = 360_000;
const FLAGS = {
  v1: ['-resync-duration=3s', '-kube-client-qps=100', '-kube-client-burst=200'],
  v2: [
    '--leader-elect=false',
    '--metrics-bind-address=0',
    '--health-probe-bind-address=0',
    '--zap-log-level=error',
    '--backup-manager-image=pingcap/tidb-backup-manager',
  ],
};

/** An operator also watches kinds that no database here has. Their schemas take long to load, so they get none. */
function crdsIn(folder: string) {
  return readdirSync(folder).map((file) => {
    const text = readFileSync(join(folder, file), 'utf8');
    if (/_(tidbclusters|clusters|backups|restores|(pd|tikv|tidb)(group)?s)\.yaml$/.test(file))
      return parse(text);
    const { group, names } = parse(text.slice(0, text.indexOf('\n  versions:'))).spec;
    return standInCrd(resourceType(`${group}/v1alpha1`, names.kind, names.plural));
  });
}

export async function startSite(operator: 'v1' | 'v2') {
  const program = `tidb-operator-${operator.slice(1)}`;
  await installCrds(kube, [
    ...cluster.crds,
    standInCrd(NodePools, { status: true }),
    ...crdsIn(real(`${program}-crds`)),
  ]);
  const network = await openDatabaseNetwork(workspace, [sandbox.admin.server]);
  const databaseIn = runDatabases(network, operator);
  const daemon = network.start(program, [real(program), ...FLAGS[operator]], {
    KUBECONFIG: sandbox.kubeconfig,
    NAMESPACE: 'default',
  });
  await runVolumes();

  const [user, planeRequests] = [unique('plane'), []];
  await grant(kube, user, DATA_PLANE_ACCESS.map(policyRule));
  const pd = (namespace, path, body) => databaseIn(namespace).members.proxy(path, body);
  const plane = await servePlane(sandbox.admin, pd, workspace.signal, {
    upstream: { ...sandbox.admin, as: user },
    onRequest: (line) => planeRequests.push(line),
  });
  const google = await startGoogle(workspace, plane);
  const control = await chartProxy('cluster');
  const installation = new Installation(['--tidb-poll=2s', '--tidb-settle-time=3s'], {
    KUBECONFIG: control.kubeconfig,
    ...google.env,
  });
  installation.controller = 'cluster';
  await installation.start('run');
  const { name } = installation;

  const br = runBrJobs(operator, databaseIn);
  return { name, operator, daemon, databaseIn, plane, planeRequests, control, installation, br, google };
}

/** A Cluster whose waits are long enough for a real operator. It records each condition that it ever shows. */
class RealShop extends Shop {
  /** Such as "Ready=True/Available: The database serves at ...". */
  shown = [];
  #timeline = [];
  #latest;

  get database() {
    return this.site.databaseIn(this.home);
  }

  async revision({ pd = '', ...config } = {}) {
    const name = unique('revision');
    const spec = { config: { ...config, pd: CALM + pd }, auditImage: 'example/audit' };
    await kube.create(Revisions, { metadata: { name }, spec });
    return { configRevisionRef: { name } };
  }

  async open(spec = {}, config = {}, annotations = {}) {
    const [began, last] = [Date.now(), {}];
    const selection = { namespace: this.namespace, signal: workspace.signal };
    void react(kube, Clusters, selection, (object) => {
      if (object.metadata.name !== this.name) return;
      this.#latest = object;
      for (const { type, status, reason, message } of object.status?.conditions ?? []) {
        const text = `${type}=${status}/${reason}: ${message}`;
        if (last[type] === text || !['Ready', 'Degraded', 'Synced'].includes(type)) continue;
        this.shown.push((last[type] = text));
        this.#timeline.push(`${Math.round((Date.now() - began) / 1000)} s ${text}`);
      }
    });
    const v2 = this.site.operator === 'v2' && on('operator-v2');
    await this.create({ ...(await this.revision(config)), ...spec }, { ...v2, ...annotations });
    // The Service's name must resolve before the operator first asks for it.
    this.site.databaseIn(this.home);
  }

  async until(check) {
    for (const deadline = Date.now() + PATIENCE_MS; ; await sleep(500))
      try {
        return await check();
      } catch (error) {
        if (Date.now() > deadline) throw error;
        if (!this.site.daemon.running) await this.site.daemon.crashed();
      }
  }

  async pods(component?: string) {
    const labelSelector = `app.kubernetes.io/component in (${component ?? 'pd,tikv,tidb'})`;
    return kube.list(Pods, { namespace: this.home, labelSelector });
  }

  claims = () => kube.list(Claims, { namespace: this.home });

  async stores() {
    const { stores } = await this.database.members.ask('stores');
    return stores.map(({ store }) => store).sort((a, b) => a.id - b.id);
  }

  /** All that explains a failure. */
  async story() {
    const { members, stores, problems } = this.database;
    const tail = (text, count) => text.trim().split('\n').slice(-count);
    const complaints = this.site.daemon.output
      .split('\n')
      .filter((line) => line.includes(this.home) && /^[EW]\d|ERROR|requeuing/.test(line));
    const pods = (await this.pods()).map(
      ({ metadata, status }) => `${metadata.name} ${JSON.stringify(status.containerStatuses?.[0] ?? status)}`,
    );
    const logs = members.daemons.slice(-3).flatMap(({ output }) => tail(output, 3));
    const tasks = JSON.stringify(this.#latest?.status?.tasks?.filter(({ state }) => state !== 'Ready'));
    return [
      ...this.#timeline,
      tasks,
      ...pods,
      ...problems.slice(-5),
      ...this.site.br.problems.filter((line) => line.startsWith(this.home)).slice(-3),
      stores.error,
      ...complaints.slice(-8),
      ...logs,
    ]
      .map((line) => line?.slice(0, 500))
      .join('\n');
  }
}

/** Returns a `test` whose tests all run during the first of them, each with a Cluster of its own. They mostly wait. */
export function sideBySide(site) {
  const bodies = [];
  let results;
  async function run({ suffix, body }) {
    const shop = await RealShop.prepare(site, 'kubernetes', undefined, { suffix });
    try {
      await body(shop);
    } catch (error) {
      const last = shop.successor ?? shop;
      console.error(`${suffix}: ${error.message}\n${last.id && (await last.story())}`);
      return error;
    }
  }
  return (suffix: string, name: string, body) => {
    const index = bodies.push({ suffix, body }) - 1;
    const outcome = async () => {
      const error = await (results ??= bodies.map(run))[index];
      if (error) throw error;
    };
    test(name, outcome, 1_080_000);
  };
}
