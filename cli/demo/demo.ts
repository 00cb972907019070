import { aborted } from '../../clients/async.ts';
import { startSandbox } from '../../sandbox/sandbox.ts';
import { inWorkspace } from '../../sandbox/workspace.ts';
import { controllers } from '../../starters/controllers.ts';
import { connectionHints } from '../dev.ts';
import { calicoScene } from './calico-node.ts';
import { clusterScene } from './cluster.ts';
import { klusterletScene } from './klusterlet.ts';
import { onCallScene } from './on-call.ts';
import { consolidationScene } from './provisioner.ts';
import { Stage, type Scene } from './stage.ts';
import { rolloutScene } from './zone-aware-update.ts';

const SCENES: Scene[] = [
  rolloutScene,
  onCallScene,
  klusterletScene,
  clusterScene,
  calicoScene,
  consolidationScene,
];

/** Waits that would be too long to watch, and modes in which the scenes can act. */
const SETTINGS = {
  tidbPoll: '500ms',
  consolidationMode: 'act',
  consolidationInterval: '500ms',
  consolidationValidation: '500ms',
  consolidationTaintWait: '500ms',
};

export async function runDemo(signal: AbortSignal): Promise<void> {
  // An interrupted demo has not shown what it set out to.
  process.exitCode = 1;
  await inWorkspace(signal, async (workspace) => {
    process.stdout.write('Starting Kubernetes and Temporal on this machine. The kubelet is simulated.\n\n');
    const sandbox = await startSandbox(workspace, controllers);
    const stage = await Stage.open(workspace, sandbox, SETTINGS);
    const hints = connectionHints(sandbox.temporal, sandbox.kubeconfig);
    stage.say(hints);

    async function play(): Promise<void> {
      for (const scene of SCENES) {
        await scene(stage);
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
