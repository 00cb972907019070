/** Temporal or etcd is restored from a backup while Pawl runs. The other of the two, and the clouds, do not go back. */
import type { Fault } from './fault.ts';
import { atKeyWrite, type Strike } from './key-writes.ts';
import type { Run } from './run.ts';
import type { Site } from './site.ts';

type Restore = () => Promise<unknown>;

interface Database {
  backUp: (site: Site, runs: Run[]) => Restore | Promise<Restore>;
  /** What a user does once it is back at a time before the act. */
  afterLosingAct?: (strike: Strike, writesBefore: number) => Promise<void>;
}

/** The key writes take turns: one meets the restore of an earlier backup, and the next is where the backup is taken. */
function restoreOf(name: string, { backUp, afterLosingAct }: Database): Fault {
  let restore: Restore;
  const save = ({ run, meet }: Strike): Promise<unknown> =>
    meet(async (runs) => (restore = await backUp(run.site, runs)));

  /** The write is lost too, so no event follows that would wake the workflow. */
  async function backToBeforeTheAct(strike: Strike): Promise<void> {
    const { run, meet } = strike;
    await run.lookAgain();
    await save(strike);
    const { refuse } = await strike.holdKeyWrite();
    await meet(() => restore());
    const writesBefore = run.writes.length;
    await refuse();
    await afterLosingAct?.(strike, writesBefore);
  }

  /** One database says that the work is under way, and the other that it is done. */
  async function backIntoTheAct(strike: Strike): Promise<void> {
    const { run, meet } = strike;
    const { pass } = await strike.holdKeyWrite();
    await save(strike);
    await pass();
    await run.until(strike.act.name, strike.act.done);
    await run.endsAs(strike.end);
    await meet(() => restore());
  }

  return {
    name,
    shared: true,
    cases: ({ reference }) =>
      reference.keyWrites.map((each, index) =>
        atKeyWrite(each, index % 2 ? backIntoTheAct : backToBeforeTheAct),
      ),
  };
}

export const restoredTemporal = restoreOf('restored Temporal', {
  backUp: ({ rig }) => rig.outages.backUpTemporal(),
});

export const restoredEtcd: Fault = {
  ...restoreOf('restored etcd', {
    async backUp({ rig }, runs) {
      const restore = await rig.outages.backUpEtcd();
      const memories = runs.map(({ copy }) => copy.backUp?.());
      return async () => {
        await restore();
        for (const putBack of memories) await putBack?.();
      };
    },

    /** The act never happened, so Pawl must drop the work that its workflow is in, until the user acts again. */
    async afterLosingAct({ run, act, isKey }, writesBefore) {
      const lives = [...run.copy.acts, run.copy.removal];
      const previous = lives[lives.indexOf(act) - 1];
      await run.until(`be as before "${act.name}"`, async () => (await run.idle(), previous?.done()));
      await run.lookAgain();
      const stale = run.writesAfter(writesBefore).filter(isKey);
      if (stale.length > 0) throw new Error(`the restore undid the reason for: ${stale.join(', ')}`);
      await act.do();
    },
  }),
  kills: true,
};
