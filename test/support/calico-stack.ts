// Nodes and pods for Calico's tests, on any API server.
import { MACHINE_KINDS } from '../../controllers/calico-node/domain/machine.ts';
import { standInCrd } from '../../domain/crd.ts';
import { Nodes, Pods } from '../../domain/kubernetes.ts';
import { installCrds } from '../../sandbox/sandbox.ts';
import { Installation } from './pawl.ts';
import { Workflow } from './workflow.ts';

/** For an API server with no controllers, where nothing makes service accounts. */
export const BARE = { 'disable-admission-plugins': 'TaintNodesByCondition,ServiceAccount' };

export class Cluster {
  constructor(
    public kube,
    public namespace = 'default',
  ) {}

  /** Unschedulable, so that no other test's pods land on it. */
  addNode(name, metadata = {}, status = {}) {
    return this.kube.create(Nodes, {
      metadata: { name, ...metadata },
      spec: { unschedulable: true },
      status,
    });
  }

  async removeNode(name) {
    await this.kube.delete(Nodes, (await this.kube.get(Nodes, { name })).metadata);
  }

  async addPod(name, nodeName, ...addresses) {
    const metadata = { namespace: this.namespace, name };
    await this.kube.create(Pods, {
      metadata,
      spec: { nodeName, containers: [{ name: 'app', image: 'app' }] },
    });
    if (addresses.length > 0) await this.report(name, ...addresses);
  }

  report(name, ...addresses) {
    const status = { podIP: addresses[0], podIPs: addresses.map((ip) => ({ ip })) };
    return this.kube.patch(Pods, { namespace: this.namespace, name }, { status }, 'status');
  }

  installKubeVirt() {
    return installCrds(
      this.kube,
      MACHINE_KINDS.map((type) => standInCrd(type)),
    );
  }

  addMachine(name, kind = 'VirtualMachine') {
    const type = MACHINE_KINDS.find((each) => each.kind === kind);
    return this.kube.create(type, { metadata: { namespace: this.namespace, name } });
  }

  async removeMachine(name) {
    for (const type of MACHINE_KINDS) {
      const found = await this.kube.get(type, { namespace: this.namespace, name });
      if (found) await this.kube.delete(type, found.metadata);
    }
  }

  async removePod(name) {
    await this.kube.delete(
      Pods,
      (await this.kube.get(Pods, { namespace: this.namespace, name })).metadata,
      0,
    );
  }
}

/** With no selector, under which this controller would only report. */
export class CalicoInstallation extends Installation {
  controller = 'calico-node';

  constructor(env, flags = []) {
    super(['--selector=', ...flags], env);
  }

  node = (name) => new Workflow(this.temporal, `${this.name}/caliconode/${name}`);
  get datastore() {
    return new Workflow(this.temporal, `${this.name}/calicodatastore`);
  }
}
