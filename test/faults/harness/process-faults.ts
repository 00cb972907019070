// Faults that end Pawl's processes, or change their release.
import { afterWrites, aroundAct, faultOf } from './disturbance.ts';
import { deal } from './fault.ts';
import { recreate } from './spec-faults.ts';

export const crash = faultOf(
  {
    name: 'crash between writes',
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
        await recreate(run, () => meet((runs) => disturbance.end(run.site, runs)));
        await run.endsAs('settled');
        await run.remove();
      },
    },
  ],
);

export const twoReleases = faultOf({
  name: 'two releases on one queue',
  kills: true,
  before: (site) => site.nextRelease(),
  begin: async (site) => site.start('worker', await site.nextRelease()),
});

export const upgrade = faultOf({
  name: 'upgrade',
  kills: true,
  before: (site) => site.nextRelease(),
  begin: async (site) => site.start('worker', await site.nextRelease()),
  end: (site) => site.stop('worker', 'SIGTERM'),
});

export const rollBack = faultOf({
  name: 'roll back',
  kills: true,
  before: async (site) =>
    Promise.all([site.start('worker', await site.nextRelease()), site.stop('worker', 'SIGTERM')]),
  begin: (site) => site.start('worker'),
  end: async (site) => site.stop('worker', 'SIGTERM', await site.nextRelease()),
});
