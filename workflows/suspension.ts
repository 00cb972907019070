/** Holds back a controller's pass while its resource is suspended, or a person's signal is not yet stored in Kubernetes. */
import { CancellationScope } from '@temporalio/workflow';
import type { Conclusion } from '../domain/lifecycle.ts';
import type { Hooks, PassFunction } from './pass.ts';
import { Halt, type RunningPass } from './running-pass.ts';

export async function unlessSuspended<S, M>(
  pass: RunningPass<S, M>,
  body: PassFunction<S, M>,
  { onSuspend }: Hooks<S, M>,
): Promise<Conclusion> {
  const { state } = pass;
  async function undo(): Promise<void> {
    pass.undoing = true;
    await onSuspend?.(pass);
    pass.undoing = undefined;
  }

  const by = state.unstoredIntent ? await handleIntent(pass) : undefined;
  if (state.unstoredApproval) {
    await pass.own('store the approval on the resource').storeApproval(state.unstoredApproval);
    state.unstoredApproval = undefined;
  }
  if (state.suspended) {
    await undo();
    const unstored = state.suspensionStored
      ? undefined
      : ({ intent: 'suspend', at: state.suspended, by } as const);
    const summary = unstored ? 'store the suspension' : 'stay suspended';
    pass.accept(await pass.own(summary).staySuspended(unstored));
    state.suspended = state.suspensionStored = undefined;
  }

  const scope = new CancellationScope();
  try {
    return await scope.run(() => body(pass));
  } catch (error) {
    if (error instanceof Halt && state.suspended) {
      // Cancel the pass's concurrent steps first. While `undoing` is set, a suspension would not stop them.
      scope.cancel();
      await undo();
    }
    throw error;
  }
}

/** Acts on the last `suspend` or `resume` in the history. Returns who sent it, for a virtual resource. */
async function handleIntent<S, M>(pass: RunningPass<S, M>): Promise<string | undefined> {
  const { state, target } = pass;
  let by: string | undefined;
  if (target.virtual) {
    const last = await pass.own('look for the last suspend or resume').recallSuspension();
    state.suspended = last?.intent === 'suspend' ? last.at : undefined;
    state.suspensionStored = last?.stored;
    by = last?.by;
  } else {
    await pass.own('store any suspend or resume on the resource').storeSuspension();
  }
  // A newer intent cancels the pass, and leaves the flag for the next.
  state.unstoredIntent = CancellationScope.current().consideredCancelled;
  return by;
}
