import { colors, isTrue } from 'pawl';
import type { Stage } from 'pawl/testing';
import { ZoneAwareUpdates } from '../domain/resource.ts';
import { setImage } from './stateful-set.ts';
import { followRollout, WEB } from './demo.ts';

/** Runs after the rollout scene, on the same StatefulSet. */
export async function onCallScene(stage: Stage): Promise<void> {
  const { kube } = stage.sandbox;
  stage.say(colors.bold('A stuck rollout, and the way out'));
  stage.say('Taking away the worker’s permission to delete pods, then changing the image to app:v3.');
  await stage.pawl.grant('delete pods');
  const { metadata } = await kube.patch(ZoneAwareUpdates, WEB, {
    spec: { maxUnavailable: 4, exponentialFactor: '0' },
  });
  await stage.until(
    'larger batches to take effect',
    async () => (await kube.get(ZoneAwareUpdates, WEB))?.status?.observedGeneration === metadata.generation,
  );
  await setImage(kube, WEB, 'app:v3');
  stage.say('The step is tried five times, and then the resource counts as Stuck.');
  await stage.until('the rollout to get stuck', async () =>
    isTrue((await kube.get(ZoneAwareUpdates, WEB))?.status?.conditions, 'Stalled'),
  );

  await stage.command('describe zau/web');
  stage.say('Giving the permission back.');
  await stage.pawl.grant();
  await stage.command('retry zau/web --wait');
  await followRollout(stage, 'app:v3');
  stage.say('Rollout complete: all pods run app:v3.');
}
