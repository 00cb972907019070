import fc from 'fast-check';
import { MAX_SAME_ANSWERS, MAX_SAME_CALLS, MAX_STEPS, Repetition } from '../../domain/repetition.ts';

/** Plays rounds of `[name, args, result]` steps, and returns the round in which the pass is stopped, and why. */
function play(rounds: number, stepsOf, { sleeps = false } = {}) {
  const repetition = new Repetition();
  for (let round = 1; round <= rounds; round++) {
    for (const [name, args, result] of stepsOf(round)) {
      const problem = repetition.stepEnded(name, args, result);
      if (problem) return { round, problem };
    }
    if (sleeps) repetition.slept();
  }
}

const uncured = () => [
  ['look', [], 'create'],
  ['create', []],
];

test.each([
  ['a step that never cures what the look finds', uncured, MAX_SAME_ANSWERS, /nothing has changed/],
  ['a step that asks for itself again', () => [['delete', [1], 1]], MAX_SAME_ANSWERS, /nothing has changed/],
  [
    'two steps that undo each other',
    (round) => [
      ['look', [], round % 2],
      [round % 2 ? 'on' : 'off', []],
    ],
    2 * MAX_SAME_ANSWERS,
    /nothing has changed/,
  ],
  [
    'answers that differ only by a timestamp',
    (round) => [
      ['look', [], { at: round }],
      ['create', []],
    ],
    MAX_SAME_CALLS + 1,
    /after 50 rounds/,
  ],
  ['arguments that always differ', (round) => [['create', [round]]], MAX_STEPS + 1, /after 1000 steps/],
])('%s is stopped', (_, stepsOf, round, problem) => {
  expect(play(2 * MAX_STEPS, stepsOf)).toEqual({ round, problem: expect.stringMatching(problem) });
});

test.each([
  ['a step for each of many items', 900, (round) => [['create', [round]]]],
  [
    'one item to a round',
    MAX_SAME_CALLS,
    (round) => [
      ['look', [], round],
      ['next', []],
    ],
  ],
  [
    'the same check before each item',
    MAX_SAME_CALLS,
    (round) => [
      ['check', [], true],
      ['create', [round]],
    ],
  ],
])('%s goes on', (_, rounds, stepsOf) => expect(play(rounds, stepsOf)).toBeUndefined());

test('a pass that sleeps between rounds may poll until the limit on all steps', () => {
  expect(play(MAX_STEPS, uncured, { sleeps: true }).round).toBe(MAX_STEPS / 2 + 1);
});

test('any cycle of steps is stopped in the same round', () => {
  const step = fc.tuple(fc.constantFrom('a', 'b', 'c'), fc.array(fc.nat(3), { maxLength: 1 }), fc.nat(3));
  const cycle = fc.uniqueArray(step, {
    minLength: 1,
    maxLength: 6,
    selector: (each) => JSON.stringify(each),
  });
  fc.assert(
    fc.property(cycle, (steps) => {
      expect(play(100, () => steps).round).toBe(MAX_SAME_ANSWERS);
    }),
    { seed: 1 },
  );
});
