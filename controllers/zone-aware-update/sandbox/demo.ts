import { colors, isReady, Pods, StatefulSets, type Pod } from 'pawl';
import { SIMULATE, ZONES, type Stage } from 'pawl/testing';
import { ZoneAwareUpdates } from '../domain/resource.ts';
import { createZonalSet, setImage, zoneOfOrdinal } from './stateful-set.ts';

export const WEB = { namespace: 'default', name: 'web' };
const REPLICAS = 12;
const KILL_AT_STEP = 4;
const ORDINALS = Array.from({ length: REPLICAS }, (_, ordinal) => ordinal);

const SYMBOLS = {
  old: colors.blue('○'),
  stopping: colors.red('×'),
  starting: colors.yellow('◐'),
  new: colors.green('●'),
};
type Phase = keyof typeof SYMBOLS;

function phaseOf(pod: Pod | undefined, image: string): Phase {
  if (!pod || pod.metadata.deletionTimestamp) return 'stopping';
  if (!isReady(pod)) return 'starting';
  return pod.spec.containers[0]?.image === image ? 'new' : 'old';
}

/** Each ordinal's phase, for a rollout to `image`. */
async function readPhases({ sandbox }: Stage, image: string): Promise<Phase[]> {
  const pods = await sandbox.kube.list(Pods, { namespace: WEB.namespace, labelSelector: `app=${WEB.name}` });
  const named = new Map(pods.map((pod) => [pod.metadata.name, pod]));
  return ORDINALS.map((ordinal) => phaseOf(named.get(`${WEB.name}-${ordinal}`), image));
}

function picture(phases: Phase[]): string {
  const rows = ZONES.map((zone) => {
    const pods = ORDINALS.filter((ordinal) => zoneOfOrdinal(ordinal) === zone);
    return `  ${zone}   ${pods.map((n) => `${SYMBOLS[phases[n] ?? 'stopping']} ${WEB.name}-${n}`.padEnd(SYMBOLS.old.length + 8)).join(' ')}`;
  });
  const legend = Object.entries(SYMBOLS).map(([phase, symbol]) => `${symbol} ${phase}`);
  return ['', ...rows, '', `  ${legend.join('   ')}`].join('\n');
}

/** Follows a rollout to its end, and fails if it ever sees two zones disrupted. */
export async function followRollout(
  stage: Stage,
  image: string,
  onStep?: (step: number) => Promise<void>,
): Promise<void> {
  const { kube } = stage.sandbox;
  let lastStep = 0;
  await stage.until('the rollout to finish', async () => {
    const status = (await kube.get(ZoneAwareUpdates, WEB))?.status;
    const phases = await readPhases(stage, image);
    stage.draw(picture(phases));

    const disrupted = ORDINALS.filter((n) => phases[n] === 'stopping' || phases[n] === 'starting');
    if (new Set(disrupted.map(zoneOfOrdinal)).size > 1) throw new Error('two zones were disrupted at once');

    const step = status?.updateStep ?? 0;
    if (step > lastStep) {
      lastStep = step;
      stage.say(`  batch ${step}: ${status?.conditions?.[0]?.message?.split(';')[0] ?? ''}`);
      await onStep?.(step);
    }
    return step === 0 && phases.every((phase) => phase === 'new');
  });
}

export async function rolloutScene(stage: Stage): Promise<void> {
  const { kube } = stage.sandbox;
  stage.say(colors.bold('A zone-aware rollout that survives its worker'));
  stage.say(
    `StatefulSet web has ${REPLICAS} pods in 3 zones. Its ZoneAwareUpdate allows batches of up to 3.`,
  );
  const simulate = { [SIMULATE.startMs]: '900', [SIMULATE.stopMs]: '500' };
  await createZonalSet(kube, { ...WEB, replicas: REPLICAS, simulate });
  const update = { metadata: WEB, spec: { statefulset: WEB.name, maxUnavailable: 3 } };
  await kube.create(ZoneAwareUpdates, update);
  await stage.until('the StatefulSet to start', async () => {
    const [set, zau] = await Promise.all([kube.get(StatefulSets, WEB), kube.get(ZoneAwareUpdates, WEB)]);
    return set?.status?.readyReplicas === REPLICAS && zau?.status?.updateRevision !== undefined;
  });

  stage.say('Changing its image from app:v1 to app:v2.');
  await setImage(kube, WEB, 'app:v2');
  await followRollout(stage, 'app:v2', async (step) => {
    if (step !== KILL_AT_STEP) return;
    await stage.crashWorker();
    stage.say(colors.red('  Killed the worker with SIGKILL. A new one carries on from the same workflow.'));
  });
  stage.say(`Rollout complete: all ${REPLICAS} pods run app:v2, and no two zones were disrupted at once.`);
}
