// Runs the pods that an operator makes: the real PD with the operator's configuration file and a folder for each
// volume, and stand-ins for TiKV and for TiDB's status port. Every tag of PD's image is the same program.
import { setTimeout as sleep } from 'node:timers/promises';
import { persist } from '../../../clients/async.ts';
import { hasCode } from '../../../clients/kubernetes/transport.ts';
import { Claims, ConfigMaps, Pods } from '../../../domain/kubernetes.ts';
import { react } from '../../../sandbox/react.ts';
import { kube, podClaims, workspace } from '../../support/stack.ts';
import { Members } from '../pd/members.ts';
import { Stores } from '../pd/stores.ts';
import { volumesOf } from '../support/volumes.ts';

/** No image has this tag. */
export const MISSING = 'v8.5.33';

const mainOf = (pod) => pod.spec.containers.find(({ name }) => ['pd', 'tikv', 'tidb'].includes(name));

class DatabasePod {
  #ending = new AbortController();
  #stop = () => undefined;

  constructor(network, database, pod) {
    const { namespace, name } = pod.metadata;
    Object.assign(this, { network, database, pod, host: `${name}.${pod.spec.subdomain}.${namespace}` });
    this.version = mainOf(pod).image.split(':')[1];
    workspace.signal.addEventListener('abort', () => this.#ending.abort());
    this.life = this.#live();
  }

  async #live() {
    if (this.version === MISSING) return this.#report({ waiting: { reason: 'ImagePullBackOff' } });
    const { signal } = this.#ending;
    do {
      try {
        await this.#mount();
        return await this[mainOf(this.pod).name]();
      } catch ({ message }) {
        this.database.problems.push(`${this.pod.metadata.name}: ${message}`);
      }
    } while (await sleep(1_000, true, { signal }).catch(() => false));
  }

  /** Rejects, as a kubelet would hold the pod back, if a ConfigMap, a Secret or one of their keys is missing. */
  async #mount() {
    const { metadata, spec } = this.pod;
    const volumes = spec.volumes.filter(({ configMap, secret }) => configMap ?? secret);
    await volumesOf({ kube }, { metadata, spec: { volumes } }, workspace.path(`pod-${metadata.uid}`))();
    const get = (type, name) => kube.get(type, { namespace: metadata.namespace, name });
    const { data } = await get(
      ConfigMaps,
      volumes.find(({ name }) => name.endsWith('config')).configMap.name,
    );
    this.config = data['config-file'] ?? data['config.toml'];
    const claimed = spec.volumes.find((each) => each.persistentVolumeClaim)?.persistentVolumeClaim;
    if (claimed) this.disk = (await get(Claims, claimed.claimName)).spec.volumeName;
    this.database.configs[metadata.name] = this.config;
  }

  async pd() {
    const { members, operator } = this.database;
    const { host, disk, config } = this;
    const { name } = this.pod.metadata;
    const { signal } = this.#ending;
    await this.#report({ running: {} });
    // Operator v1's start script and discovery service choose the flags. Operator v2 puts everything in the file.
    const starting =
      operator === 'v1'
        ? members.startWithFlags({ name, host, disk, config })
        : members.start({ name: name.slice(3), host, disk, config, joins: /^join = /m.test(config) });
    const member = await starting;
    this.#stop = () => ((member.ready = false), member.daemon.stop('SIGTERM'));
    if (member.daemon.running) await this.#report({ running: {} }, (member.ready = true));
    const ended = new Promise((resolve) => signal.addEventListener('abort', resolve));
    if (!signal.aborted) await Promise.race([member.daemon.exited, ended]);
    if (signal.aborted) return;
    await this.#report({ terminated: { exitCode: 1 } });
    await member.daemon.crashed();
  }

  async tikv() {
    const { stores, operator } = this.database;
    const { host, disk } = this;
    stores.start(disk, `${host}${operator === 'v1' ? '.svc' : ''}:20160`, this.version);
    const metrics = () => [200, `tikv_raftstore_region_count{type="leader"} ${Number(stores.leads(disk))}\n`];
    const close = this.network.standIn(host, metrics);
    this.#stop = () => (close(), stores.stop(disk));
    await this.#report({ running: {} }, true);
  }

  async tidb() {
    const { database } = this;
    this.#stop = this.network.standIn(this.host, (path) => {
      if (path === '/upgrade/finish' && database.refusesToResume) return [500, 'not now'];
      if (!path.startsWith('/upgrade/')) return [200, '{}'];
      database.ddlPaused = path === '/upgrade/start';
      return [200, '"success!"'];
    });
    await this.#report({ running: {} }, true);
  }

  async end() {
    if (this.#ending.signal.aborted) return;
    this.#ending.abort();
    await this.life;
    await this.#stop();
    await write(() => kube.delete(Pods, this.pod.metadata, 0));
  }

  #report(state, ready = false) {
    const { metadata, spec } = this.pod;
    const lastTransitionTime = new Date().toISOString();
    const status = {
      phase: state.waiting ? 'Pending' : 'Running',
      conditions: ['ContainersReady', 'Ready'].map((type) => ({
        type,
        status: ready ? 'True' : 'False',
        lastTransitionTime,
      })),
      containerStatuses: spec.containers.map(({ name, image }) => ({ name, image, ready, state })),
    };
    return write(() => kube.patch(Pods, metadata, { metadata: { uid: metadata.uid }, status }, 'status'));
  }
}

function write(request) {
  const attempt = () =>
    request().catch((error) => {
      if (!hasCode(error, 404, 409, 422)) throw error;
    });
  return persist(attempt, workspace.signal).catch(() => undefined);
}

/** Returns a function that gives what runs in a namespace. */
export function runDatabases(network, operator: 'v1' | 'v2') {
  const [databases, pods] = [new Map(), new Map()];
  function databaseIn(namespace: string) {
    if (!databases.has(namespace)) {
      const members = new Members(workspace, network, `${operator === 'v1' ? 'db' : 'pd'}-pd.${namespace}`);
      const stores = new Stores(members);
      void stores.keepBeating(workspace.signal);
      databases.set(namespace, { operator, members, stores, configs: {}, problems: [], ddlPaused: false });
    }
    return databases.get(namespace);
  }

  podClaims.push(mainOf);
  void react(kube, Pods, { signal: workspace.signal }, (pod, deleted) => {
    const { namespace, uid, deletionTimestamp } = pod.metadata;
    if (!pod.spec.nodeName || !mainOf(pod)) return;
    if (!pods.has(uid)) pods.set(uid, new DatabasePod(network, databaseIn(namespace), pod));
    if (deleted || deletionTimestamp) void pods.get(uid).end();
  });
  return databaseIn;
}
