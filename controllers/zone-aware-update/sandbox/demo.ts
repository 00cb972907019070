/** One rollout, as the person on call meets it. */
import { colors, StatefulSets } from 'pawl';
import { SIMULATE, type Stage } from 'pawl/testing';
import { APPROVE_ANNOTATION, ZoneAwareUpdates } from '../domain/resource.ts';
import { drawPods, REPLICAS, WEB } from './picture.ts';
import { createZonalSet, setImage } from './stateful-set.ts';

async function setUp(stage: Stage): Promise<void> {
  const { kube } = stage.sandbox;
  const simulate = { [SIMULATE.startMs]: '900', [SIMULATE.stopMs]: '500' };
  await createZonalSet(kube, { ...WEB, replicas: REPLICAS, simulate });
  await kube.create(ZoneAwareUpdates, {
    metadata: { ...WEB, annotations: { [APPROVE_ANNOTATION]: 'first-zone' } },
    spec: { statefulset: WEB.name, maxUnavailable: 3 },
  });
  await stage.until('the StatefulSet to start', async () => {
    const [set, zau] = await Promise.all([kube.get(StatefulSets, WEB), kube.get(ZoneAwareUpdates, WEB)]);
    return set?.status?.readyReplicas === REPLICAS && zau?.status?.updateRevision !== undefined;
  });
}

/** Tells of each batch after the first `told`, up to the gate or the end. Returns the count. */
async function follow(stage: Stage, told: number, toGate: boolean): Promise<number> {
  await stage.until('the rollout to go on', async () => {
    const { updateStep = 0, conditions: [ready] = [] } =
      (await stage.sandbox.kube.get(ZoneAwareUpdates, WEB))?.status ?? {};
    const finished = await drawPods(stage, 'app:v2');
    if (updateStep > told)
      stage.say(`  batch ${(told = updateStep)}: ${ready?.message?.split(';')[0] ?? ''}`);
    return toGate ? ready?.reason === 'AwaitingApproval' : finished && updateStep === 0;
  });
  stage.freeze();
  return told;
}

export async function rolloutScene(stage: Stage): Promise<void> {
  const { kube } = stage.sandbox;
  const chapter = (title: string, why: string): void => stage.say(`\n${colors.bold(title)}\n${why}`);
  stage.say(colors.bold('A zone-aware rollout, as the person on call meets it'));
  stage.say(
    `StatefulSet web has ${REPLICAS} pods in 3 zones. Its ZoneAwareUpdate allows batches of up to 3.`,
  );
  await setUp(stage);

  chapter(
    '1. Plan',
    'See every deletion before the first one. We freeze Pawl, and change the image to app:v2.',
  );
  await stage.command('freeze --reason review');
  await setImage(kube, WEB, 'app:v2');
  await stage.until('Kubernetes to see the image', async () => {
    const set = await kube.get(StatefulSets, WEB);
    return set?.status?.observedGeneration === set?.metadata.generation;
  });
  await stage.command('plan zau/web --if-resumed');

  chapter(
    '2. Get stuck, and be told',
    'Nobody has to watch logs. We take away the permission to delete pods, and start.',
  );
  await stage.pawl.grant('delete pods');
  await stage.command('unfreeze');
  await stage.notification('stuck');
  await stage.command('describe zau/web');

  chapter('3. Retry', 'Fix the cause and retry one resource, with no restart. We give the permission back.');
  await stage.pawl.grant();
  await stage.command('retry zau/web --wait');
  const batches = await follow(stage, 0, true);

  chapter('4. Approve', 'An annotation holds the rollout after its first zone, until a person has looked.');
  await stage.notification('awaiting-approval');
  await stage.command('get zau/web');
  // The worker is killed at the gate, since `pawl changes` can miss the deletions of a step that is cut short.
  await stage.crashWorker();
  stage.say(colors.red('Killed the worker with SIGKILL. A new one carries on from the same workflow.'));
  await stage.command('approve zau/web');
  await follow(stage, batches, false);
  stage.say(`Rollout complete: all ${REPLICAS} pods run app:v2, and no two zones were disrupted at once.`);

  chapter('5. Read the changes', 'The next morning, one command says what Pawl did, and why.');
  await stage.command('changes zau/web');

  await setImage(kube, WEB, 'app:v3');
  const typo = { metadata: { ...WEB, name: 'typo' }, spec: { statefulset: 'wbe', maxUnavailable: 0 } };
  await kube.create(ZoneAwareUpdates, typo);
}
