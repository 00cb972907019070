/** Stands in for the parts of PD's HTTP API that Pawl uses. */
import { asReported, defaultConfig, setConfig, type PdConfig } from './pd-config.ts';
import type { Databases, Progress } from './replicas.ts';
import type { Simulation } from './simulation.ts';

type Reply = [status: number, body: unknown];

/** Answers for a path under `/pd/api/v1/`. With a body, the request is a POST. */
export type Pd = (namespace: string, path: string, body?: string) => Reply | Promise<Reply>;

const NOT_BOOTSTRAPPED =
  '[PD:cluster:ErrNotBootstrapped]TiKV cluster not bootstrapped, please start TiKV first';

/** The operator gives each store those of its node's labels that PD names, and none if PD names none. */
function storesOf(
  namespace: string,
  tikv: Progress,
  config: PdConfig,
  fault?: string,
  dead?: string,
): object[] {
  const keys = String(config.replication['location-labels']).split(',');
  const firstState = fault === 'store-down' ? 'Down' : fault === 'store-offline' ? 'Offline' : 'Up';
  return tikv.members.map(({ pod, id }, index) => {
    const node = { zone: `us-east-1${'abc'.charAt(index % 3)}`, host: `node-${index}` };
    const labels = Object.entries(node).flatMap(([key, value]) => (keys.includes(key) ? { key, value } : []));
    const store = {
      id: Number(id),
      address: `${pod}.db-tikv-peer.${namespace}.svc:20160`,
      labels: labels.length > 0 ? labels : undefined,
      version: tikv.started?.slice(1),
      state_name: id === dead ? 'Down' : index === 0 ? firstState : 'Up',
    };
    return { store, status: { region_count: 5 } };
  });
}

function configure(config: PdConfig, bootstrapped: boolean, body: string): Reply {
  for (const [name, value] of Object.entries(JSON.parse(body) as object)) {
    const refusal =
      !bootstrapped && name.startsWith('replication.') ? NOT_BOOTSTRAPPED : setConfig(config, name, value);
    if (refusal) return [400, refusal];
  }
  return [200, 'The config is updated.'];
}

export function simulatePd(simulation: Simulation, databases: Databases): Pd {
  return (namespace, path, body) => {
    const database = databases.get(namespace);
    const { owner = '', pd, tikv, config, removed = [] } = database ?? {};
    const fault = simulation.script(owner, 'pd');
    if (!config || !pd?.ready || fault === 'unreachable') return [503, { message: 'no endpoints available' }];
    // Only the leader answers these requests, and the other members pass them on to it.
    if (fault === 'leaderless') return [503, Buffer.from('no leader\n')];

    const members = pd.members.map(({ name }) => ({ name, binary_version: pd.started }));
    const listed = tikv && { ...tikv, members: tikv.members.filter(({ id }) => !removed.includes(id)) };
    const dead = simulation.script(owner, 'deadStore');
    const stores = listed?.started ? storesOf(namespace, listed, config, fault, dead) : undefined;
    const [, leaving] = /^store\/(\d+)\/state\?state=Offline$/.exec(path) ?? [];
    // The store has no data to hand over, so it is a tombstone at once.
    if (body && leaving && database) {
      if (removed.includes(leaving)) return [410, 'the store has been removed'];
      if ((stores?.length ?? 0) <= Number(config.replication['max-replicas'])) return [400, 'too few stores'];
      database.removed = [...removed, leaving];
      return [200, 'The store’s state is updated.'];
    }
    const isHealthy = (index: number): boolean => index < pd.ready && (index > 0 || fault !== 'member-down');
    if (body)
      return path === 'config' ? configure(config, stores !== undefined, body) : [404, 'no such path'];
    switch (path) {
      case 'health':
        return [200, members.map(({ name }, index) => ({ name, health: isHealthy(index) }))];
      case 'members':
        return [200, { members, leader: members.find((_, at) => isHealthy(at)) }];
      case 'stores':
        return stores ? [200, { count: stores.length, stores }] : [500, NOT_BOOTSTRAPPED];
      case 'config':
        return [200, asReported(config)];
      case 'config/default':
        return [200, defaultConfig()];
      case 'config/replicate':
        return [200, config.replication];
      default:
        return [404, 'no such path'];
    }
  };
}
