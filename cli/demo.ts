import { aborted } from '../clients/async.ts';
import { colors } from '../clients/colors.ts';
import { UsageError } from '../domain/errors.ts';
import { receiveNotifications } from '../sandbox/notifications.ts';
import { startSandbox } from '../sandbox/sandbox.ts';
import { sandboxed } from '../sandbox/sandboxed.ts';
import { Stage } from '../sandbox/stage.ts';
import { inWorkspace } from '../sandbox/workspace.ts';
import { declaredRules } from '../starters/permissions.ts';
import type { Loaded } from './cli.ts';
import { connectionHints } from './dev.ts';
import { table } from './on-call/output.ts';

const NEXT = {
  'pawl get -A': 'every resource and its state',
  'pawl changes -A': 'all that Pawl has changed',
  'pawl init my-controller': 'write a controller of your own',
};

/** A scene has the name of its controller. With no `scenes`, all are played. */
export async function runDemo(loaded: Loaded, scenes: string[], signal: AbortSignal): Promise<void> {
  const playable = loaded.controllers.filter(({ demo }) => demo);
  if (playable.length === 0) throw new UsageError('no controller has a demo: try "pawl dev"');
  const unknown = scenes.find((scene) => !playable.some(({ name }) => name === scene));
  if (unknown !== undefined)
    throw new UsageError(
      `there is no scene "${unknown}": use ${playable.map(({ name }) => name).join(', ')}`,
    );
  const controllers = playable.filter(({ name }) => scenes.length === 0 || scenes.includes(name));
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
    const { url, received } = await receiveNotifications(workspace.signal);
    Object.assign(settings, { notifyUrl: url, sweepInterval: '1s' });
    const rules = (without?: string): object[] => declaredRules(controllers, settings, without);
    const pawl = await sandboxed(workspace, sandbox, settings, rules, process.argv[1]);
    const [watcher, worker] = await Promise.all([pawl.start('watcher'), pawl.start('worker')]);
    const stage = new Stage(workspace.signal, sandbox, pawl, { watcher, worker }, received);
    const hints = connectionHints(sandbox.temporal, sandbox.kubeconfig);
    stage.say(hints);

    async function play(): Promise<void> {
      for (const { demo } of controllers) {
        await demo?.play(stage);
        stage.freeze();
        stage.say();
      }
      process.exitCode = 0;
      const next = [...controllers.map(({ demo }) => demo?.next ?? {}), NEXT].flatMap((each) =>
        Object.entries(each),
      );
      stage.say(
        [
          colors.bold('What to try next'),
          ...table(next.map(([line, shows]) => [`  ${line}`, shows])),
          '',
        ].join('\n'),
      );
      if (!stage.live) {
        stage.say('Run the demo on a terminal, and its sandbox stays up for these.');
        return;
      }
      stage.say(`${hints}\nThe sandbox stays up for you to explore. Ctrl-C stops and removes it.`);
      await aborted(signal);
    }
    await Promise.race([play(), ...sandbox.daemons.map((daemon) => daemon.crashed())]);
  });
}
