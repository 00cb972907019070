/** The demo's picture of its StatefulSet. */
import { colors, isReady, Pods, type Pod } from 'pawl';
import { ZONES, type Stage } from 'pawl/testing';
import { zoneOfOrdinal } from './stateful-set.ts';

export const WEB = { namespace: 'default', name: 'web' };
export const REPLICAS = 12;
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

/** Draws the pods, and says whether all run `image`. It fails if two zones are disrupted. */
export async function drawPods(stage: Stage, image: string): Promise<boolean> {
  const phases = await readPhases(stage, image);
  stage.draw(picture(phases));
  const disrupted = ORDINALS.filter((n) => phases[n] === 'stopping' || phases[n] === 'starting');
  if (new Set(disrupted.map(zoneOfOrdinal)).size > 1) throw new Error('two zones were disrupted at once');
  return phases.every((phase) => phase === 'new');
}
