import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Command } from 'commander';
import fc from 'fast-check';
import { stringify } from 'yaml';
import { addSettings, readSettings } from '../../cli/settings.ts';
import { settingsFor } from '../../workers/settings.ts';
import { controllers } from '../../controllers/index.ts';

const allSettings = settingsFor(controllers);

const folder = mkdtempSync(join(tmpdir(), 'pawl-test-'));
const originalEnv = { ...process.env };
afterEach(() => (process.env = { ...originalEnv }));
afterAll(() => rmSync(folder, { recursive: true }));

const readFlags = async (flags: string[]) =>
  readSettings(
    addSettings(new Command(), allSettings).parse(flags, { from: 'user' }),
    allSettings,
    allSettings,
  );

function read(text: string, flags = []) {
  writeFileSync(join(folder, 'settings'), text);
  return readFlags([`--config=${join(folder, 'settings')}`, ...flags]);
}

describe('a slip is refused, with the fix,', () => {
  test.each([
    ['selector: !legacy', /line 1.*quotes/],
    ['selector: ! legacy', /line 1.*quotes/],
    ['namespace: a\nselector: !legacy team=db', /line 2.*quotes/],
    ['selector: !legacy,team=db', /line 1.*quotes/],
    ['selector: [team=db, !legacy ]', /line 1.*quotes/],
    ['selector: !!null', /line 1.*quotes/],
    ['selector: []', /selector is empty: give it a value, or remove it/],
    ['selector: [team=db, ""]', /selector is empty/],
    ['selector: ""', /selector is empty/],
    ['selector: " "', /selector is empty/],
    ['selector: |\n', /selector is empty/],
    ['selector:', /selector is empty/],
    ['namespace: ~', /namespace is empty/],
    ['context: ""', /context is empty/],
    ['kubeconfig: ""', /kubeconfig is empty/],
    ['calicoReportOnly:', /calicoReportOnly is empty/],
    ['calicoReportOnly: # true', /calicoReportOnly is empty/],
    ['calicoEtcdPassword: #hunter2', /calicoEtcdPassword is empty.*quotes/],
    ['calicoEtcdPassword: []', /calicoEtcdPassword is empty/],
    ['calicoEtcdPassword: !hunter2', /line 1.*quotes/],
    ['calicoEtcdPassword: &hunter2', /line 1.*quotes/],
    ['calicoEtcdPassword: &hunter2 and more', /line 1.*quotes/],
    ['calicoEtcdPassword: *hunter2', /line 1.*quotes/],
    ['calicoEtcdPassword: @hunter2', /line 1.*quotes/],
    ['calicoEtcdPassword hunter2: x', /is not a setting/],
    ...['\n', 'null\n', '---\n'].map((text) => [text, /settings is empty: write \{\}/]),
    ['selectr: team=db', /write it as selector/],
  ])('in the file: %j', async (text, fix) => {
    const { message } = await read(text).then(
      () => ({ message: 'accepted' }),
      (error) => error,
    );
    expect(message).toMatch(fix);
    expect(message).not.toContain('hunter2');
  });

  test.each([
    [['--selector='], /--selector is empty/],
    [['--selector', ' '], /--selector is empty/],
    [['--config=a.yaml', '--config=b.yaml'], /--config is given twice/],
    [['--context='], /--context is empty/],
    [['--kubeconfig='], /--kubeconfig is empty/],
    [['--config='], /--config is empty/],
    [['--calico-etcd-password', '--calico-report-only=true'], /--calico-etcd-password needs a value/],
  ])('in the flags: %j', (flags, fix) => expect(readFlags(flags)).rejects.toThrow(fix));

  test.each([
    ...['SELECTOR', 'NAMESPACE', 'CONTROLLERS', 'CONTEXT', 'CALICO_REPORT_ONLY', 'CONFIG', 'LOAD'].map(
      (name) => [`PAWL_${name}`, '', `PAWL_${name} is empty`],
    ),
    ['PAWL_SELECTORS', 'team=db', 'write it as PAWL_SELECTOR'],
    ['PAWL_CALICO_REPORTONLY', 'true', 'write it as PAWL_CALICO_REPORT_ONLY'],
    ['PAWL_LABEL_SELECTOR', 'team=db', 'write it as PAWL_SELECTOR'],
    ['PAWL_CONFIG_FILE', 'pawl.yaml', 'write it as PAWL_CONFIG'],
    ['pawl_namespace', 'db', 'write it as PAWL_NAMESPACE'],
  ])('in a variable: %s=%j', (name, value, fix) => {
    process.env[name] = value;
    return expect(readFlags([])).rejects.toThrow(fix);
  });
});

test('an empty variable is passed over where that widens nothing, as are a Service’s variables', async () => {
  Object.assign(process.env, {
    PAWL_SELECTOR: '',
    PAWL_LOG_LEVEL: '',
    PAWL_PORT: 'tcp://127.0.0.1:80',
    PAWL_SERVICE_HOST: '127.0.0.1',
  });
  expect(await read('selector: team=db')).toMatchObject({ selector: 'team=db', logLevel: 'info' });
});

test.each([
  ["selector: '!legacy'", { selector: '!legacy' }],
  ['selector: team=db,!legacy', { selector: 'team=db,!legacy' }],
  ["selector: [team=db, '!legacy']", { selector: 'team=db,!legacy' }],
  ['namespace: !!str 007', { namespace: '007' }],
  ['tidbPoll: &often 2s\nsweepInterval: *often', { tidbPoll: 2000, sweepInterval: 2000 }],
  ['tidbGates: []', { tidbGates: [] }],
  ['tidbGates: ""\ncalicoEtcdUsername: ""', { tidbGates: [], calicoEtcdUsername: '' }],
  ['{}', { selector: undefined }],
  ['rolloutDeadline: 1h30m', { rolloutDeadline: 5_400_000 }],
  ['rolloutDeadline: 1d12h0m0.5s', { rolloutDeadline: 129_600_500 }],
  ['rolloutDeadline: 1m500ms', { rolloutDeadline: 60_500 }],
  ['logLevel: INFO', { logLevel: 'info' }],
])('%j is read as meant', async (text, values) => expect(await read(text)).toMatchObject(values));

test.each(['1h30', '1h 30m', '-1h', '24d1s', '0m0s', '1M'])('%s is no duration', (text) =>
  expect(read(`rolloutDeadline: ${text}`)).rejects.toThrow('rolloutDeadline must be a duration'),
);

const marks = fc.constantFrom(...'!&*@%`|>~ab=-_.');
const typed = fc.string({ unit: marks, minLength: 1, maxLength: 6 });

test('a value typed without quotes is read as typed or refused, and a quoted one is always read', () =>
  fc.assert(
    fc.asyncProperty(typed, async (selector) => {
      const unquoted = await read(`selector: ${selector}\n`).catch(() => ({ selector }));
      expect(unquoted.selector).toBe(selector);
      expect((await read(stringify({ selector }))).selector).toBe(selector);
    }),
    { seed: 1, numRuns: 200 },
  ));
