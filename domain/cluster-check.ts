/** What a command may do when it cannot tell whether a workflow is of the kubeconfig's cluster. */
import type { Signal } from './lifecycle.ts';

/** What chose a cluster: `--kubeconfig` or `--context`, kubectl's defaults (KUBECONFIG among them), or nothing. */
export type ChosenBy = 'setting' | 'default' | 'nothing';

/**
 * With no kubeconfig, the cluster name is all that the user has said. A default kubeconfig may have nothing to do
 * with the command, so it holds back only `resume`: the one signal that allows what a person has stopped.
 */
export function maySignalUnchecked(signal: Signal, chosenBy: ChosenBy): boolean {
  return chosenBy === 'nothing' || (chosenBy === 'default' && signal !== 'resume');
}
