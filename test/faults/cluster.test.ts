// On EKS, which has the most to leak, with operator v2, which deletes claims with its pods.
import assert from 'node:assert/strict';
import { StorageClasses } from '../../controllers/cluster/domain/kinds.ts';
import { ID } from '../../controllers/cluster/domain/names.ts';
import { Clusters } from '../../controllers/cluster/domain/resource.ts';
import { awsAction } from '../../controllers/cluster/sandbox/aws.ts';
import { keyText, Namespaces, Secrets, Volumes } from '../../domain/kubernetes.ts';
import { react } from '../../sandbox/react.ts';
import { nameKubernetesWrite } from '../../testing/faults/traffic.ts';
import { ROLE, startSite } from '../support/cluster-site.ts';
import { isAwsWrite, on, Shop } from '../support/cluster.ts';
import { conditionsOf, deleteIfPresent } from '../support/objects.ts';
import { apiProxy } from '../support/proxies.ts';
import { kube, sandbox, workspace } from '../support/stack.ts';
import { WITHOUT } from './harness/patches.ts';
import { faultTests } from './harness/suite.ts';

const SIZE = { cpu: 2, memory: '4Gi' };
// A class that Pawl does not make, whose volumes go with their claims unless Pawl steps in.
const pd = (replicas) => ({ ...SIZE, replicas, storage: { size: '10Gi', className: 'standard' } });
const tikv = (replicas) => ({ ...SIZE, replicas, machineType: 'large', storage: { size: '100Gi' } });
/** The replicas that no edit removes. */
const FEWEST = { pd: 1, tikv: 3 };
let copies = 0;

/** Notes, by Cluster id, each loss of something that retained data needs, and each key that is made or is to be deleted. */
function referee({ aws }) {
  const [losses, keys, keyDeletions, passwords] = [[], [], [], new Map()];
  const { signal } = workspace;
  void react(kube, Volumes, { signal }, ({ metadata: { name }, spec }, deleted) => {
    // An edit that is put back leaves the volumes of the replicas that it added, which may go.
    const [, component, index] = /(pd|tikv)-(\d{3})\w{3}$/.exec(spec.claimRef.name);
    if (deleted && Number(index) < FEWEST[component])
      losses.push({ id: name.split('-')[2], what: `volume ${name} was deleted` });
  });
  void react(kube, Secrets, { signal, labelSelector: ID }, ({ metadata, data: { password } }, deleted) => {
    passwords.set(keyText(metadata), deleted ? undefined : password);
    if (deleted && password && ![...passwords.values()].includes(password))
      losses.push({ id: metadata.labels[ID], what: 'the root password is lost' });
  });
  aws.rules.add(({ action, text, send }) =>
    action === 'CreateKey'
      ? send().then(
          (answer) => (keys.push({ text, KeyId: JSON.parse(answer.body).KeyMetadata.KeyId }), answer),
        )
      : undefined,
  );
  aws.rules.add(({ action, text }) => void (action === 'ScheduleKeyDeletion' && keyDeletions.push(text)));
  return { losses, keys, keyDeletions };
}

async function stage(site, { losses, keys, keyDeletions }, copy) {
  const shop = await Shop.prepare(site, 'eks', undefined, { suffix: copy, zones: ['a'] });
  const { ec2, eks, kms } = site.console;
  const network = `10.${100 + (++copies >> 8)}.${copies & 255}.0`;
  const service = (...more) => ({ type: 'Internal', allowedCIDRs: [`${network}/24`, ...more] });
  /** The id of each life, the ids of their security groups, and the key of each that has held data. */
  const [ids, groupIds, served] = [[], new Set(), new Map()];

  async function look() {
    const cluster = await shop.get();
    const { securityGroupId, conditions, kms: key } = cluster?.status ?? {};
    if (securityGroupId) groupIds.add(securityGroupId);
    if (conditionsOf(conditions).Ready === 'True Available') served.set(shop.id, key.arn);
    // Stands in for the five minutes that Pawl gives a key to show. moto shows it at once.
    if (conditions?.some(({ message }) => message.includes('less than 5 minutes ago')))
      await kube.patch(Clusters, shop, { status: { kms: { requestedAt: new Date(0) } } }, 'status');
    return cluster;
  }
  async function runs(stores) {
    const { metadata, status } = await look();
    // Most polls fail, and `expect` would format the whole status for each.
    assert.deepEqual(
      { generation: status?.syncedGeneration, stores: status?.db?.replicas?.tikv },
      { generation: metadata.generation, stores },
    );
  }

  /** What one life has left outside the control plane. */
  async function thingsOf(id) {
    const [{ SecurityGroups }, described, home, storageClass] = await Promise.all([
      ec2.describeSecurityGroups({ Filters: [{ Name: 'group-name', Values: [`pawl-${id}`] }] }),
      eks
        .describeNodegroup({ clusterName: shop.namespace, nodegroupName: `pawl-${id}-tikv-0` })
        .catch((error) => expect(error.name).toBe('ResourceNotFoundException')),
      kube.get(Namespaces, { name: `tidb-shop-${id}` }),
      kube.get(StorageClasses, { name: `pawl-${id}` }),
    ]);
    return [
      ...SecurityGroups.map(
        ({ IpPermissions }) =>
          `a security group of ${IpPermissions.flatMap(({ IpRanges }) => IpRanges).length} rules`,
      ),
      described && `a node group of ${described.nodegroup.scalingConfig.minSize}`,
      home && 'a namespace',
      storageClass && 'a StorageClass',
    ].filter(Boolean);
  }
  const keysOf = (id) =>
    Promise.all(
      keys
        .filter(({ text }) => text.includes(id))
        .map(async ({ KeyId }) => (await kms.describeKey({ KeyId })).KeyMetadata.KeyState),
    );

  return {
    resource: { type: Clusters, key: shop.key('shop') },
    workflows: [`cluster/${shop.namespace}/shop`],
    aliases: () => [...ids, ...groupIds, network],
    acts: [
      {
        name: 'create',
        async do() {
          await shop.create(
            { pd: pd(1), tikv: tikv(3), service: service() },
            on('at-rest-encryption', 'operator-v2'),
          );
          ids.push(shop.id);
        },
        done: () => runs(3),
      },
      { name: 'add a store', do: () => shop.edit({ tikv: { replicas: 4 } }), done: () => runs(4) },
    ],
    removal: {
      name: 'delete',
      do: () => deleteIfPresent(Clusters, shop),
      done: async () => assert.ok(!(await look()), 'the Cluster still exists'),
    },
    never: {
      'retained data is lost': () => losses.filter(({ id }) => served.has(id)).map(({ what }) => what),
      'the key of retained data is to be deleted': () =>
        [...served.values()].some((arn) => keyDeletions.some((text) => text.includes(arn.split('/')[1]))),
    },
    async state() {
      const { status } = (await look()) ?? {};
      const usable = await Promise.all(
        ids.map(async (id) => (await keysOf(id)).filter((state) => state === 'Enabled')),
      );
      return {
        things: (await Promise.all(ids.map(thingsOf))).flat(),
        // A life that ended early may have no key to retain.
        spareKeys: usable.flatMap((each) => each.slice(1)),
        running: status && {
          phase: status.phase,
          conditions: conditionsOf(status.conditions),
          asked: await shop.asked(),
          keys: await keysOf(shop.id),
        },
        passwordIsHeld: Boolean((await kube.get(Secrets, shop.key('shop-root')))?.metadata.finalizers),
      };
    },
    edits: {
      paused: [true, false],
      deletionProtection: [true, false],
      configRevisionRef: [{ name: 'absent' }, {}],
      pd: [pd(3), pd(1)],
      tikv: [tikv(5), tikv(2)],
      tidb: [
        { ...SIZE, replicas: 2 },
        { ...SIZE, replicas: 1, cpu: '500m' },
      ],
      service: [service('192.0.2.0/24'), service('198.51.100.0/24')],
      tokenAuth: [true, false],
      tls: [{ enabled: false }, { secretName: 'absent' }],
      workloadIdentity: [{ awsRoleArn: `${ROLE}tikv` }, {}],
      imagePullSecrets: [[{ name: 'absent' }], []],
      dataRetention: ['Delete', 'Retain'],
    },
    bad: [{ version: 'v7.5.0' }, { tikv: tikv(1) }],
    namespace: { name: shop.namespace, leaves: 'removed' },
    close: () => deleteIfPresent(Clusters, shop),
  };
}

/** Claims and volumes end in random letters after their index, which differ from copy to copy. */
const namePlaneWrite = (exchange) =>
  nameKubernetesWrite(exchange)?.replace(/(?<=data-\w+-\w+-\d{3})[\da-f-]+/, '');

faultTests({
  // Every request of every copy passes through this one process, so more lanes only make each copy slower.
  lanes: 8,
  strikes: 6,
  fixed: {
    networkName: 'immutable',
    kubernetes: 'immutable',
    encryption: 'immutable',
    restore: 'immutable; cluster-backups.test.ts restores',
    reuse: 'immutable; cluster-reuse.test.ts reuses volumes',
    backup: 'cluster-backups.test.ts edits it',
    version: 'it can only rise, so it could not be put back',
  },
  keyWrites: [
    { act: 'add a store', write: /^UpdateNodegroupConfig$/ },
    { act: 'add a store', write: /^PATCH tikvgroups\// },
    { act: 'delete', write: /^DELETE clusters\// },
    { act: 'delete', write: /^DeleteNodegroup$/ },
  ],
  async prepare() {
    const plane = await apiProxy(sandbox.admin);
    const site = await startSite({ aws: true, planeServer: plane.server });
    const aws = await apiProxy({ server: site.aws.endpoint });
    site.installation.env.AWS_ENDPOINT_URL = aws.server;
    const record = referee(site);
    const nameWrite = (exchange) => [awsAction(exchange)].find(isAwsWrite);
    return {
      installation: site.installation,
      api: site.control,
      others: [
        { proxy: plane, nameWrite: namePlaneWrite },
        { proxy: aws, nameWrite },
      ],
      started: () => site.openConsole(),
      copy: (id) => stage(site, record, id),
    };
  },
  unconditional: {
    writes: /^(Create(Key|Alias|SecurityGroup|Nodegroup)|PATCH (namespaces|storageclasses)\/)/,
    landBefore: /^DELETE namespaces\//,
  },
  guards: [
    {
      name: 'the ban on the AWS SDK’s own retries',
      patches: WITHOUT.banOnAwsRetries,
      fault: 'lost reply',
      at: /: CreateKey$/,
      caught: /PendingDeletion/,
    },
  ],
});
