import fc from 'fast-check';
import { readConfiguration } from '../../controllers/calico-node/domain/configuration.ts';
import { placeOf } from '../../controllers/calico-node/domain/place.ts';
import { NATIVE, ORIGINAL } from '../../controllers/calico-node/domain/resource.ts';
import { readInformation, rulesOf } from '../../controllers/calico-node/domain/rules.ts';
import { stored } from '../support/calico-state.ts';

/** The group that Pawl would write, if any. */
function written(evidence, given = undefined) {
  const { group, hold } = placeOf(evidence, given);
  const lock = group === NATIVE ? evidence.native : evidence.original;
  const information = lock && readInformation(stored({ datastoreReady: lock === 'open' }));
  const rules = rulesOf(readConfiguration(stored({ controllers: {} }), {}), information, 0, undefined, hold);
  return rules.readOnly ? undefined : group;
}

test.each([
  [{ original: 'open' }, undefined, ORIGINAL],
  [{ native: 'open' }, undefined, NATIVE],
  [{ native: 'open' }, NATIVE, NATIVE],
  [{ original: 'locked', native: 'open' }, undefined, NATIVE],
  [{ original: 'open', native: 'locked' }, undefined, ORIGINAL],
  [{ original: 'open', native: 'open' }, NATIVE, NATIVE],
  [{ original: 'open', native: 'open' }, ORIGINAL, ORIGINAL],
])('with %j and the setting %s, Pawl writes %s', (evidence, given, group) =>
  expect(written(evidence, given)).toBe(group),
);

test.each([
  [{ original: 'open', native: 'open' }, undefined, /^both .*set calicoApiGroup/],
  [{ original: 'open', native: 'locked', phase: 'Complete' }, undefined, /^both /],
  [{ original: 'open' }, NATIVE, /data is in crd\.projectcalico\.org\/v1: correct or unset it/],
  [{ original: 'locked', native: 'open' }, ORIGINAL, /data is in projectcalico\.org\/v3/],
])('with %j and the setting %s, Pawl writes nothing and asks for help', (evidence, given, problem) => {
  expect(written(evidence, given)).toBeUndefined();
  const { hold } = placeOf(evidence, given);
  expect(rulesOf(readConfiguration(undefined, {}), {}, 0, undefined, hold)).toMatchObject({
    problems: [expect.stringMatching(problem)],
    paused: hold.why,
  });
});

test('however a migration fails, repeats or is abandoned, Pawl writes only where Calico’s data is live', () => {
  /** The writes of one attempt at copying. Calico 3.32 goes on if it cannot lock the original group. */
  const attempt = (locks) => [
    { phase: 'Migrating' },
    { native: 'locked' },
    ...(locks ? [{ original: 'locked' }] : []),
    { copying: true },
    { native: 'open' },
  ];
  const endings = {
    finished: [
      { phase: 'Converged', copying: false, live: NATIVE },
      { phase: 'Complete' },
      { original: undefined },
      { phase: undefined },
    ],
    abandoned: [{ original: 'open' }, { native: undefined, copying: false }, { phase: undefined }],
  };
  const history = fc.record({
    given: fc.constantFrom(undefined, ORIGINAL, NATIVE),
    locks: fc.boolean(),
    failures: fc.array(
      fc.tuple(fc.nat(5), fc.constantFrom('Migrating', 'WaitingForConflictResolution', 'Failed')),
    ),
    ending: fc.constantFrom('finished', 'abandoned'),
  });
  fc.assert(
    fc.property(history, ({ given, locks, failures, ending }) => {
      const writes = [
        { phase: 'Pending' },
        ...failures.flatMap(([after, phase]) => [...attempt(locks).slice(0, after), { phase }]),
        ...(ending === 'finished' ? attempt(locks) : []),
        ...endings[ending],
      ];
      const cluster = { original: 'open', live: ORIGINAL };
      for (const write of writes) {
        const { copying, live, original } = Object.assign(cluster, write);
        // Where both groups stay open, only the setting can say which is live.
        const allowed = copying ? [] : live === NATIVE && original === 'open' ? [given] : [live];
        expect([undefined, ...allowed]).toContain(written(cluster, given));
      }
      expect(written(cluster, given)).toBe(
        (given ?? cluster.live) === cluster.live ? cluster.live : undefined,
      );
    }),
    { seed: 1, numRuns: 300 },
  );
});

describe('after a migration, which copies no status', () => {
  const upstream = (controllers) => ({ runningConfig: { logSeverityScreen: 'Info', controllers } });
  const pawls = readConfiguration(stored({ controllers: {} }), {}).status;
  const read = (status, former) => readConfiguration(stored({ controllers: {} }, {}, { status }), {}, former);

  test('upstream’s node controller is on until the new group’s status says otherwise', () => {
    expect(read(undefined, upstream({ node: {} })).readOnly).toMatch(
      /is on, .* in crd\.projectcalico\.org\/v1/,
    );
    expect(read(upstream({ loadBalancer: {} }), upstream({ node: {} })).readOnly).toBeUndefined();
    expect(read(upstream({ node: {} }), pawls).readOnly).toMatch(/ENABLED_CONTROLLERS/);
  });

  test('Pawl publishes a status only if the former status was not upstream’s', () =>
    expect([pawls, upstream({ loadBalancer: {} })].map((former) => read(undefined, former).status)).toEqual([
      pawls,
      undefined,
    ]));
});
