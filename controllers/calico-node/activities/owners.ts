/** Reads the pods and virtual machines that own addresses. A failed read is returned, not thrown, and keeps the address. */
import { eachOf, hasCode, keyText, messageOf, Pods, type Kube } from 'pawl';
import { podsOf, type Allocation } from '../domain/block.ts';
import { runningLauncher } from '../domain/verdict.ts';
import { aliasesOf, isHashed, MACHINE_KINDS, type MachineFacts } from '../domain/machine.ts';
import { evidenceOfLeak, podKey, readPod, type PodFacts } from '../domain/pod.ts';
import { presenceOf, type NodeState } from '../domain/state.ts';

export const notLookedFor = (): Error => new Error('it was not looked for');

/** One list from the API server's cache clears the pods that use their addresses. Every other pod is read live. */
export async function readPods(
  kube: Kube,
  state: NodeState,
  allocations: Allocation[],
): Promise<NodeState['pod']> {
  const node = presenceOf(state) === 'present' ? state.node?.kubernetesName : undefined;
  const uses = allocations.flatMap((each) => podsOf(each).map((pod) => ({ pod, address: each.address })));
  const listed =
    node && uses.length > 0 ? await kube.listCached(Pods, { fieldSelector: `spec.nodeName=${node}` }) : [];
  const cached = new Map(listed.map((pod) => [keyText(pod.metadata), readPod(pod)]));
  const suspected = uses.filter(({ pod, address }) => evidenceOfLeak({ address }, node, cached.get(pod)));

  const pods = new Map<string, PodFacts | Error | undefined>(cached);
  await eachOf(new Set(suspected.map(({ pod }) => pod)), async (key) => {
    try {
      const pod = await kube.get(Pods, podKey(key));
      pods.set(key, pod && readPod(pod));
    } catch (error) {
      pods.set(key, new Error(messageOf(error), { cause: error }));
    }
  });
  return (key) => (pods.has(key) ? pods.get(key) : notLookedFor());
}

async function listAliases(kube: Kube): Promise<Set<string>> {
  const aliases = new Set<string>();
  for (const kind of MACHINE_KINDS) {
    if (!(await kube.serves(kind))) continue;
    await kube.each(kind, {}, ({ metadata }) => aliasesOf(metadata).forEach((alias) => aliases.add(alias)));
  }
  return aliases;
}

/** Reads a machine by name. A hashed name must be compared with every machine's hash, so it costs one list of them all. */
function machineReader(kube: Kube): (alias: string) => Promise<MachineFacts> {
  let served: Promise<boolean[]> | undefined;
  let listed: Promise<Set<string>> | undefined;
  return async (alias) => {
    try {
      // Discovery needs no permission, so a cluster without KubeVirt needs no permission for its kinds.
      served ??= eachOf(MACHINE_KINDS, (kind) => kube.serves(kind));
      if (!(await served).includes(true)) return 'uninstalled';
      if (isHashed(alias)) return (await (listed ??= listAliases(kube))).has(alias) ? 'exists' : 'absent';
      for (const kind of MACHINE_KINDS) if (await kube.getMetadata(kind, podKey(alias))) return 'exists';
      return 'absent';
    } catch (error) {
      const plurals = MACHINE_KINDS.map(({ plural }) => plural).join(' and ');
      const verb = isHashed(alias) ? 'list' : 'get';
      const fix = hasCode(error, 403) ? `let the worker ${verb} ${plurals} of kubevirt.io: ` : '';
      return new Error(fix + messageOf(error), { cause: error });
    }
  };
}

/** Reads only the machines that have no running pod, so `state.pod` must be filled in first. */
export async function readMachines(
  kube: Kube,
  state: NodeState,
  allocations: Allocation[],
): Promise<NodeState['machine']> {
  const idle = allocations.flatMap((each) => (runningLauncher(state, each) ? [] : (each.machine ?? [])));
  const machines = new Map<string, MachineFacts>();
  const read = machineReader(kube);
  await eachOf(new Set(idle), async (alias) => {
    machines.set(alias, await read(alias));
  });
  return (alias) => machines.get(alias) ?? notLookedFor();
}
