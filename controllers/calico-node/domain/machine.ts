/** KubeVirt's virtual machines. Their addresses outlive their pods, so that a restart or a migration keeps them. */
import { createHash } from 'node:crypto';
import { keyText, resourceType, type Key, type Labels } from 'pawl';

const VirtualMachines = resourceType('kubevirt.io/v1', 'VirtualMachine', 'virtualmachines');
const Instances = resourceType('kubevirt.io/v1', 'VirtualMachineInstance', 'virtualmachineinstances');

/** A machine exists while either kind has its name. A stopped machine has no instance, and an instance can stand alone. */
export const MACHINE_KINDS = [VirtualMachines, Instances];

/** `uninstalled` means that the cluster serves no KubeVirt API. An error means that the machine could not be read. */
export type MachineFacts = 'exists' | 'absent' | 'uninstalled' | Error;

/** How much of a handle's hash is compared, since Calico truncates the hash to fit. A false match only keeps an address. */
const HASH_LENGTH = 8;

export interface MachineOwner {
  /** Each alias that the machine may have: `namespace/name`, or `_HASH`. Only an ambiguous handle gives several. */
  machine: string[];
  /** The pods that run the machine, as `namespace/name`: none while it is stopped, and two during a migration. */
  launchers: string[];
}

/** The two ways in which an address can name this machine. */
export function aliasesOf(key: Key): string[] {
  const hash = createHash('sha256')
    .update(`${key.namespace ?? ''}.${key.name}`)
    .digest('base64url');
  return [keyText(key), `_${hash.slice(0, HASH_LENGTH)}`];
}

export function isHashed(alias: string): boolean {
  return alias.startsWith('_');
}

/** A handle is `NETWORK.vmi.NAMESPACE.NAME`, or `NETWORK.vmi._HASH` if that would be too long. */
function aliasesIn(handle: string): string[] {
  const hash = /\.vmi\._([\w-]+)$/.exec(handle)?.[1];
  if (hash) return hash.length < HASH_LENGTH ? [] : [`_${hash.slice(0, HASH_LENGTH)}`];
  // A network and a name may both contain ".vmi.", so every reading counts.
  const readings = [...handle.matchAll(/(?=\.vmi\.([a-z0-9-]+)\.([a-z0-9.-]+)$)/g)];
  return readings.map((reading) => reading.slice(1).join('/'));
}

function keysIn(owners: Labels[], attribute: string): string[] {
  return owners.flatMap(({ namespace, [attribute]: name }) =>
    namespace && name ? `${namespace}/${name}` : [],
  );
}

/** `owners` are an address's sets of attributes. The CNI clears a set when its pod ends, which leaves only the handle. */
export function machineOf(handle: string, owners: Labels[]): MachineOwner | undefined {
  const machine = owners.length > 0 ? [...new Set(keysIn(owners, 'vmi-name'))] : aliasesIn(handle);
  return machine.length > 0 ? { machine, launchers: keysIn(owners, 'pod') } : undefined;
}
