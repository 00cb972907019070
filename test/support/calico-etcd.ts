// A real etcd for Calico, which demands a client certificate and a password.
import { Etcd3 } from 'etcd3';
import { etcdOptions } from '../../controllers/calico-node/clients/connect.ts';
import { EtcdDatastore } from '../../controllers/calico-node/clients/etcd-datastore.ts';
import { Etcd } from '../../controllers/calico-node/clients/etcd.ts';
import { findProgram } from '../../sandbox/programs.ts';
import { freePort } from '../../sandbox/workspace.ts';
import { saveEtcdSnapshot } from '../../sandbox/backups.ts';
import { workspace } from './stack.ts';
import { identity } from './tls.ts';

export const PASSWORD = 'planted-password';

export async function startCalicoEtcd() {
  const [server, client] = [identity('etcd.test'), identity('calico.test')];
  const [url, peer] = [`https://127.0.0.1:${await freePort()}`, `http://127.0.0.1:${await freePort()}`];
  const env = {
    ETCD_ENDPOINTS: url,
    ETCD_CA_CERT_FILE: await workspace.write('etcd.crt', server.cert),
    ETCD_CERT_FILE: await workspace.write('calico.crt', client.cert),
    ETCD_KEY_FILE: await workspace.write('calico.key', client.key),
    ETCD_USERNAME: 'calico',
    ETCD_PASSWORD: PASSWORD,
  };
  const flags = {
    ...{ 'data-dir': workspace.path('calico-etcd'), 'listen-client-urls': url, 'advertise-client-urls': url },
    ...{
      'listen-peer-urls': peer,
      'initial-advertise-peer-urls': peer,
      'initial-cluster': `default=${peer}`,
    },
    ...{ 'cert-file': env.ETCD_CA_CERT_FILE, 'key-file': await workspace.write('etcd.key', server.key) },
    ...{ 'client-cert-auth': true, 'trusted-ca-file': env.ETCD_CERT_FILE, 'bcrypt-cost': 4 },
  };
  const command = [
    await findProgram('etcd'),
    ...Object.entries(flags).map(([name, value]) => `--${name}=${value}`),
  ];
  async function start() {
    const started = workspace.start('calico-etcd', command);
    await started.until(async () => started.output.includes('serving client requests'));
    return started;
  }
  let daemon = await start();

  /** Resolves to a function that puts etcd back to this moment. */
  async function backUp() {
    const restoreFiles = await saveEtcdSnapshot(workspace, daemon, [
      `--cacert=${env.ETCD_CA_CERT_FILE}`,
      `--cert=${env.ETCD_CERT_FILE}`,
      `--key=${env.ETCD_KEY_FILE}`,
      '--user=root:root',
    ]);
    return async () => {
      await daemon.stop();
      await restoreFiles();
      daemon = await start();
    };
  }

  const settings = {
    ...{ calicoEtcdEndpoints: [url], calicoEtcdUsername: 'calico', calicoEtcdPassword: PASSWORD },
    calicoEtcdCaCertFile: env.ETCD_CA_CERT_FILE,
    calicoEtcdCertFile: env.ETCD_CERT_FILE,
    calicoEtcdKeyFile: env.ETCD_KEY_FILE,
  };
  const options = etcdOptions(settings);
  const setup = new Etcd3({ ...options, auth: undefined });
  await (
    await setup.role('calico').create()
  ).grant({ permission: 'Readwrite', range: setup.range({ prefix: '/calico/' }) });
  await (await setup.user('calico').create(PASSWORD)).addRole('calico');
  await (await setup.user('root').create('root')).addRole('root');
  await setup.auth.authEnable();
  setup.close();

  /** For reading and writing keys as they are, past the code under test. */
  const raw = new Etcd3({ ...options, auth: { username: 'root', password: 'root' } });
  workspace.signal.addEventListener('abort', () => raw.close());
  const etcd = new Etcd(options);
  return { env, settings, backUp, options, raw, etcd, store: new EtcdDatastore(etcd) };
}
