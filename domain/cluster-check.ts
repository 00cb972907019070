/** What a command may do when it cannot tell whether a workflow is of the kubeconfig's cluster. */
import type { Signal } from './lifecycle.ts';

/** What chose a cluster: `--kubeconfig` or `--context`, kubectl's defaults (KUBECONFIG among them), or nothing. */
export type ChosenBy = 'setting' | 'default' | 'nothing';

/**
 * Without a kubeconfig there is nothing to check against. A default kubeconfig may be unrelated to the command, so it
 * blocks only `resume`, the one signal that restarts work that a person stopped.
 */
export function maySignalUnchecked(signal: Signal, chosenBy: ChosenBy): boolean {
  return chosenBy === 'nothing' || (chosenBy === 'default' && signal !== 'resume');
}
