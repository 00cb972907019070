/** The `pawl` command as a crash test runs it: with the author's controllers, whose `step.change` goes through the test. */
import type { AnySteps } from '../../activities/step.ts';
import { loadControllers, run } from '../../cli/launch.ts';
import type { Reconciler } from '../../starters/reconciler.ts';
import { relayChanges } from './changes.ts';

const { CRASH_TEST_MODULE = '', CRASH_TEST_PROXY = '' } = process.env;
const relayed = await relayChanges(CRASH_TEST_PROXY);

function withRelay(reconciler: Reconciler): Reconciler {
  async function steps(...given: Parameters<Reconciler['steps']>): Promise<AnySteps> {
    const own = Object.entries(await reconciler.steps(...given));
    return Object.fromEntries(
      own.map(([name, body]): [string, AnySteps[string]] => [
        name,
        (step, ...args) => body(relayed(step), ...args),
      ]),
    );
  }
  return { ...reconciler, steps };
}

const controllers = await loadControllers(CRASH_TEST_MODULE);
await run(...controllers.map((each) => ({ ...each, reconcilers: each.reconcilers.map(withRelay) })));
