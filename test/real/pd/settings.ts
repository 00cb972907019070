// The task pd-settings against a real PD. A second PD, first started with the same file, shows what is right.
import { stringify } from 'smol-toml';
import { pdSettings } from '../../../controllers/cluster/activities/tasks/pd-settings.ts';
import { defaultConfig } from '../../../controllers/cluster/sandbox/pd-config.ts';
import { eventually } from '../../support/eventually.ts';
import { CALM } from './members.ts';
import { startPd } from './site.ts';

const STORED = ['schedule', 'replication', 'pd-server', 'replication-mode', 'keyspace', 'micro-service'];
/** The settings for which not every value is valid. */
const CHOSEN = {
  'leader-schedule-policy': 'size',
  'region-score-formula-version': 'v1',
  'store-limit-version': 'v2',
  'location-labels': ['dc', 'rack'],
  'isolation-level': 'dc',
  'key-type': 'raw',
  'runtime-services': ['a', 'b'],
  'metric-storage': 'http://127.0.0.1:9',
  'dashboard-address': 'none',
  'replication-mode': 'majority',
  'enable-placement-rules': true,
  'check-region-split-interval': '20ms',
  'pre-alloc': ['a'],
  'halt-scheduling': true,
  'max-movable-hot-peer-size': 256n,
  'schedulers-v2': undefined,
  'store-limit': undefined,
};

/** For each setting, a value that is not its default. */
function otherThan(defaults) {
  const other = (key, value) => {
    if (key in CHOSEN) return CHOSEN[key];
    if (typeof value === 'object') return otherThan(value);
    if (/^(true|false)$/.test(value)) return String(value) === 'false';
    if (typeof value === 'string') return /^\d/.test(value) ? '1.5h' : 'other';
    return /ratio|memory-limit|tuner/.test(key) ? (value || 0.9) * 0.875 : BigInt(value + 1);
  };
  return Object.fromEntries(Object.entries(defaults).map(([key, value]) => [key, other(key, value)]));
}

async function storedIn({ api }) {
  const config = await eventually(() => api.config());
  // PD adds an entry for each store.
  delete config.schedule['store-limit'];
  config.keyspace['pre-alloc'] ??= [];
  return Object.fromEntries(STORED.map((section) => [section, config[section]]));
}

describe('PD’s stored settings', () => {
  let pd, status, first;
  beforeAll(async () => {
    pd = await startPd('settings', `${CALM}[replication]\nlocation-labels = ["zone", "host"]`);
    pd.addStore(0);
    await eventually(() => pd.stores.beat());
    first = await storedIn(pd);
  });

  /** Checks the task and runs its writes, as often as one pass would. */
  async function follow(name: string, text: string) {
    const survey = {
      get cluster() {
        return { metadata: {}, spec: { configRevisionRef: { name } }, status };
      },
      revision: { config: { pd: text } },
      warnings: [],
      learn: (facts) => (status = { ...status, ...facts }),
      liveDatabase: async () => ({ pd: {} }),
      pd: () => pd.api.report(),
      withPd: (work) => work(pd.api),
    };
    for (let round = 0; round < 3; round++) {
      const found = await pdSettings.check(survey);
      if (!Array.isArray(found)) return found;
      for (const write of found) await write.run();
    }
    return pdSettings.check(survey);
  }

  test('the simulated PD has the real one’s defaults', async () =>
    expect(await pd.api.defaults()).toMatchObject(defaultConfig()));

  test('every one becomes what a first start would have made it', async () => {
    const defaults = await pd.api.defaults();
    defaults.schedule['halt-scheduling'] = 'false';
    const file = Object.fromEntries(STORED.map((section) => [section, otherThan(defaults[section])]));
    const text = stringify(file, { numbersAsFloat: true });
    const fresh = await startPd('fresh', CALM + text);
    expect(await follow('everything', text)).toEqual({ state: 'Ready' });
    expect(await storedIn(pd)).toEqual(await storedIn(fresh));
    expect(status.pdSettings.names.length).toBeGreaterThan(60);
  });

  test('and goes back once no revision names it', async () => {
    expect(await follow('nothing', '')).toEqual({ state: 'Ready' });
    expect(await storedIn(pd)).toEqual(first);
  });

  test.each([
    ['a short span', '[schedule]\npatrol-region-interval = "500us"\nsplit-merge-interval = "0s"'],
    [
      'zeros',
      '[schedule]\nmax-merge-region-keys = 0\nmax-merge-region-size = 0\nmax-movable-hot-peer-size = 0',
    ],
    ['retired names', '[schedule]\ndisable-make-up-replica = true\n[pd-server]\ntrace-region-flow = true'],
    [
      'a mode',
      '[replication-mode]\nreplication-mode = "DR_AUTO_SYNC"\n[replication-mode.dr-auto-sync]\nlabel-key = "zone"',
    ],
    ['empty lists', '[keyspace]\npre-alloc = []\n[pd-server]\nruntime-services = []'],
    ['a limit', '[schedule.store-limit.1]\nadd-peer = 20.0\nremove-peer = 20.0'],
  ])('%s can be set, and left out again', async (name, text) => {
    expect(await follow(name, text)).toEqual({ state: 'Ready' });
    expect(await follow('nothing', '')).toEqual({ state: 'Ready' });
    expect(await storedIn(pd)).toEqual(first);
  });

  test('a value that PD refuses is reported with PD’s reason, and the others are still set', async () => {
    const text = '[schedule]\ntypo = 1\nleader-schedule-limit = 9\n[replication]\nisolation-level = "rack"';
    await expect(follow('wrong', text)).rejects.toThrow(
      /schedule\.typo \(config item typo not found\).*isolation-level must be one of location-labels/,
    );
    expect((await pd.api.config()).schedule['leader-schedule-limit']).toBe(9);
  });

  test('schedulers and label properties are only compared', async () => {
    const scheduler = (type) => follow(type, `[[schedule.schedulers]]\ntype = "${type}"`);
    expect(await scheduler('balance-leader')).toEqual({ state: 'Ready' });
    expect(await scheduler('shuffle-leader')).toMatchObject({ cause: 'PDSettingsDiffer' });

    const property = '[[label-property.reject-leader]]\nkey = "zone"\nvalue = "a"';
    expect(await follow('property', property)).toMatchObject({ cause: 'PDSettingsDiffer' });
    const change = { action: 'set', type: 'reject-leader', 'label-key': 'zone', 'label-value': 'a' };
    await pd.members.ask('config/label-property', change);
    expect(await follow('property', property)).toEqual({ state: 'Ready' });
  });
});
