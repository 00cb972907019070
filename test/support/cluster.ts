import { createHash } from 'node:crypto';
import { BR_V1, BR_V2, GROUPS, TidbClusters } from '../../controllers/cluster/domain/kinds.ts';
import { placementOf } from '../../controllers/cluster/domain/pools.ts';
import { Networks } from '../../controllers/cluster/domain/references.ts';
import { Clusters } from '../../controllers/cluster/domain/resource.ts';
import { Services } from '../../domain/kubernetes.ts';
import { Events, keyText, Namespaces, Secrets, Volumes } from '../../domain/kubernetes.ts';
import { approvalPatch, gateId } from '../../domain/approval.ts';
import { flag, on } from './cluster-objects.ts';
import { eventually } from './eventually.ts';
import { createNamespace, kube, unique } from './stack.ts';
import { Workflow } from './workflow.ts';

export { flag, on };
export const PD = 'sandbox.pawl.dev/pd';
export const BR = 'sandbox.pawl.dev/br';
export const DEAD = 'sandbox.pawl.dev/dead-store';
export const REPLACE = 'cloud.pawl.dev/replace-store';
export const OPERATORS = { v1: {}, v2: on('operator-v2') };
export const BUCKET = { location: 's3://acme/tidb', region: 'us-east-1' };
export const EVERYTHING = {
  dataRetention: 'Delete',
  tikv: { machineType: 'large' },
  service: { type: 'Public', allowedCIDRs: ['192.0.2.0/24'] },
};
export const ENCRYPTED = on('at-rest-encryption');

/** A Cluster named `shop`, in a namespace of its own. */
export class Shop {
  name: string;
  namespace: string;
  /** Known once it has been adopted. */
  id: string;
  /** Its security group's, for a test that intercepts calls about that. */
  groupId?: string;
  target;

  /** Set if it reuses another Cluster's volumes. */
  reuse?: { name: string; id: string };

  constructor(
    public site,
    suffix?: string,
    name = 'shop',
  ) {
    this.name = name;
    this.namespace = suffix ? `${site.name}-${suffix}` : unique(site.name);
  }

  /** Makes what the Cluster will refer to. With `network`, that includes a Network in that phase. */
  static async prepare(site, provider = 'kubernetes', network?: string, { suffix, zones } = {}) {
    const shop = new this(site, suffix);
    await createNamespace(shop.namespace);
    if (provider === 'kubernetes') await shop.putKubeconfig(site.plane.kubeconfig);
    const kubernetes =
      provider === 'kubernetes'
        ? { provider, kubeconfigSecretRef: { name: 'plane', key: 'kubeconfig' } }
        : await site.target(provider, shop.namespace, zones);
    shop.target = network === undefined ? { kubernetes } : { networkName: 'net' };
    if (network === undefined) return shop;
    await kube.create(Networks, { metadata: shop.key('net'), spec: kubernetes });
    await shop.setNetwork(network);
    return shop;
  }

  static async running(site, provider?: string, spec = {}, annotations = {}) {
    const shop = await (await this.prepare(site, provider)).create(spec, annotations);
    await shop.synced();
    return shop;
  }

  async create({ pd = {}, tikv = {}, tidb = {}, ...spec } = {}, annotations = {}, labels = {}) {
    const { installation } = this.site;
    const size = { cpu: 2, memory: '4Gi' };
    const { metadata } = await kube.create(Clusters, {
      metadata: { ...this.key(this.name), labels: { ...installation?.labels, ...labels }, annotations },
      spec: {
        version: 'v8.5.2',
        configRevisionRef: { name: this.site.name },
        pd: { replicas: 1, ...size, storage: { size: '10Gi' }, ...pd },
        tikv: { replicas: 3, ...size, storage: { size: '100Gi' }, ...tikv },
        tidb: { replicas: 1, ...size, ...tidb },
        ...this.target,
        ...spec,
      },
    });
    this.id =
      annotations['cloud.pawl.dev/id'] ?? createHash('sha256').update(metadata.uid).digest('hex').slice(0, 8);
    return this;
  }

  /** Another Cluster in the same namespace and on the same data plane. It is not created yet. */
  sibling(name: string) {
    const other = new this.constructor(this.site, this.namespace.slice(this.site.name.length + 1), name);
    return Object.assign(other, { target: this.target });
  }

  /** Creates a Cluster that is to reuse this one's volumes. */
  heir(name: string, spec = {}, annotations = {}) {
    const reuse = { name: this.name, id: this.id };
    return Object.assign(this.sibling(name), { reuse }).create({ ...spec, reuse }, annotations);
  }

  get base() {
    return `pawl-${this.id}`;
  }

  /** Its namespace on the data plane. */
  get home() {
    const { name, id } = this.reuse ?? this;
    return `tidb-${name}-${id}`;
  }

  get workflow() {
    const { temporal, name } = this.site.installation;
    return new Workflow(temporal, `${name}/cluster/${this.namespace}/${this.name}`);
  }

  key = (name: string) => ({ namespace: this.namespace, name });
  get = () => kube.get(Clusters, this);
  status = async () => (await this.get()).status;
  edit = (spec) => kube.patch(Clusters, this, { spec });
  annotate = (annotations) => kube.patch(Clusters, this, { metadata: { annotations } });
  putKubeconfig = (kubeconfig) =>
    kube.apply(Secrets, { metadata: this.key('plane'), stringData: { kubeconfig } });
  setNetwork = (phase) => kube.patch(Networks, this.key('net'), { status: { phase } }, 'status');
  onPlane = (type, name: string) => kube.get(type, { namespace: this.home, name });
  service = () => this.onPlane(Services, 'db-sql');
  /** Reads PD's API, or with `body` writes to it, as an administrator with pd-ctl would. */
  askPd(path: string, body?: object) {
    const url = `/${this.home}/pd/api/v1/${path}`;
    return body ? this.site.planeKube.postPath(url, body) : this.site.planeKube.getPath(url);
  }

  /** Its operator's Backups or Restores, oldest first, each with its `type`. */
  async brObjects(kind = 'backups') {
    const flags = (await this.get())?.metadata.annotations ?? {};
    const type = (flags[flag('operator-v2')] ? BR_V2 : BR_V1)[kind];
    const number = ({ metadata }) => Number(/\d*$/.exec(metadata.name)[0]);
    const found = await kube.list(type, { namespace: this.home });
    return found.map((each) => ({ ...each, type })).sort((a, b) => number(a) - number(b));
  }

  backupNames = async () => (await this.brObjects()).map(({ metadata }) => metadata.name);
  requestBackup = (id: string) => this.annotate({ 'cloud.pawl.dev/backup-request': id });
  putSecret = (name: string, stringData, type?: string) =>
    kube.apply(Secrets, { metadata: this.key(name), stringData, type });

  /** Stores what `pawl approve` would, for a step such as "delete the data". */
  async approveWithoutBackup(step: string) {
    const cluster = await this.get();
    const revision = `${step}, generation ${cluster.metadata.generation}`;
    const gate = gateId(cluster, { action: `${step} without a last backup`, revision });
    await kube.patch(Clusters, this, { metadata: approvalPatch(gate, 'a test') });
  }

  hasHome = async () => (await kube.get(Namespaces, { name: this.home })) !== undefined;
  volumes = async () =>
    (await kube.list(Volumes)).filter(({ spec }) => spec.claimRef?.namespace === this.home);
  /** By `namespace/name`, the root password and each copy of it that was kept. */
  async passwords() {
    const secrets = await kube.list(Secrets, { labelSelector: `cloud.pawl.dev/id=${this.id}` });
    return Object.fromEntries(
      secrets
        .filter(({ data }) => data.password)
        .map(({ metadata, data }) => [keyText(metadata), atob(data.password)]),
    );
  }

  delete = async () => kube.delete(Clusters, (await this.get()).metadata);
  /** Patient, since it waits for Kubernetes to remove a namespace. */
  gone() {
    return this.until(async () => {
      const left = await this.get();
      if (left) throw new Error(`the Cluster is still there: ${JSON.stringify(left.status.conditions)}`);
    }, 150_000);
  }

  /** Waits until at most its namespace is left, which Kubernetes takes 5 s or more to remove. */
  dismantled() {
    return this.until(async () => {
      if (await this.get()) await this.shows('Synced=False/Deleting', /^(namespace: |Nothing is left)/);
    });
  }

  async remove() {
    await this.delete();
    await this.gone();
  }

  /** What the operator has been asked for, whichever its version. */
  async asked() {
    const v1 = await this.onPlane(TidbClusters, 'db');
    if (v1) return { version: v1.spec.version, tikv: v1.spec.tikv.replicas, tidb: v1.spec.tidb.replicas };
    const [tikv, tidb] = await Promise.all(['tikv', 'tidb'].map((name) => this.onPlane(GROUPS[name], name)));
    return (
      tikv && { version: tikv.spec.template.spec.version, tikv: tikv.spec.replicas, tidb: tidb.spec.replicas }
    );
  }

  async tolerations(component = 'tikv') {
    const v1 = await this.onPlane(TidbClusters, 'db');
    const group = await this.onPlane(GROUPS[component], component);
    return (v1?.spec[component] ?? group?.spec.template.spec.overlay.pod.spec)?.tolerations;
  }

  /** The set of pools that the operator is told to use. */
  slot = async (component?: string) => placementOf(await this.tolerations(component))?.slot;

  until(check, timeoutMs?: number) {
    return eventually(check, timeoutMs);
  }

  /** Throws unless the present generation has this condition, given as "Synced=False/Reason". Returns the status. */
  async shows(expected: string, message = /./) {
    const { metadata, status } = await this.get();
    const current = (status.conditions ?? []).filter(
      (each) => each.observedGeneration === metadata.generation,
    );
    const texts = Object.fromEntries(
      current.map((each) => [`${each.type}=${each.status}/${each.reason}`, each.message]),
    );
    // Not `expect`, whose failures are too costly to poll with.
    if (!message.test(texts[expected] ?? ''))
      throw new Error(`expected ${expected} ${message}, not ${JSON.stringify(texts)}`);
    return status;
  }

  has = (expected: string, message?: RegExp) => this.until(() => this.shows(expected, message));
  synced = () => this.has('Synced=True/ReconcileSuccess');

  async events(reason?: string) {
    const all = await kube.list(Events, { namespace: this.namespace });
    return all.filter(
      (event) => event.involvedObject.name === this.name && (!reason || event.reason === reason),
    );
  }

  /** What Pawl has written for it so far, to Kubernetes and to AWS. */
  writes() {
    const { control, planeRequests, aws } = this.site;
    const about = (text: string) => text.includes(this.namespace) || text.includes(this.id);
    const requests = control?.seen(/^(?!GET)/) ?? [];
    return [
      ...requests.filter(({ url, body }) => about(url + body)).map(({ method, url }) => `${method} ${url}`),
      ...planeRequests.filter((line) => !line.startsWith('GET') && about(line)),
      ...(aws?.calls ?? [])
        .filter(({ action, text }) => isAwsWrite(action) && about(text))
        .map(({ action }) => action),
    ];
  }

  /** Answers its AWS calls of one action, until the returned function is called. */
  intercept(action: string, answer) {
    const about = (text) =>
      [this.namespace, this.id, this.groupId].some((part) => part && text.includes(part));
    const rule = (call) => (call.action === action && about(call.text) ? answer(call) : undefined);
    this.site.aws.rules.add(rule);
    return () => this.site.aws.rules.delete(rule);
  }

  count = (action: string) => this.writes().filter((each) => each === action).length;

  /** Every credential that Pawl has handled for it: as it is stored, and in base64. */
  async secrets() {
    const { plane, aws, google } = this.site;
    const value = async (name, field) => atob((await kube.get(Secrets, this.key(name))).data[field]);
    const own = [
      await value('shop-root', 'password'),
      (await value('shop-token-auth', 'private-key.pem')).split('\n')[10],
    ];
    const token = JSON.parse(plane.kubeconfig).users[0].user.token;
    return [...own, token, ...(aws?.secrets ?? []), ...google.tokens].flatMap((each) => [each, btoa(each)]);
  }

  /** Its workflow's whole history, as text. */
  async history() {
    const events = (await this.workflow.runs()).flat();
    return events.map((event) => Buffer.from(event.constructor.encode(event).finish())).join('\n');
  }

  /** Its things in AWS. */
  async inAws() {
    const { ec2, eks, kms } = this.site.console;
    const clusterName = this.namespace;
    const { nodegroups = [] } = await eks.listNodegroups({ clusterName }).catch(() => ({}));
    const pools = nodegroups.map(
      async (nodegroupName) => (await eks.describeNodegroup({ clusterName, nodegroupName })).nodegroup,
    );
    const { SecurityGroups } = await ec2.describeSecurityGroups({
      Filters: [{ Name: 'group-name', Values: [this.base] }],
    });
    const keys = (await kms.listKeys({})).Keys.map(
      async ({ KeyId }) => (await kms.describeKey({ KeyId })).KeyMetadata,
    );
    return {
      pools: await Promise.all(pools),
      groups: SecurityGroups,
      keys: (await Promise.all(keys)).filter(({ Description }) => Description.includes(this.namespace)),
      aliases: (await kms.listAliases({})).Aliases.filter(
        ({ AliasName }) => AliasName === `alias/${this.base}`,
      ),
    };
  }
}

export const isAwsWrite = (action: string) => !/^(Describe|List|Get|AssumeRole)/.test(action);
