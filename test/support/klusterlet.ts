import { Klusterlets } from '../../controllers/klusterlet/domain/resource.ts';
import {
  ClusterRoleBindings,
  ClusterRoles,
  Deployments,
  Namespaces,
  RoleBindings,
  Roles,
  Secrets,
  ServiceAccounts,
} from '../../domain/kubernetes.ts';
import { eventually } from './eventually.ts';
import { kube as shared, unique } from './stack.ts';
import { Workflow } from './workflow.ts';

export const CREATED_BY = 'open-cluster-management.io/created-by-klusterlet';
export const ADDONS = 'open-cluster-management-agent-addon';
export const [HUB, BOOTSTRAP] = ['hub-kubeconfig-secret', 'bootstrap-hub-kubeconfig'];
export const SINGLETON = { deployOption: { mode: 'Singleton' } };
export const [HOSTED, SINGLETON_HOSTED] = ['Hosted', 'SingletonHosted'].map((mode) => ({
  deployOption: { mode },
}));
/** The spec that turns these registration gates on. */
export const gatesOn = (...features) => ({
  featureGates: features.map((feature) => ({ feature, mode: 'Enable' })),
});
const KINDS = [ServiceAccounts, ClusterRoles, ClusterRoleBindings, Roles, RoleBindings, Deployments];

/** A Klusterlet for cluster `c1`, by default with an agent namespace of its own. */
export class Edge {
  name = unique('k');
  namespace = `open-cluster-management-${this.name}`;
  /** If it is hosted, its namespace in the managed cluster. */
  managedNamespace = this.namespace;

  kube = shared;

  constructor(public installation?) {}

  get workflow() {
    return new Workflow(this.installation.temporal, `${this.installation.name}/klusterlet/${this.name}`);
  }

  async create(spec = {}, metadata = {}) {
    const hosted = spec.deployOption?.mode.endsWith('Hosted');
    const full = { namespace: hosted ? this.managedNamespace : this.namespace, clusterName: 'c1', ...spec };
    this.managedNamespace = full.namespace;
    this.namespace = hosted ? this.name : full.namespace;
    await this.kube.create(Klusterlets, {
      metadata: { name: this.name, labels: this.installation?.labels, ...metadata },
      spec: full,
    });
    return this;
  }

  async install(spec = {}) {
    await this.create(spec);
    await this.has({ Applied: 'True KlusterletApplied', HubConnectionDegraded: expect.any(String) });
    return this;
  }

  get = () => this.kube.get(Klusterlets, this);
  edit = (spec) => this.kube.patch(Klusterlets, this, { spec });
  annotate = (annotations) => this.kube.patch(Klusterlets, this, { metadata: { annotations } });
  key = (name: string) => ({ namespace: this.namespace, name });
  agent = (suffix: string) => this.kube.get(Deployments, this.key(`${this.name}-${suffix}`));
  args = async (suffix: string) => (await this.agent(suffix)).spec.template.spec.containers[0].args;
  putSecret = (name: string, stringData) =>
    this.kube.apply(Secrets, { metadata: this.key(name), stringData });

  /** Asserts conditions of the present generation, each given as "status reason", and returns them all. */
  async shows(expected) {
    const { metadata, status } = await this.get();
    const current = status.conditions.filter((each) => each.observedGeneration === metadata.generation);
    expect(
      Object.fromEntries(current.map((each) => [each.type, `${each.status} ${each.reason}`])),
    ).toMatchObject(expected);
    return Object.fromEntries(current.map((condition) => [condition.type, condition]));
  }

  /** Waits until the Klusterlet shows these conditions. */
  has(expected) {
    return eventually(() => this.shows(expected));
  }

  /** Every object with its label, by "Kind namespace/name", with its own name replaced by N. */
  async objects(kube = this.kube) {
    const lists = KINDS.map(async (type) =>
      (await kube.list(type, { labelSelector: `${CREATED_BY}=${this.name}` })).map((object) => [
        `${type.kind} ${object.metadata.namespace ?? ''}/${object.metadata.name}`.replaceAll(this.name, 'N'),
        object,
      ]),
    );
    return Object.fromEntries((await Promise.all(lists)).flat());
  }

  async remove() {
    await this.kube.delete(Klusterlets, (await this.get()).metadata);
    await eventually(async () => expect(await this.get()).toBeUndefined());
  }
}

/** Whether a namespace is there and not being deleted. */
export async function isActive(name: string, kube = shared) {
  const namespace = await kube.get(Namespaces, { name });
  return namespace !== undefined && !namespace.metadata.deletionTimestamp;
}
