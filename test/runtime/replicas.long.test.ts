import { SIMULATE } from '../../sandbox/kubelet.ts';
import { eventually } from '../support/eventually.ts';
import { withInstallation } from '../support/pawl.ts';
import { Rollout } from '../support/rollout.ts';

const ROLES = ['worker', 'watcher', 'worker', 'watcher'];

test(
  'two workers and two watchers share the work, and a rolling restart of all four loses nothing',
  withInstallation(async (installation) => {
    installation.flags = ['--suspend-signals=false'];
    const old = await Promise.all(ROLES.map((role) => installation.start(role)));
    const simulate = { [SIMULATE.startMs]: '300' };
    const rollouts = await Promise.all(
      [1, 2, 3].map(() => Rollout.create(installation, { replicas: 3, simulate })),
    );
    const did = (process, pattern) => process.logs.some(({ msg }) => pattern.test(msg));
    await eventually(async () => {
      await Promise.all(rollouts.map(({ workflow }) => workflow.handle.signal('reconcile')));
      const events = (await Promise.all(rollouts.map(({ workflow }) => workflow.runs()))).flat(2);
      const workers = events.flatMap((event) => event.activityTaskStartedEventAttributes?.identity ?? []);
      expect(new Set(workers).size).toBe(2);
      expect([old[1], old[3]].map((watcher) => did(watcher, /^signalled$/))).toEqual([true, true]);
    });

    // As a Deployment does it: each successor is ready before its predecessor is told to stop.
    for (const [index, role] of ROLES.entries()) {
      const image = `app:v${index + 2}`;
      await installation.start(role);
      await Promise.all(rollouts.map((rollout) => rollout.roll(image)));
      await eventually(() => expect(rollouts[0].deleted.length).toBeGreaterThan(3 * index));
      expect(await old[index].daemon.stop('SIGTERM')).toBe(0);
      await Promise.all(rollouts.map((rollout) => rollout.finished(image, { repeats: true })));
    }
    for (const rollout of rollouts) expect(rollout.deleted).toEqual(ROLES.flatMap(() => [0, 1, 2]));

    // These workers have the suspend and resume signals switched off, so only the annotation counts.
    const [{ workflow, annotate }] = rollouts;
    await workflow.handle.signal('suspend');
    expect((await workflow.idle()).state).toBe('Settled');
    await annotate({ 'pawl.dev/suspended': 'true' });
    await workflow.reaches('Suspended');
    await workflow.handle.signal('resume');
    expect((await workflow.idle()).state).toBe('Suspended');
  }),
);
