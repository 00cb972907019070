/** Reaches a hosted Klusterlet's managed cluster. Its credentials never appear in a step's result. */
import { connect, kubeconfigOf, messageOf, Namespaces, withDeadline, type Kube } from 'pawl';
import { isSilence, type Contact } from '../domain/contact.ts';
import type { Address } from '../domain/kubeconfigs.ts';
import { Klusterlets, MANAGED_KUBECONFIG, managedNamespace } from '../domain/resource.ts';
import { noneIfUnlistable, Reader } from './reader.ts';
import type { Survey } from './survey.ts';

const TIMEOUT_MS = 10_000;

/** One step's reads of the managed cluster. */
export class Managed extends Reader {
  constructor(
    kube: Kube,
    { klusterlet }: Survey,
    readonly address: Address,
  ) {
    super(kube, klusterlet, managedNamespace(klusterlet));
  }
}

/** `managed` is there if the cluster has answered. */
type Reached = Contact & { managed?: Managed };

async function open(survey: Survey): Promise<Managed | string> {
  const secret = await survey.secret(MANAGED_KUBECONFIG);
  if (!secret) return 'does not exist';
  try {
    const { cluster, user } = survey.entriesOf(secret);
    const kube = connect(await kubeconfigOf('managed', cluster, user)).withSignal(survey.step.signal);
    survey.connection = kube;
    return new Managed(kube, survey, cluster);
  } catch (error) {
    return `has no usable kubeconfig: ${messageOf(error).slice(0, 200)}`;
  }
}

async function probe(managed: Managed, signal: AbortSignal): Promise<Reached> {
  try {
    const [kube, { name }] = [managed.kube.withSignal(signal), managed.klusterlet.metadata];
    const [home, namesakes] = await Promise.all([
      kube.get(Namespaces, { name: managed.home }),
      kube.list(Klusterlets, { fieldSelector: `metadata.name=${name}` }).catch(noneIfUnlistable),
    ]);
    // The two would have the same roles and labels, and each would delete the other's namespace.
    if (namesakes.some((each) => each.metadata.uid !== managed.klusterlet.metadata.uid)) {
      const message = `The managed cluster has its own Klusterlet ${name}: delete that, or give this one another name`;
      return { result: 'Refusing', message };
    }
    if (!home?.metadata.deletionTimestamp) return { result: 'Answering', message: '', managed };
    const message = `Waiting for Namespace ${managed.home} of the managed cluster to finish terminating, to create it again`;
    return { result: 'Terminating', message, managed };
  } catch (error) {
    const problem = messageOf(error).slice(0, 200);
    return signal.aborted || isSilence(error)
      ? { result: 'Silent', message: `The managed cluster does not answer: ${problem}` }
      : {
          result: 'Refusing',
          message: `Secret ${MANAGED_KUBECONFIG} does not work on the managed cluster: ${problem}`,
        };
  }
}

export function contactOf(survey: Survey): Promise<Reached> {
  return survey.once('contact', async (): Promise<Reached> => {
    const opened = await open(survey);
    if (typeof opened === 'string')
      return { result: 'NoKubeconfig', message: `Secret ${survey.home}/${MANAGED_KUBECONFIG} ${opened}` };
    const reached = await withDeadline(survey.step.signal, TIMEOUT_MS, (signal) => probe(opened, signal));
    survey.step.signal.throwIfAborted();
    return reached;
  });
}
