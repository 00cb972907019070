/** One check of a Cluster: its desired state, and the connections and cached reads that its tasks share. */
import {
  allOf,
  messageOf,
  Pods,
  readClusterUid,
  selectorText,
  type Kube,
  type KubeObject,
  type ResourceType,
} from 'pawl';
import type { Aws } from '../clients/aws.ts';
import type { Address, Connection, DataPlanes } from '../clients/data-planes.ts';
import { pdByProxy, whyPdIsDown, withPdByGateway, type PdApi } from '../clients/pd.ts';
import type { Blueprint } from '../domain/blueprint.ts';
import { inNamespace } from '../domain/compare.ts';
import { isOpen } from '../domain/features.ts';
import type { LiveDatabase } from '../domain/holds.ts';
import { namesOf, ownOrAbsent, type Names } from '../domain/names.ts';
import type { Operator, OperatorObjects } from '../domain/operator.ts';
import { operatorOf } from '../domain/operators.ts';
import type { PdAnswer } from '../domain/pd.ts';
import { assertSamePlane, type Place } from '../domain/place.ts';
import type { Account, RevisionSpec } from '../domain/references.ts';
import { Refusal } from '../domain/refusal.ts';
import type { Cluster, Status, Warning } from '../domain/resource.ts';
import { perComponent, type PerComponent, type PlaneSpec } from '../domain/schema.ts';
import type { CheckSettings } from '../domain/settings.ts';
import type { DatabasePod } from '../domain/versions.ts';

/** The clients and settings that a worker or a dry run uses for every Cluster. */
export interface Means {
  /** The control plane, which holds the Cluster. */
  control: Kube;
  planes: DataPlanes;
  settings: CheckSettings & { tidbSettleTime: number };
  signal: AbortSignal;
  /** Stays the same across the attempts at one step. */
  nonce?: string;
  /** Records an Event on the Cluster, and logs it. It never fails. */
  announce: (reason: string, message: string) => Promise<void>;
}

export interface Inputs {
  planeSpec: PlaneSpec;
  revision: RevisionSpec;
  account?: Account;
  cloudCluster?: Place['cloudCluster'];
  /** Absent if the data plane is the control plane. */
  address?: Address;
}

export class Survey implements Blueprint {
  readonly names: Names;
  readonly operator: Operator;
  readonly planeSpec: PlaneSpec;
  readonly revision: RevisionSpec;
  /** What tasks have found out, for the status. */
  facts: Status = {};
  readonly warnings: Warning[] = [];
  #connection?: Connection;
  #operatorServed = false;
  #planeUid?: string;
  #objects?: Promise<OperatorObjects>;
  #pods?: Promise<PerComponent<DatabasePod[]>>;
  #pd?: Promise<PdAnswer>;

  constructor(
    private readonly stored: Cluster,
    readonly inputs: Inputs,
    readonly means: Means,
  ) {
    this.names = namesOf(stored);
    this.operator = operatorOf(stored);
    this.planeSpec = inputs.planeSpec;
    this.revision = inputs.revision;
  }

  /** The Cluster as it was read, including its resourceVersion, with `facts` merged into its status. */
  get cluster(): Cluster {
    return { ...this.stored, status: { ...this.stored.status, ...this.facts } };
  }

  learn(facts: Status | undefined): void {
    this.facts = { ...this.facts, ...facts };
  }

  /**
   * Call this before using the data plane or the cloud. It refuses a data plane other than the recorded one, and
   * resolves with whether the data plane serves the operator's API.
   */
  async connect(): Promise<boolean> {
    if (this.#connection) return this.#operatorServed;
    const { control, planes, signal } = this.means;
    const probe = async (kube: Kube): Promise<Connection> => {
      this.#operatorServed = await kube.serves(this.operator.objects[0].type);
      this.#planeUid = await readClusterUid(kube);
      return { kube };
    };
    const { address } = this.inputs;
    const connection = await (address ? planes.connect(address, signal, probe) : probe(control));
    if (connection.kube) assertSamePlane(this.stored, this.place);
    this.#connection = connection;
    return this.#operatorServed;
  }

  get place(): Place {
    return { cloudCluster: this.inputs.cloudCluster, planeUid: this.#planeUid };
  }

  /** True only if the cloud says that the Kubernetes cluster does not exist, not if it is unreachable. */
  get planeIsGone(): boolean {
    return this.#connection !== undefined && !this.#connection.kube;
  }

  get plane(): Kube {
    if (!this.#connection?.kube) throw new Error('the data plane is not connected');
    return this.#connection.kube;
  }

  get aws(): Aws {
    if (!this.#connection?.aws) throw new Error('AWS is not connected');
    return this.#connection.aws;
  }

  get vpcId(): string | undefined {
    return this.#connection?.vpcId;
  }

  /** The operator's objects, whoever owns them. */
  operatorObjects(): Promise<OperatorObjects> {
    return (this.#objects ??= allOf(
      this.operator.objects.map(({ type, name }) => this.plane.get(type, inNamespace(this.names, name))),
    ));
  }

  /** What the operator has been asked for. It refuses objects that are not ours. */
  async liveDatabase(): Promise<LiveDatabase> {
    const objects = await this.operatorObjects();
    const own = this.operator.objects.map(({ type }, index) => ownOrAbsent(this.names, type, objects[index]));
    return this.operator.read(own);
  }

  /** The pods or claims that the operator has made. */
  async byComponent<T extends KubeObject>(type: ResourceType<T>): Promise<PerComponent<T[]>> {
    const { names, operator, plane } = this;
    const labelSelector = selectorText({ matchLabels: operator.podLabels() });
    const all = await plane.list(type, { namespace: names.namespace, labelSelector });
    return perComponent((component) => {
      const labels = Object.entries(operator.podLabels(component));
      return all.filter(({ metadata }) => labels.every(([key, value]) => metadata.labels?.[key] === value));
    });
  }

  pods(): Promise<PerComponent<DatabasePod[]>> {
    return (this.#pods ??= this.byComponent<DatabasePod>(Pods));
  }

  pd(): Promise<PdAnswer> {
    return (this.#pd ??= this.withPd((pd) => pd.report()).catch((error: unknown) => {
      this.means.signal.throwIfAborted();
      if (error instanceof Refusal) throw error;
      // A gateway's own 500 or 503 cannot be told from PD's.
      const why = this.means.settings.tidbPdRoute === 'api-server' ? whyPdIsDown(error) : undefined;
      return { unreachable: why ?? messageOf(error), down: why !== undefined };
    }));
  }

  async withPd<T>(work: (pd: PdApi) => Promise<T>): Promise<T> {
    const { settings, signal } = this.means;
    const { tidbPdRoute, tidbPdGatewayCaFile: caFile, tidbPdGatewayTokenFile: tokenFile } = settings;
    const { namespace } = this.names;
    if (tidbPdRoute === 'api-server')
      return work(pdByProxy(this.plane, { namespace, name: this.operator.pdService }, signal));
    if (!caFile || !tokenFile) {
      throw new Refusal(
        'Invalid',
        '--tidb-pd-route gateway needs --tidb-pd-gateway-ca-file and --tidb-pd-gateway-token-file',
      );
    }
    const kong = isOpen(settings.tidbGates, 'UseProxyGatewayIngress', this.stored);
    const name = kong ? 'clustergateway-kong-proxy' : 'proxy-cluster-proxy';
    const service = { namespace: 'tidb-admin', name };
    return withPdByGateway(this.plane, namespace, { service, caFile, tokenFile }, signal, work);
  }
}
