// Temporal's real server on PostgreSQL, in a network of their own. The server has no dynamic config, so every limit
// is its default, and it admits only clients with a certificate.
import { dirname, join } from 'node:path';
import { Temporal } from '../../../clients/temporal/connection.ts';
import { findProgram } from '../../../sandbox/programs.ts';
import { NO_CLOUD, withoutVariables } from '../../../sandbox/sandbox.ts';
import { identity } from '../../support/certificates.ts';
import { workspace } from '../../support/stack.ts';
import { openNetwork } from '../support/network.ts';
import { real } from '../support/programs.ts';

const NAME = 'temporal.test';
const DATABASES = { temporal: 'temporal', temporal_visibility: 'visibility' };
const ENV = {
  ...withoutVariables('TEMPORAL_', 'PG', 'SQL_'),
  ...NO_CLOUD,
  TEMPORAL_VERSION_CHECK_DISABLED: '1',
};

const [own, administrator] = [NAME, 'administrator'].map(identity);
const network = await openNetwork(workspace);
const address = `127.0.0.1:${await network.publish(7233)}`;
const authority = await workspace.write('temporal-ca.crt', own.cert);

async function runToEnd(name: string, command: string[]) {
  const daemon = network.start(name, command, ENV);
  if ((await daemon.exited) !== 0) throw new Error(`${name} failed: ${daemon.output.slice(-2000)}`);
}

/** PostgreSQL refuses to run as root. With an IPC namespace of its own, a killed server leaves no shared memory. */
const UNPRIVILEGED = ['unshare', '--user', '--map-user=1000', '--map-group=1000', '--ipc'];
const [program, data] = [await findProgram('postgres'), workspace.path('postgres')];

export const postgres = {
  runs: [],

  async start() {
    const settings = [
      'listen_addresses=127.0.0.1',
      'unix_socket_directories=',
      'dynamic_shared_memory_type=mmap',
    ];
    const command = [...UNPRIVILEGED, program, '-D', data, ...settings.flatMap((each) => ['-c', each])];
    const daemon = network.start('postgres', command, ENV);
    this.runs.push(daemon);
    await daemon.until(async () => daemon.output.includes('ready to accept connections'), workspace.signal);
  },

  /** It ends without a checkpoint, and recovers from its log on the next start. */
  crash() {
    return this.runs.at(-1).stop('SIGQUIT');
  },

  /** Gives Temporal empty databases, with the schemas that are built into its tool. */
  async prepare() {
    const tool = [
      real('temporal-sql-tool'),
      '--plugin=postgres12',
      '--ep=127.0.0.1',
      '--port=5432',
      '--user=temporal',
    ];
    const prepare = async ([database, schema]) => {
      const steps = [
        ...(this.prepared ? [['drop', '--force']] : []),
        ['create'],
        ['setup-schema', '-v', '0.0'],
        ['update-schema', `--schema-name=postgresql/v12/${schema}`],
      ];
      for (const step of steps) await runToEnd('sql-tool', [...tool, `--db=${database}`, ...step]);
    };
    for (const entry of Object.entries(DATABASES)) await prepare(entry);
    this.prepared = true;
  },
};

const base64 = (text: string) => Buffer.from(text).toString('base64');
const pair = ({ cert, key }) => ({ certData: base64(cert), keyData: base64(key) });

function configuration(clients) {
  const sql = {
    pluginName: 'postgres12',
    connectAddr: '127.0.0.1:5432',
    connectProtocol: 'tcp',
    user: 'temporal',
  };
  const stores = Object.keys(DATABASES).map((name) => [
    name,
    { sql: { ...sql, databaseName: name, maxConns: 10, maxIdleConns: 10 } },
  ]);
  const services = ['frontend', 'history', 'matching', 'worker'].map((name, index) => [
    name,
    { rpc: { grpcPort: 7233 + index, membershipPort: 6933 + index, bindOnIP: '127.0.0.1' } },
  ]);
  const clientCaData = [administrator, ...clients].map(({ cert }) => base64(cert));
  return {
    log: { stdout: true, level: 'warn' },
    persistence: {
      defaultStore: 'temporal',
      visibilityStore: 'temporal_visibility',
      numHistoryShards: 4,
      datastores: Object.fromEntries(stores),
    },
    global: {
      membership: { broadcastAddress: '127.0.0.1' },
      tls: {
        frontend: { server: { ...pair(own), requireClientAuth: true, clientCaData } },
        systemWorker: {
          ...pair(administrator),
          client: { serverName: NAME, rootCaData: [base64(own.cert)] },
        },
      },
    },
    services: Object.fromEntries(services),
    clusterMetadata: {
      failoverVersionIncrement: 10,
      masterClusterName: 'only',
      currentClusterName: 'only',
      clusterInformation: {
        only: { enabled: true, initialFailoverVersion: 1, rpcAddress: '127.0.0.1:7233' },
      },
    },
  };
}

export const server = {
  runs: [],

  /** `clients` are the identities that it admits, besides the test's own. */
  async start(clients) {
    const file = await workspace.write('temporal.yaml', JSON.stringify(configuration(clients)));
    const command = [real('temporal-server'), `--config-file=${file}`, '--allow-no-auth', 'start'];
    const daemon = network.start('temporal-server', command, ENV);
    this.runs.push(daemon);
    await daemon.until(() => system.ping().then(() => true), workspace.signal);
  },

  stop(signal: NodeJS.Signals) {
    return this.runs.at(-1).stop(signal);
  },
};

/** The test's own client for a namespace. */
export function connect(namespace: string) {
  const tls = {
    serverNameOverride: NAME,
    serverRootCACertificate: Buffer.from(own.cert),
    clientCertPair: { crt: Buffer.from(administrator.cert), key: Buffer.from(administrator.key) },
  };
  const temporal = new Temporal({ namespace, connection: { address, tls } });
  workspace.signal.addEventListener('abort', () => void temporal.close());
  return temporal;
}
const system = connect('temporal-system');

/** The variables with which Pawl or the Temporal CLI connects as `client`. The same `label` gives the same files. */
export async function variablesFor(label: string, client?) {
  return {
    TEMPORAL_ADDRESS: address,
    TEMPORAL_TLS_SERVER_NAME: NAME,
    TEMPORAL_TLS_SERVER_CA_CERT_PATH: authority,
    TEMPORAL_TLS_CLIENT_CERT_PATH: client && (await workspace.write(`${label}.crt`, client.cert)),
    TEMPORAL_TLS_CLIENT_KEY_PATH: client && (await workspace.write(`${label}.key`, client.key)),
  };
}

const initdb = [join(dirname(program), 'initdb'), '--username=temporal', '--auth=trust', '--encoding=UTF8'];
await runToEnd('initdb', [...UNPRIVILEGED, ...initdb, '--no-locale', '--no-sync', data]);
