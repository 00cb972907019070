// When backups are taken and deleted, and what the status says of them.
import fc from 'fast-check';
import { backupProblem } from '../../controllers/cluster/domain/backup-health.ts';
import { backupStatusOf, logProblem } from '../../controllers/cluster/domain/backup-status.ts';
import {
  attemptsOf,
  backupOf,
  expired,
  goodOnes,
  nextScheduled,
  nextSlot,
  targetOf,
  truncationOf,
} from '../../controllers/cluster/domain/backups.ts';
import { restoreOf, timeOfTso, tsoOf } from '../../controllers/cluster/domain/br.ts';
import { guardOf, standingOf } from '../../controllers/cluster/domain/last-backup.ts';
import { blueprintOf, clusterOf } from '../support/cluster-objects.ts';

const HOUR = 3_600_000;
const NOW = Date.parse('2027-03-10T12:00:00Z');
const SPEC = { location: 's3://acme/tidb/', region: 'us-east-1', schedule: '0 3 * * *', keepDays: 7 };
const TARGET = targetOf(SPEC, undefined);
const iso = (time) => new Date(time).toISOString().replace('.000', '');

/** Backups, oldest first, each as its hours of age, the operator's last condition, and more annotations. */
function history(...backups) {
  const objects = backups.map(([hours, phase, notes = {}], index) => {
    const time = NOW - hours * HOUR;
    const all = Object.entries({ 'asked-at': iso(time), target: TARGET, ...notes });
    const annotations = Object.fromEntries(all.map(([name, value]) => [`cloud.pawl.dev/${name}`, value]));
    const conditions = phase && [{ type: phase, status: 'True', message: `it is ${phase}` }];
    const commitTs = phase === 'Complete' ? tsoOf(time) : undefined;
    return {
      metadata: { name: `b-${index + 1}`, annotations },
      spec: { s3: {} },
      status: { conditions, commitTs },
    };
  });
  return attemptsOf(objects, NOW);
}

test('a timestamp of TiDB’s holds its time above 18 bits', () => {
  expect(iso(timeOfTso('400036290571534337'))).toMatch(/^2018-05-11T/);
  expect([timeOfTso(tsoOf(NOW)), timeOfTso(''), timeOfTso('soon')]).toEqual([NOW, undefined, undefined]);
});

test.each([
  ['none yet', [], 0],
  ['a good one', [[9, 'Complete']], NOW + 15 * HOUR],
  ['a failure', [[9, 'Failed']], NOW - 8 * HOUR],
  ['a good one elsewhere', [[9, 'Complete', { target: 'other/' }]], 0],
  [
    'a good one under a log that has since stopped',
    [[9, 'Complete', { target: `${TARGET}123` }]],
    NOW + 15 * HOUR,
  ],
])('the next backup after %s', (_, backups, time) =>
  expect(nextScheduled(SPEC, history(...backups), TARGET)).toBe(time),
);

test.each(['0 0 31 2 *', '0 25 * * *', '0 0 * * someday'])('the schedule %s is refused', (schedule) =>
  expect(() => nextSlot(schedule, NOW)).toThrow(/spec\.backup\.schedule/),
);

test.each([
  [0.2, undefined, 'running'],
  [0.3, undefined, 'failed'],
  [0.3, 'Scheduled', 'failed'],
  [23, 'Running', 'running'],
  [25, 'Running', 'failed'],
  [25, 'Complete', 'good'],
  [0, 'Invalid', 'failed'],
])('a backup that is %d hours old and %s is %s', (hours, phase, state) =>
  expect(history([hours, phase])[0].state).toBe(state),
);

test('expiry keeps the newest good backup, all that are young, and one that covers the oldest moment', () => {
  const backup = fc.tuple(fc.nat(500), fc.constantFrom('Complete', 'Complete', 'Failed', 'Running'));
  const property = fc.property(
    fc.array(backup, { maxLength: 12 }),
    fc.integer({ min: 1, max: 14 }),
    (backups, days) => {
      const attempts = history(...backups.sort(([a], [b]) => b - a));
      const doomed = expired(attempts, days, NOW);
      const [good, isOld] = [goodOnes(attempts), ({ time }) => time <= NOW - days * 24 * HOUR];
      expect(good.filter((each) => !doomed.includes(each))).toEqual([
        ...good.filter((each) => !isOld(each)),
        ...good.filter(isOld).slice(0, 1),
      ]);
      expect(doomed.filter((each) => each === attempts[0] || each.state === 'running')).toEqual([]);
    },
  );
  fc.assert(property, { seed: 1 });
});

test('a backup is overdue an hour after its slot, by the status alone', () => {
  const status = backupStatusOf(clusterOf(), SPEC, { attempts: history([9, 'Complete']), nextAt: 0 }, NOW);
  expect([16, 16.1].map((hours) => backupProblem(status, NOW + hours * HOUR)?.reason)).toEqual([
    undefined,
    'BackupOverdue',
  ]);
});

describe('the log', () => {
  const logOf = (status, spec = {}) => ({
    metadata: { creationTimestamp: iso(NOW - 50 * HOUR) },
    spec: { s3: { bucket: 'acme', prefix: 'log' }, ...spec },
    status: {
      phase: 'Running',
      commitTs: tsoOf(NOW - 50 * HOUR),
      logCheckpointTs: tsoOf(NOW - 60_000),
      ...status,
    },
  });

  test.each([
    [{}, undefined],
    [{ logCheckpointTs: tsoOf(NOW - HOUR) }, 'LogBackupBehind'],
    [{ phase: 'RetryFailed' }, 'LogBackupFailed'],
    [{ phase: 'Scheduled', commitTs: '', logCheckpointTs: '' }, 'LogBackupFailed'],
  ])('with %j has the problem %s', (status, reason) =>
    expect(logProblem(logOf(status), NOW)?.reason).toBe(reason),
  );

  test('restores from its first full backup, and is cut only at the oldest that is kept', () => {
    const attempts = history([60, 'Complete'], [30, 'Complete'], [6, 'Complete']);
    expect(backupStatusOf(clusterOf(), SPEC, { attempts, log: logOf(), nextAt: 0 }, NOW).pointInTime).toEqual(
      {
        log: 's3://acme/log',
        from: iso(NOW - 30 * HOUR),
        to: iso(NOW - 60_000),
      },
    );
    const [kept, cut] = [attempts.slice(0, 2), tsoOf(NOW - 30 * HOUR)];
    const cuts = [
      truncationOf(logOf(), attempts),
      truncationOf(logOf(), kept),
      truncationOf(logOf({}, { logTruncateUntil: cut }), kept),
    ];
    expect(cuts).toEqual([undefined, cut, undefined]);
  });
});

test.each([
  ['upgrade', [0.5, 'Complete'], 'good'],
  ['upgrade', [2, 'Complete'], 'BackingUp, due'],
  ['upgrade', [0, 'Complete', { guards: 'upgrade to v8.5.2, generation 0' }], 'BackingUp, due'],
  ['upgrade', [0, 'Running'], 'BackingUp'],
  ['deletion', [200, 'Complete'], 'good'],
  ['deletion', [0, 'Complete', { guards: undefined }], 'BackingUp, due'],
  ['deletion', [0.5, 'Failed'], 'LastBackupFailed'],
  ['deletion', [2, 'Failed'], 'LastBackupFailed, due'],
])('before the %s, the backup %j gives: %s', (kind, [hours, phase, notes], expected) => {
  const guard = guardOf(clusterOf(), kind);
  const { good, wait, due } = standingOf(
    clusterOf(),
    guard,
    history([hours, phase, { guards: guard.guards, ...notes }]),
    NOW,
  );
  expect(good ? 'good' : wait.cause + (due ? ', due' : '')).toBe(expected);
});

test('a Job gets its image with a tag, a folder of its own, and TiKV no passing credentials', () => {
  const blueprint = blueprintOf('eks', { revision: { images: { br: 'registry:5000/br' } } });
  expect(
    backupOf(blueprint, SPEC, { name: 'scheduled-1', version: 'v8.5.2', now: NOW }).content.spec,
  ).toMatchObject({
    toolImage: 'registry:5000/br:v8.5.2',
    cleanPolicy: 'Retain',
    br: { sendCredToTikv: false },
    s3: { bucket: 'acme', prefix: `tidb/shop-${blueprint.names.id}/20270310T120000Z-scheduled-1` },
  });
  const options = (more) => restoreOf(blueprint, { ...SPEC, ...more }, 'v7.5.0').content.spec.br.options;
  expect([options({}), options({ withoutAccounts: true })]).toEqual([
    ['--with-sys-table=true'],
    ['--with-sys-table=false'],
  ]);
});
