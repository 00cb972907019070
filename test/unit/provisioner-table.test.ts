import { reportLines } from '../../controllers/provisioner/command-table.ts';
import { World } from '../support/karpenter-objects.ts';

const world = new World().node('a').node('spare', { pool: null });
for (let index = 0; index < 12; index++) world.pod(`p${index}`, 'a', { cpu: '100m' });
const placements = (lines) => lines.filter((line) => line.endsWith('a → spare'));

test('the table lists ten placements, and all of them with -o wide', () => {
  const [short, wide] = [false, true].map((all) => reportLines(world.report(), all));
  expect([placements(short).length, placements(wide).length]).toEqual([10, 12]);
  expect(short.at(-1)).toBe('  and 2 more; -o wide shows all');
});

test('the table says why a validated command no longer holds', () =>
  expect(reportLines({ ...world.report(), command: null, withdrawn: 'a has a new pod' }, false)).toContain(
    'No longer holds: a has a new pod',
  ));
