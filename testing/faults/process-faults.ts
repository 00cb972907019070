/** Faults that end Pawl's processes, or change their release. */
import { afterWrites, aroundAct, faultOf, type Disturbance } from './disturbance.ts';
import { deal, type Fault } from './fault.ts';
import type { Site } from './site.ts';
import { recreate } from './spec-faults.ts';

export const crash = faultOf(
  {
    name: 'crash',
    kills: true,
    begin: (site) => site.stop('worker', 'SIGKILL'),
    end: (site) => site.start('worker'),
  },
  (disturbance, { reference }, _, strikes) =>
    deal(reference.writes, strikes).map((writes) => afterWrites(disturbance, writes)),
);

export const missedEvents = faultOf(
  {
    name: 'missed events',
    kills: true,
    begin: (site) => site.stop('watcher', 'SIGKILL'),
    end: (site) => site.start('watcher'),
  },
  (disturbance, { reference }) => [
    ...reference.acts.map((name) => aroundAct(disturbance, name)),
    {
      label: 'around deleting and recreating the resource',
      async run(run, meet) {
        await run.play(...run.copy.acts);
        await run.endsAs('settled');
        await meet((runs) => disturbance.begin(run.site, runs));
        await recreate(run, () => meet((runs) => disturbance.end?.(run.site, runs)));
        await run.endsAs('settled');
        await run.remove();
      },
    },
  ],
);

const next = async ({ rig }: Site): Promise<string | undefined> => rig.nextRelease?.();

function releaseFault(disturbance: Omit<Disturbance, 'kills'>): Fault {
  const fault = faultOf({ kills: true, before: next, ...disturbance });
  return { ...fault, cases: (site, ...rest) => (site.rig.nextRelease ? fault.cases(site, ...rest) : []) };
}

export const releaseFaults = [
  releaseFault({
    name: 'two releases on one queue',
    begin: async (site) => site.start('worker', await next(site)),
  }),
  releaseFault({
    name: 'upgrade',
    begin: async (site) => site.start('worker', await next(site)),
    end: (site) => site.stop('worker', 'SIGTERM'),
  }),
  releaseFault({
    name: 'roll back',
    before: async (site) =>
      Promise.all([site.start('worker', await next(site)), site.stop('worker', 'SIGTERM')]),
    begin: (site) => site.start('worker'),
    end: async (site) => site.stop('worker', 'SIGTERM', await next(site)),
  }),
];
