import { aborted } from '../clients/async.ts';
import { UsageError } from '../domain/errors.ts';
import { startSandbox } from '../sandbox/sandbox.ts';
import { sandboxed } from '../sandbox/sandboxed.ts';
import { Stage } from '../sandbox/stage.ts';
import { inWorkspace } from '../sandbox/workspace.ts';
import { declaredRules } from '../starters/permissions.ts';
import type { Loaded } from './cli.ts';
import { connectionHints } from './dev.ts';

export async function runDemo(loaded: Loaded, signal: AbortSignal): Promise<void> {
  const controllers = loaded.controllers.filter(({ demo }) => demo);
  if (controllers.length === 0) throw new UsageError('no controller has a demo: try "pawl dev"');
  const settings = Object.fromEntries(
    controllers.flatMap(({ demo }) => Object.entries(demo?.settings ?? {})),
  );
  settings.controllers = controllers.map(({ name }) => name).join();

  // A demo that is interrupted before its end exits 1.
  process.exitCode = 1;
  await inWorkspace(signal, async (workspace) => {
    process.stdout.write('Starting Kubernetes and Temporal on this machine. The kubelet is simulated.\n\n');
    const sandbox = await startSandbox(workspace, controllers);
    if (loaded.modules.length > 0) sandbox.env.PAWL_LOAD = loaded.modules.join();
    const rules = (without?: string): object[] => declaredRules(controllers, settings, without);
    const pawl = await sandboxed(workspace, sandbox, settings, rules, process.argv[1]);
    const [watcher, worker] = await Promise.all([pawl.start('watcher'), pawl.start('worker')]);
    const stage = new Stage(workspace.signal, sandbox, pawl, { watcher, worker });
    const hints = connectionHints(sandbox.temporal, sandbox.kubeconfig);
    stage.say(hints);

    async function play(): Promise<void> {
      for (const { demo } of controllers) {
        await demo?.play(stage);
        stage.freeze();
        stage.say();
      }
      process.exitCode = 0;
      if (!stage.live) return;
      stage.say(`${hints}\nThe sandbox stays up for you to explore. Ctrl-C stops and removes it.`);
      await aborted(signal);
    }
    await Promise.race([play(), ...sandbox.daemons.map((daemon) => daemon.crashed())]);
  });
}
