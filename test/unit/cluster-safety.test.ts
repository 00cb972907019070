// PD's stored settings, where replicas are placed, disruption budgets, and whether claims have grown.
import fc from 'fast-check';
import { parse } from 'smol-toml';
import { budgetOf, isCovered } from '../../controllers/cluster/domain/budgets.ts';
import { isInUse, largestSize, whyNotModified } from '../../controllers/cluster/domain/growth.ts';
import { planSettings, storedSettings } from '../../controllers/cluster/domain/pd-settings.ts';
import { podSettings } from '../../controllers/cluster/domain/pods.ts';
import { defaultConfig, firstConfig, setConfig } from '../../controllers/cluster/sandbox/pd-config.ts';
import { blueprintOf, on } from '../support/cluster-objects.ts';

describe('PD’s stored settings', () => {
  const LABELLED = 'replication.location-labels = ["zone", "host"]';
  const settingsOf = (toml) => storedSettings(parse(toml, { integersAsBigInt: true }));
  const plan = (toml, live, dropped = []) =>
    planSettings({ wanted: settingsOf(toml), dropped, live, defaults: defaultConfig() });
  const started = (toml) => firstConfig(parse(toml));

  test.each([
    ['', '', { 'replication.location-labels': 'zone,host' }],
    ['replication.location-labels = ["rack"]', '', {}],
    ['replication.strictly-match-label = true', '', {}],
    ['', 'replication.strictly-match-label = true', { 'replication.strictly-match-label': 'true' }],
    ['', 'replication.location-labels = []', {}],
    [LABELLED, 'replication.location-labels = ["dc", "rack"]', { 'replication.location-labels': 'dc,rack' }],
    [
      LABELLED,
      'replication.max-replicas = 5\nlog.level = "warn"\nlease = 5',
      { 'replication.max-replicas': 5 },
    ],
    [LABELLED, 'schedule.max-store-down-time = "0.5h"', {}],
    [LABELLED, 'schedule.enable-cross-table-merge = false', { 'schedule.enable-cross-table-merge': 'false' }],
    [LABELLED, 'schedule.halt-scheduling = false\nschedule.store-balance-rate = 15.0', {}],
    [LABELLED, 'schedule.disable-make-up-replica = true', { 'schedule.enable-make-up-replica': 'false' }],
    [LABELLED, 'pd-server.dashboard-address = "auto"', {}],
    [
      LABELLED,
      'replication-mode.dr-auto-sync.primary = "a"',
      { 'replication-mode.dr-auto-sync.primary': 'a' },
    ],
  ])('first started with %j, and now given %j', (first, now, changes) => {
    expect(plan(now, started(first))).toEqual({ changes, byHand: [] });
  });

  test('go back to their defaults once no revision names them, and others stay', () => {
    const live = started(
      'replication.location-labels = ["rack"]\n[schedule]\nleader-schedule-limit = 9\nregion-schedule-limit = 9',
    );
    live.schedule['halt-scheduling'] = 'true';
    const dropped = [
      'replication.location-labels',
      'schedule.leader-schedule-limit',
      'schedule.halt-scheduling',
      'schedule.typo',
    ];
    expect(plan('', live, dropped).changes).toEqual({
      'replication.location-labels': 'zone,host',
      'schedule.leader-schedule-limit': 4,
      'schedule.halt-scheduling': 'false',
    });
  });

  test('go back too if PD reports a value that it worked out, no value, or a list', () => {
    const live = { ...started(LABELLED), keyspace: { 'pre-alloc': ['a'] } };
    live.schedule['max-merge-region-keys'] = 540_000;
    expect(plan('schedule.max-merge-region-keys = 0', live).changes).toEqual({});

    live.schedule['max-merge-region-keys'] = 7;
    delete live.schedule['max-movable-hot-peer-size'];
    const changes = {
      'schedule.max-merge-region-keys': 0,
      'schedule.max-movable-hot-peer-size': 512,
      'keyspace.pre-alloc': [],
    };
    expect(plan('', live, Object.keys(changes)).changes).toEqual(changes);
  });

  test('that the API cannot change are only compared', () => {
    const live = started(LABELLED);
    live.schedule['schedulers-v2'] = [{ type: 'balance-leader', args: null, disable: false }];
    const byHand = (type) => plan(`[[schedule.schedulers]]\ntype = "${type}"`, live);
    expect(['balance-leader', 'shuffle-leader'].map(byHand)).toEqual([
      { changes: {}, byHand: [] },
      { changes: {}, byHand: ['schedule.schedulers'] },
    ]);
  });

  test('need one round of changes to be what a first start would have made them', () => {
    const file = fc
      .record({
        copies: fc.integer({ min: 1, max: 7 }),
        minutes: fc.integer({ min: 1, max: 200 }),
        merge: fc.boolean(),
      })
      .map(
        ({ copies, minutes, merge }) =>
          `${LABELLED}\nreplication.max-replicas = ${copies}\n[schedule]\nmax-store-down-time = "${minutes}m"\nenable-cross-table-merge = ${merge}`,
      );
    const property = fc.property(file, file, (first, now) => {
      const live = started(first);
      for (const [name, value] of Object.entries(plan(now, live).changes)) setConfig(live, name, value);
      expect([live, plan(now, live).changes]).toEqual([started(now), {}]);
    });
    fc.assert(property, { seed: 4, numRuns: 100 });
  });
});

describe('spread-replicas', () => {
  const settings = (component, pd = '', annotations = on('spread-replicas')) =>
    podSettings(blueprintOf('kubernetes', { annotations, revision: { config: { pd } } }), component, {
      a: 'b',
    });

  test('puts the location labels in PD’s file, unless the revision decides', () => {
    expect(parse(settings('pd', 'replication.max-replicas = 5').config)).toEqual({
      replication: { 'max-replicas': 5, 'location-labels': ['zone', 'host'] },
    });
    for (const own of ['replication.location-labels = []', 'replication.strictly-match-label = true'])
      expect(settings('pd', own).config).toBe(own);
  });

  test('has pods with no pools prefer other zones and nodes', () => {
    const terms = settings('tikv').affinity.podAntiAffinity.preferredDuringSchedulingIgnoredDuringExecution;
    expect(terms.map(({ podAffinityTerm }) => podAffinityTerm.topologyKey)).toEqual([
      'topology.kubernetes.io/zone',
      'kubernetes.io/hostname',
    ]);
  });

  test('changes no pod of a Cluster that lacks it', () => {
    const { config, affinity } = settings('pd', '', {});
    expect([config, affinity]).toEqual(['', undefined]);
  });
});

describe('a disruption budget', () => {
  const labels = { component: 'tikv' };

  test('lets one pod go, even the only one', () => {
    const { names } = blueprintOf('eks');
    expect([1, 6].map((pods) => budgetOf(names, 'tikv', labels, pods).content.spec.minAvailable)).toEqual([
      0, 5,
    ]);
  });

  test.each([
    [undefined, false],
    [{}, true],
    [{ matchLabels: { component: 'pd' } }, false],
    [{ matchExpressions: [{ key: 'component', operator: 'In', values: ['pd', 'tikv'] }] }, true],
    [{ matchExpressions: [{ key: 'component', operator: 'NotIn', values: ['tikv'] }] }, false],
    [{ matchExpressions: [{ key: 'other', operator: 'Exists' }] }, false],
    [{ matchExpressions: [{ key: 'other', operator: 'DoesNotExist' }] }, true],
  ])('gives way to one that selects %j: %s', (selector, covered) =>
    expect(isCovered([{ spec: { selector } }], [labels])).toBe(covered),
  );
});

describe('a claim', () => {
  const claim = (request, capacity, status = {}) => ({
    metadata: { name: 'c' },
    spec: { resources: { requests: { storage: request } }, storageClassName: 'slow' },
    status: { capacity: { storage: capacity }, ...status },
  });
  const pending = { conditions: [{ type: 'FileSystemResizePending', status: 'True' }] };

  test.each([
    [claim('1Ti', '1024Gi'), undefined],
    [claim('1Ti', '2Ti'), undefined],
    [claim('100Gi', '100Gi'), /100Gi, not 1Ti.*allowVolumeExpansion in StorageClass slow/],
    [claim('1Ti', '100Gi'), /CSI driver has not grown it/],
    [claim('1Ti', '100Gi', pending), /FileSystemResizePending/],
  ])('has grown only once its capacity has: %#', (found, why) =>
    expect(whyNotModified([found], '1Ti')).toEqual(why && expect.stringMatching(why)),
  );

  test('has its attributes class only once its status says so', () => {
    const statuses = [
      { currentVolumeAttributesClassName: 'fast' },
      { modifyVolumeStatus: { status: 'Infeasible' } },
    ];
    expect(statuses.map((status) => whyNotModified([claim('1Ti', '1Ti', status)], '1Ti', 'fast'))).toEqual([
      undefined,
      expect.stringContaining('fast is Infeasible'),
    ]);
  });

  test('that a scale-in left behind does not count, and sizes compare by value', () => {
    expect(isInUse({ metadata: { annotations: { 'tidb.pingcap.com/pvc-defer-deleting': 'then' } } })).toBe(
      false,
    );
    expect(largestSize([claim('', '1Ti'), claim('', '900Gi'), claim('1Pi')])).toBe('1Ti');
  });
});

test('a configuration that nests without end is refused by name', () => {
  const blueprint = blueprintOf('eks', { revision: { config: { pd: `${'a.'.repeat(5000)}a = 1` } } });
  expect(() => podSettings(blueprint, 'pd', {})).toThrow(/spec\.config\.pd .* nested more than 100 levels/);
});
