/** KubeVirt's virtual machines. Their addresses outlive their pods, so that a restart or a migration keeps them. */
import { resourceType, type Labels } from '../kubernetes.ts';

export const VirtualMachines = resourceType('kubevirt.io/v1', 'VirtualMachine', 'virtualmachines');
const Instances = resourceType('kubevirt.io/v1', 'VirtualMachineInstance', 'virtualmachineinstances');

/** A machine exists while either does, under the same name: a stopped one has no instance, and an instance can stand alone. */
export const MACHINE_KINDS = [VirtualMachines, Instances];

/** `uninstalled` is absent because the cluster serves no KubeVirt API. An error means that it cannot be told. */
export type MachineFacts = 'exists' | 'absent' | 'uninstalled' | Error;

export interface MachineOwner {
  /** `namespace/name`. */
  machine: string;
  /** The pods that run it, as `namespace/name`: none while it is stopped, and two during a migration. */
  launchers: string[];
}

/** A handle is `NETWORK.vmi.NAMESPACE.NAME`, unless that was too long and has been hashed. */
function machineInHandle(handle: string): string | undefined {
  const readings = [...handle.matchAll(/(?=\.vmi\.([a-z0-9-]+)\.([a-z0-9.-]+)$)/g)];
  // A network and a name may both contain dots, and a wrong guess would find no machine.
  return readings.length === 1 ? readings[0]?.slice(1).join('/') : undefined;
}

function keysIn(owners: Labels[], attribute: string): string[] {
  return owners.flatMap(({ namespace, [attribute]: name }) =>
    namespace && name ? `${namespace}/${name}` : [],
  );
}

/** `owners` are an address's sets of attributes. The CNI clears each when its pod ends, which leaves only the handle. */
export function machineOf(handle: string, owners: Labels[]): MachineOwner | undefined {
  const machine = owners.length > 0 ? keysIn(owners, 'vmi-name')[0] : machineInHandle(handle);
  return machine ? { machine, launchers: keysIn(owners, 'pod') } : undefined;
}
