// TLS for SQL clients. A server of Node's stands in for TiDB, with the files that the data plane has.
import { once } from 'node:events';
import { connect, createServer } from 'node:tls';
import { issueAuthority, issueServer } from '../../../controllers/cluster/activities/issue.ts';
import { GROUPS, TidbClusters } from '../../../controllers/cluster/domain/kinds.ts';
import { Secrets } from '../../../domain/kubernetes.ts';
import { LOOPBACK } from '../../../sandbox/workspace.ts';
import { OPERATORS } from '../../support/cluster.ts';
import { kube } from '../../support/stack.ts';
import { Shop, sideBySide, site } from './site.ts';

const scenario = sideBySide();
const DAY = 86_400_000;
const service = { type: 'Public', allowedCIDRs: ['192.0.2.0/24'] };

for (const [operator, flags] of Object.entries(OPERATORS)) {
  const served = async (shop) =>
    (await shop.onPlane(Secrets, `${operator === 'v1' ? 'db' : 'tidb'}-tidb-server-secret`)).data;
  /** What the operator is asked for, and the hash whose change restarts TiDB. */
  async function asked(shop) {
    if (operator === 'v1') {
      const { tlsClient, annotations } = (await shop.onPlane(TidbClusters, 'db')).spec.tidb;
      return [tlsClient?.enabled, annotations?.['cloud.pawl.dev/certificate']];
    }
    const { security, overlay } = (await shop.onPlane(GROUPS.tidb, 'tidb')).spec.template.spec;
    return [security?.tls?.mysql.enabled, overlay.pod.spec.containers[0].env?.[0].value];
  }
  async function handshake(shop, ca: string, servername: string) {
    const files = await served(shop);
    const server = createServer({ cert: atob(files['tls.crt']), key: atob(files['tls.key']) }, (each) =>
      each.end(),
    );
    await once(server.listen(0, LOOPBACK), 'listening');
    const client = connect({ host: LOOPBACK, port: server.address().port, ca, servername });
    await once(client, 'secureConnect').finally(() => (client.destroy(), server.close()));
  }

  scenario(
    `operator ${operator}: a load balancer gets a certificate, which is renewed under one authority`,
    async () => {
      const shop = await Shop.running(site, 'gke', { service }, flags);
      const { authority } = (await shop.status()).tls;
      const host = `${shop.home}.lb.invalid`;
      await handshake(shop, authority, host);
      await expect(handshake(shop, authority, 'sql.db.example')).rejects.toThrow(/altnames/);
      expect(Object.keys(await served(shop))).toEqual(['ca.crt', 'tls.crt', 'tls.key']);
      const hashes = [(await asked(shop))[1]];

      await shop.edit({ tls: { dnsNames: ['*.db.example'] } });
      await shop.synced();
      await handshake(shop, authority, 'sql.db.example');
      hashes.push((await asked(shop))[1]);

      const { data } = await kube.get(Secrets, shop.key('shop-issued-tls'));
      const ageing = await issueAuthority(shop.base, Date.now() - 3000 * DAY, atob(data['ca.key']));
      await kube.patch(Secrets, shop.key('shop-issued-tls'), { stringData: { 'ca.crt': ageing.cert } });
      await shop.pass();
      expect((await shop.synced()).tls.authority).not.toBe(ageing.cert);
      await handshake(shop, ageing.cert, host);
      expect(new Set([...hashes, (await asked(shop))[1]]).size).toBe(3);
      expect(await shop.stepsOfPass()).toEqual(['inspect']);

      await shop.edit({ tls: { enabled: false } });
      expect([(await shop.synced()).tls, await asked(shop)]).toEqual([undefined, [undefined, undefined]]);
    },
  );

  scenario(
    `operator ${operator}: a certificate from a Secret is checked, and a bad one changes nothing`,
    async () => {
      const shop = await (await Shop.prepare(site)).create({ tls: { secretName: 'own' } }, flags);
      await shop.has('Synced=False/SecretMissing', /spec\.tls\.secretName/);
      expect(await shop.asked()).toBeUndefined();
      const authority = await issueAuthority('own', Date.now());
      const { cert, key } = await issueServer(authority, ['db.example'], Date.now() - 360 * DAY);
      await shop.putSecret('own', { 'tls.crt': cert, 'tls.key': key });
      expect((await shop.synced()).warnings).toMatchObject([{ reason: 'CertificateExpiring' }]);

      await shop.putSecret('own', { 'tls.crt': cert, 'tls.key': authority.key });
      await shop.edit({ tidb: { replicas: 2 } });
      await shop.has('Synced=False/CertificateInvalid', /not a pair/);
      await handshake(shop, authority.cert, 'db.example');
      expect([(await shop.asked()).tidb, (await asked(shop))[0]]).toEqual([2, true]);
    },
  );
}
