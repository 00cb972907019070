import { Command } from 'commander';
import { addSettings, readSettings } from '../../cli/settings.ts';
import { etcdOptions } from '../../controllers/calico-node/clients/connect.ts';
import { readConfiguration } from '../../controllers/calico-node/domain/configuration.ts';
import { forecastOf, isExpected, trackNode } from '../../controllers/calico-node/domain/digest.ts';
import { datastoreType, settings } from '../../controllers/calico-node/domain/settings.ts';
import { messageOf } from '../../domain/errors.ts';
import { parseDuration } from '../../domain/units.ts';
import { podOwner } from '../support/calico.ts';
import { block, GONE, pod, rules, state, stored } from '../support/calico-state.ts';

const originalEnv = { ...process.env };
afterEach(() => (process.env = { ...originalEnv }));

function given(variables) {
  process.env = variables;
  return readSettings(addSettings(new Command(), settings).parse([], { from: 'user' }), settings, settings);
}

describe('upstream’s variables', () => {
  test.each([
    [{}, 'kubernetes'],
    [{ ETCD_ENDPOINTS: '' }, 'kubernetes'],
    [{ ETCD_ENDPOINTS: 'http://a:1, http://b:2/' }, 'etcdv3'],
    [{ ETCD_DISCOVERY_SRV: 'example.com' }, 'etcdv3'],
    [{ CALICO_API_GROUP: '', ETCD_DISCOVERY_SRV: '' }, 'kubernetes'],
    [{ ETCD_ENDPOINTS: 'http://a:1', DATASTORE_TYPE: 'kubernetes' }, 'kubernetes'],
    [{ PAWL_CALICO_DATASTORE: 'kubernetes', DATASTORE_TYPE: 'etcdv3' }, 'kubernetes'],
  ])('%j choose %s', async (variables, type) => expect(datastoreType(await given(variables))).toBe(type));

  const etcd = { ETCD_ENDPOINTS: 'https://a:1' };
  test.each([
    [{ DATASTORE_TYPE: 'etcd' }, 'DATASTORE_TYPE must be kubernetes or etcdv3'],
    [{ SYNC_NODE_LABELS: 'maybe' }, 'SYNC_NODE_LABELS must be true or false'],
    [{ AUTO_HOST_ENDPOINTS: 'true' }, 'AUTO_HOST_ENDPOINTS must be enabled or disabled'],
    [{ COMPACTION_PERIOD: '10' }, 'COMPACTION_PERIOD must be a duration'],
    [{ ETCD_ENDPOINTS: 'https://user:secret@a:1' }, /^ETCD_ENDPOINTS must be addresses(?!.*secret)/],
    [{ ETCD_ENDPOINTS: 'https://a:1,http://b:1' }, 'all https:// or all http://'],
    [{ CALICO_API_GROUP: 'v3' }, 'CALICO_API_GROUP must be crd.projectcalico.org/v1 or projectcalico.org/v3'],
    [{ ETCD_DISCOVERY_SRV: 'https://example.com' }, 'ETCD_DISCOVERY_SRV must be a domain'],
    [{ ...etcd, ETCD_DISCOVERY_SRV: 'example.com' }, 'not both'],
    [{ ...etcd, ETCD_USERNAME: 'calico' }, 'ETCD_PASSWORD'],
    [{ ...etcd, ETCD_CA_CERT_FILE: '/nonexistent' }, 'ETCD_CA_CERT_FILE must name a file'],
    [{ ...etcd, ETCD_CERT_FILE: 'package.json', ETCD_KEY_FILE: 'package.json' }, 'a certificate and its key'],
  ])('%j are refused', (variables, message) =>
    expect(given(variables).then(etcdOptions)).rejects.toThrow(message),
  );

  test('keep the password out of errors', async () => {
    await given({ ...etcd, ETCD_USERNAME: 'calico', ETCD_PASSWORD: 'planted-password' });
    expect(messageOf(new Error('planted-password was refused'))).toBe('*** was refused');
  });

  test('override the configuration, and are published with it', async () => {
    const variables = {
      ...etcd,
      SYNC_NODE_LABELS: 'F',
      AUTO_HOST_ENDPOINTS: 'ENABLED',
      ENABLED_CONTROLLERS: 'policy',
    };
    const node = {
      syncLabels: 'Enabled',
      hostEndpoint: { createDefaultHostEndpoint: 'Disabled', templates: [{}] },
    };
    expect(rules(node, await given(variables))).toMatchObject({
      ...{ syncLabels: false, readOnly: undefined, endpoints: { createDefault: true, templates: [] } },
      status: { environmentVars: { SYNC_NODE_LABELS: 'false', AUTO_HOST_ENDPOINTS: 'enabled' } },
    });
  });
});

describe('the configuration', () => {
  test.each([
    ...[
      ['1h30m0s', 5_400_000],
      ['1.5s', 1_500],
      ['250ms', 250],
      ['0', 0],
    ],
    ...['15', '-1m', '1d', '1m ', 'x1m', ''].map((text) => [text, undefined]),
  ])('reads the duration %j as %s', (text, ms) => expect(parseDuration(text)).toBe(ms));

  test('takes no field that is not valid for its default', () =>
    expect(rules({ leakGracePeriod: '15 minutes', hostEndpoint: { autoCreate: 'enabled' } })).toMatchObject({
      ...{ graceMs: 0, endpoints: undefined },
      problems: [
        expect.stringContaining('leakGracePeriod'),
        expect.stringContaining('hostEndpoint.autoCreate'),
      ],
    }));

  test('with no node section leaves host endpoints alone, and still collects', () =>
    expect(readConfiguration(stored({ controllers: {} }), {})).toMatchObject({
      endpoints: undefined,
      graceMs: 900_000,
    }));

  test.each([{ calicoReportOnly: true }, { selector: 'a=b' }])(
    'with %j writes no status and compacts nothing',
    (setting) =>
      expect(rules({}, { calicoDatastore: 'etcdv3', ...setting })).toMatchObject({
        ...{ readOnly: expect.stringContaining('is set'), status: undefined, compactionMs: 0 },
      }),
  );
});

describe('the watcher', () => {
  const blocks = [block('10.0.0.0/30', 'n1', [podOwner('h', 'n1', 'web')])];
  const [healthy, leaked] = [state(blocks, { pods: { web: pod('n1') } }), state(blocks)];

  /** The seconds at which it signals, given the state from each second on. It looks only when it has asked to. */
  function signals(timeline, until) {
    const times = [];
    let [tracked, current] = [trackNode(timeline[0], undefined, 0), timeline[0]];
    for (let second = 1; second <= until; second++) {
      if (!timeline[second] && !(tracked.recheckAt <= second * 1000)) continue;
      const next = trackNode((current = timeline[second] ?? current), tracked, second * 1000);
      if (!isExpected(tracked.digest, next.digest)) times.push(second);
      tracked = next;
    }
    return times;
  }

  test('says nothing of a suspect that lasts less than 30 s', () =>
    expect(signals({ 0: healthy, 10: leaked, 39: healthy, 50: leaked, 79: state([]) }, 1000)).toEqual([]));

  test('signals one that lasts, and again when it ends', () =>
    expect(signals({ 0: healthy, 10: leaked, 100: healthy }, 1000)).toEqual([40, 100]));

  test('waits no longer than the grace period', () => {
    const short = { rules: rules({ leakGracePeriod: '5s' }) };
    expect(signals({ 0: { ...healthy, ...short }, 10: { ...leaked, ...short } }, 20)).toEqual([15]);
  });

  test('signals a lost node at once, and ever more rarely while its work stays undone', () =>
    expect(signals({ 0: leaked, 1: { ...leaked, ...GONE } }, 1100)).toEqual([1, 61, 181, 421, 721, 1021]));

  describe('while a lost node has pods', () => {
    const names = [...Array(40).keys()].map((n) => `web-${n}`);
    const full = [
      block(
        '10.0.0.0/26',
        'n1',
        names.map((name) => podOwner(name, 'n1', name)),
      ),
    ];
    const withPods = (count, rest = GONE) =>
      state(full, {
        ...rest,
        pods: Object.fromEntries(names.slice(0, count).map((name) => [name, pod('n1')])),
      });
    const living = withPods(40, {});

    test('signals once the deletions pause for 3 s', () =>
      expect(signals({ 0: living, 1: withPods(40), 10: withPods(39), 12: withPods(38) }, 60)).toEqual([
        4, 15,
      ]));

    test('signals every 30 s if they never pause, and at once after the last', () => {
      const timeline = [living, ...names.map((_, n) => withPods(39 - n))];
      expect(signals(timeline, 60)).toEqual([31, 40]);
    });

    test('signals a node that comes back, because a pass may have seen it gone', () =>
      expect(signals({ 0: living, 1: withPods(40), 2: living }, 60)).toEqual([2]));

    test('still reminds of work that stays undone', () =>
      expect(signals({ 0: living, 1: withPods(39) }, 200)).toEqual([4, 64, 184]));

    test('does not forecast that it is deserted', () =>
      expect([withPods(1), withPods(0, {}), withPods(0)].map(forecastOf)).toEqual([
        undefined,
        undefined,
        'deserted',
      ]));
  });

  test('does not signal the work that the workflow has just done', () =>
    expect(signals({ 0: { ...leaked, ...GONE }, 1: state([block('10.0.0.0/30', 'n1')], GONE) }, 10)).toEqual(
      [],
    ));
});
