import fc from 'fast-check';
import { progressBar } from '../../cli/on-call/follow.ts';
import { isSuspended, lastIntent, stillApplies, suspensionPatch } from '../../domain/suspension.ts';
import { fromMarkdown, spanText, toMarkdown } from '../../domain/text.ts';
import { buildTimeline } from '../../domain/timeline.ts';

fc.configureGlobal({ seed: 20_261_225 });

test('any value of the annotation suspends, except false and nothing', () => {
  const suspends = (value) => isSuspended({ metadata: { annotations: { 'pawl.dev/suspended': value } } });
  expect(['true', 'True', 'yes', 'ture', 'false', 'False', '', undefined].filter(suspends)).toEqual([
    'true',
    'True',
    'yes',
    'ture',
  ]);
});

const signal = (name, at = 0) => ({ at, type: 'signal', name, from: 'me' });
const step = (id, passStartedAt, name = 'look') => ({
  at: passStartedAt,
  type: 'step',
  id,
  name,
  summary: name,
  call: { passStartedAt },
});
const ended = (id, outcome, result = undefined) => ({ at: 99, type: 'stepEnded', id, outcome, result });

describe('a timeline', () => {
  test('gives each signal to exactly one pass: the first to begin after it', () => {
    fc.assert(
      fc.property(fc.array(fc.nat(4)), (signalsBefore) => {
        const happenings = signalsBefore.flatMap((signals, n) => [
          ...Array(signals).fill(signal('retry')),
          step(`${n}`, n),
        ]);
        const { passes } = buildTimeline(happenings);
        expect(passes.map(({ triggers }) => triggers[0]?.times ?? 0)).toEqual(signalsBefore);
      }),
    );
  });

  test('shows a pass as interrupted when a retry or a takeover cuts it short', () => {
    const { passes } = buildTimeline([
      ...[step('a', 1), signal('retry'), ended('a', 'Cancelled')],
      ...[step('b', 2), { at: 3, type: 'run', cause: 'takeover' }],
      ...[step('c', 4), ended('c', 'Done', { type: 'gone' })],
    ]);
    expect(
      passes.map(({ outcome, steps, triggers }) => [outcome, steps[0].outcome, triggers[0]?.cause]),
    ).toEqual([
      ['Interrupted', 'Cancelled', undefined],
      ['Interrupted', 'Cancelled', 'retry'],
      ['Gone', 'Done', 'takeover'],
    ]);
  });
});

describe('a suspend or resume signal', () => {
  const store = (id) => step(id, 0, 'storeSuspension');
  const takeover = { type: 'run', inheritsIntent: true };

  test.each([
    ['is stored by a step that began after it', [signal('suspend'), store('a'), ended('a', 'Done')], 'none'],
    [
      'is not stored by one that began before',
      [store('a'), signal('resume', 5), ended('a', 'Done')],
      { intent: 'resume', at: 5, by: 'me' },
    ],
    [
      'is not stored by one that failed',
      [signal('suspend'), store('a'), ended('a', 'Failed')],
      { intent: 'suspend', at: 0, by: 'me' },
    ],
    [
      'is not a resume that a reset repeats',
      [signal('suspend'), { ...signal('resume'), repeated: true }],
      'none',
    ],
    ['is sought in the run before a takeover', [takeover, store('a')], 'inherited'],
    ['is no longer sought there once stored', [takeover, store('a'), ended('a', 'Done')], 'none'],
    [
      'stands once recalled, for a virtual resource',
      [
        takeover,
        step('a', 0, 'recallSuspension'),
        { ...ended('a', 'Done'), result: { intent: 'suspend', at: 3 } },
      ],
      { intent: 'suspend', at: 3 },
    ],
    [
      'is carried into the next run, for a virtual resource',
      [{ type: 'run', suspendedAt: 3 }],
      { intent: 'suspend', at: 3 },
    ],
    [
      'is also made by a cancellation',
      [{ type: 'cancel', at: 4, from: 'ui' }],
      { intent: 'suspend', at: 4, by: 'ui' },
    ],
    ...[
      ['is stored once a Suspension is found', { type: 'suspended', stored: true }, 'none'],
      ['is not stored by a worker of the last release', { type: 'suspended' }, { intent: 'suspend', at: 3 }],
    ].map(([name, result, expected]) => [
      name,
      [{ type: 'run', suspendedAt: 3 }, step('a', 0, 'staySuspended'), { ...ended('a', 'Done'), result }],
      expected,
    ]),
    ['is not taken from the stale input of a takeover', [{ ...takeover, suspendedAt: 3 }], 'inherited'],
  ])('%s', (_, run, expected) => expect(lastIntent(run)).toEqual(expected));

  test.each([
    [4000, false],
    [6000, true],
  ])(
    'to resume at %i applies over one to suspend at 5000, however late that was stored: %s',
    (at, applies) => {
      const { annotations } = suspensionPatch('suspend', new Date(5000));
      const fieldsV1 = { 'f:metadata': { 'f:annotations': { 'f:pawl.dev/suspended': {} } } };
      const managedFields = [{ manager: 'pawl', time: new Date(9000).toISOString(), fieldsV1 }];
      const metadata = { uid: 'u', annotations, managedFields };
      expect(stillApplies({ intent: 'resume', at }, { metadata }, 'u')).toBe(applies);
    },
  );

  test('to suspend always applies to the resource it was sent to, and to resume only over older annotations', () => {
    const second = fc.integer({ min: 1, max: 9 }).map((n) => n * 1000);
    fc.assert(
      fc.property(second, second, fc.constantFrom('pawl', 'kubectl'), (at, writtenAt, manager) => {
        const metadata = { uid: 'u', creationTimestamp: new Date(0).toISOString() };
        const fieldsV1 = { 'f:metadata': { 'f:annotations': { 'f:pawl.dev/suspended': {} } } };
        const managedFields = [{ manager, time: new Date(writtenAt).toISOString(), fieldsV1 }];
        const suspended = { ...metadata, managedFields, annotations: { 'pawl.dev/suspended': 'true' } };
        expect(stillApplies({ intent: 'suspend', at }, { metadata }, 'u')).toBe(true);
        expect(stillApplies({ intent: 'resume', at }, { metadata: suspended }, 'u')).toBe(
          manager === 'pawl' || writtenAt <= at,
        );
      }),
    );
  });
});

test('text from a resource cannot become a link or an image in Temporal UI, and reads back whole', () => {
  expect(toMarkdown('![x](http://a) <b> www.a')).toBe('!\\[x\\](http\\://a) \\<b\\> www\\.a');
  fc.assert(fc.property(fc.string(), (text) => fromMarkdown(toMarkdown(text)) === text));
});

test('a span of time is rounded down to two units', () => {
  expect([999, 59_999, 90_000, 5_400_000, 3_605_000, 90_000_000].map(spanText)).toEqual([
    '0s',
    '59s',
    '1m30s',
    '1h30m',
    '1h',
    '1d1h',
  ]);
});

test.each([
  [0, 4, 0],
  [1, 4, 6],
  [5, 4, 24],
  [0, 0, 0],
])('a progress bar at %i of %i has %i of its 24 cells filled', (done, total, filled) =>
  expect(progressBar({ done, total, text: 'pods' })).toBe(
    `${'█'.repeat(filled)}${'░'.repeat(24 - filled)} pods`,
  ),
);
