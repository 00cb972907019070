// A restore behind a load balancer, whose certificate Pawl issues and then issues again.
import { X509Certificate } from 'node:crypto';
import { isComplete } from '../../controllers/cluster/domain/br.ts';
import { storedBackups } from '../../controllers/cluster/sandbox/backups.ts';
import { Secrets } from '../../domain/kubernetes.ts';
import { react } from '../../sandbox/react.ts';
import { BR, BUCKET, Shop } from '../support/cluster.ts';
import { kube, workspace } from '../support/stack.ts';
import { lifeOf, procedureTests } from './cluster/procedure.ts';

const restore = { ...BUCKET, location: 's3://acme/tidb/a-backup', passwordSecretName: 'old' };
const service = { type: 'Public', allowedCIDRs: ['192.0.2.0/24'] };
storedBackups.add(restore.location);

/** Notes, by namespace, each certificate that TiDB is given. */
function watch() {
  const served = new Map();
  void react(kube, Secrets, { signal: workspace.signal }, ({ metadata: { namespace, name }, data }) => {
    if (name.endsWith('-tidb-server-secret')) served.set(namespace, [...(served.get(namespace) ?? []), data]);
  });
  return served;
}

async function stage(site, copy: string, flags) {
  const shop = await Shop.prepare(site, 'kubernetes', undefined, { suffix: copy });
  await shop.putSecret('old', { password: 'the-old-password' });
  const ids = [];
  const served = () => site.referee.get(shop.home) ?? [];
  const names = () => new X509Certificate(atob(served().at(-1)['tls.crt'])).subjectAltName;
  async function serves(host: string) {
    await shop.shows('Synced=True/ReconcileSuccess');
    expect([names(), await shop.brObjects('restores')]).toEqual([expect.stringContaining(host), []]);
  }

  return {
    ...lifeOf(shop, ids),
    acts: [
      {
        name: 'create',
        do: async () => ids.push((await shop.create({ restore, service }, { ...flags, [BR]: 'hang' })).id),
        done: () => shop.shows('Ready=False/Restoring', /under way: Running/),
      },
      {
        name: 'let the restore end',
        do: () => shop.annotate({ [BR]: null }),
        done: () => serves('.lb.invalid'),
      },
      {
        name: 'add a name',
        do: () => shop.edit({ tls: { dnsNames: ['db.example'] } }),
        done: () => serves('db.example'),
      },
    ],
    never: {
      async 'clients can connect before the restore has ended'() {
        // The Service is read first, since a restore that has ended stays so until Pawl deletes it.
        const [open, cluster] = [await shop.service(), await shop.get()];
        const restores = await shop.brObjects('restores');
        const isLive = cluster && !(await shop.get())?.metadata.deletionTimestamp && (await shop.hasHome());
        const hangs = (await shop.get())?.metadata.annotations[BR] === 'hang';
        return (
          Boolean(isLive && (open ?? cluster.status?.endpoint)) && (hangs || !restores.every(isComplete))
        );
      },
      'TiDB is given a certificate of a second authority': () =>
        new Set(served().map((each) => each['ca.crt'])).size > 1,
    },
    async state() {
      const { status } = (await shop.get()) ?? {};
      if (!status) return { home: await shop.hasHome() };
      const trusted =
        status.tls.authority.replace(/\s/g, '') === atob(served().at(-1)['ca.crt']).replace(/\s/g, '');
      const restores = (await shop.brObjects('restores')).length;
      return { restore: status.restore, restores, trusted, passwords: Object.values(await shop.passwords()) };
    },
    edits: { tls: [{ enabled: false }, { dnsNames: ['other.example'] }] },
    bad: [{ tls: { secretName: 'absent', dnsNames: null } }],
  };
}

procedureTests({
  stage,
  watch,
  keyWrites: () => [
    { act: 'add a name', write: /^PATCH secrets\/shop-issued-tls/ },
    { act: 'add a name', write: /^PATCH secrets\/\w+-tidb-server-secret/ },
  ],
});
