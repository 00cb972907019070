import { lifecycle, type Conclusion, type Pass as AnyPass } from 'pawl/workflow';
import type { Waits } from './activities/planning.ts';
import type { poolSteps } from './activities/pool-steps.ts';
import type { ConsolidationSteps } from './activities/steps.ts';
import { commandText, setBack, withUnmovable, type Command, type Memory } from './domain/command.ts';

type Pass = AnyPass<ConsolidationSteps, Memory>;

/** Long enough for the searches' own time limits, and for listing the largest cluster. */
const SLOW = { timeoutMs: 900_000 };
const NO_COMMAND = { holding: undefined, command: undefined };

export const NodePool = lifecycle<typeof poolSteps>((pass) =>
  pass.look('ask for an evaluation').markCluster(),
);
export const Provisioner = NodePool;

/** A change to the cluster arrives as a `reconcile` signal. A signal during a pass causes another pass. */
export const Consolidation = lifecycle<ConsolidationSteps, Memory>(consolidate, { onSuspend: release });

async function consolidate(pass: Pass): Promise<Conclusion> {
  // A command ends with its pass, so any taint found at the start of a pass is left over.
  if (!pass.memory || pass.memory.holding) await release(pass);
  await pass.sleep('let changes gather', (pass.memory?.nextAt ?? 0) - Date.now());

  const { waits, ...found } = await pass.look('evaluate the cluster', SLOW).evaluate(pass.memory);
  pass.memory = { ...found.memory, nextAt: Date.now() + waits.intervalMs };
  if ('state' in found) return found;

  const nodes = commandText(found.command);
  await pass.sleep(`wait before validating the removal of ${nodes}`, waits.validationMs);
  const valid = await pass
    .look(`validate the removal of ${nodes}`, SLOW)
    .validate(found.command, pass.memory);
  pass.memory = valid.memory;
  if ('state' in valid) return valid;

  remember(pass, { holding: true });
  try {
    return await remove(pass, valid, waits);
  } catch (error) {
    const setback = setBack(pass.memory, waits.intervalMs, Date.now());
    // If this release fails too, or the pass was cancelled, the next pass begins with a release.
    await release(pass).then(
      () => remember(pass, setback),
      () => undefined,
    );
    throw error;
  }
}

async function remove(
  pass: Pass,
  { command, memory }: { command: Command; memory: Memory },
  waits: Waits,
): Promise<Conclusion> {
  let nodes = commandText(command);
  const tainted = await pass.act(`taint ${nodes}`).taint(command);
  await pass.sleep('let pods that were already on their way arrive', waits.taintMs);
  let progress = await pass.act(`check ${nodes} again`, SLOW).recheck(tainted, memory);

  while (progress.next === 'drain' || progress.next === 'handOver') {
    const { underway } = progress;
    nodes = commandText(underway.command);
    remember(pass, { command: underway.command });
    if (progress.next === 'drain') {
      const waiting = progress.waitingFor ? `: waiting for ${progress.waitingFor}` : '';
      progress = await pass.act(`drain ${nodes}${waiting}`).drain(underway);
    } else {
      progress = await pass.act(`hand ${nodes} to Karpenter`).handOver(underway);
    }
  }

  if (progress.next === 'rest') {
    const handedOver = [...(pass.memory?.handedOver ?? []), ...progress.claims];
    remember(pass, { ...NO_COMMAND, handedOver, last: `Handed ${nodes} to Karpenter` });
    return progress;
  }
  if (progress.overdue && pass.memory) remember(pass, setBack(pass.memory, waits.intervalMs, Date.now()));
  if (progress.unmovable && pass.memory)
    remember(pass, { seen: withUnmovable(pass.memory.seen, progress.unmovable) });
  const conclusion = await pass.act(`abort the removal of ${nodes}`).abort(command, progress.why);
  remember(pass, { ...NO_COMMAND, last: conclusion.reason });
  return conclusion;
}

async function release(pass: Pass): Promise<void> {
  const held = (pass.memory?.holding && pass.memory.command?.nodes) ?? [];
  await pass.look('remove any taint that no command holds').release(held);
  remember(pass, NO_COMMAND);
}

function remember(pass: Pass, changes: Partial<Memory>): void {
  pass.memory &&= { ...pass.memory, ...changes };
}
