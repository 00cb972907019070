import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Command } from 'commander';
import { addSettings, readSettings } from '../../cli/settings.ts';
import { loadKubeconfig } from '../../clients/kubernetes/config.ts';
import { settingsFor } from '../../workers/settings.ts';
import { controllers } from '../../controllers/index.ts';

const allSettings = settingsFor(controllers);

const folder = mkdtempSync(join(tmpdir(), 'pawl-test-'));
const originalEnv = { ...process.env };
afterEach(() => (process.env = { ...originalEnv }));
afterAll(() => rmSync(folder, { recursive: true }));

function file(name, content) {
  writeFileSync(join(folder, name), content);
  return join(folder, name);
}

const AS_SAVED = [
  ['clean', (text) => text],
  ['with CRLF and a BOM', (text) => `\uFEFF${text.replaceAll('\n', '\r\n')}`],
  ['with CR alone', (text) => `# about\n${text}`.replaceAll('\n', '\r')],
  ['in UTF-16, as from PowerShell', (text) => Buffer.from(`\uFEFF${text}`, 'utf16le')],
  ['in big-endian UTF-16', (text) => Buffer.from(`\uFEFF${text}`, 'utf16le').swap16()],
  ['with comments and empty documents', (text) => `# about\n---\n---\n${text}# end\n---\n`],
];

describe('settings', () => {
  function read(text, flags = []) {
    const command = addSettings(new Command(), allSettings).parse(
      [`--config=${file('settings', text)}`, ...flags],
      { from: 'user' },
    );
    return readSettings(command, allSettings, allSettings);
  }

  test.each(AS_SAVED)('are read from a file %s', async (_, save) => {
    const settings = await read(
      save('controllers: [zone-aware-update]\nsignalRate: 7\nrolloutGateInterval: 1.5s\nlisten: "[::1]:0"\n'),
    );
    expect(settings).toMatchObject({
      signalRate: 7,
      rolloutGateInterval: 1500,
      listen: { host: '::1', port: 0 },
      selector: undefined,
    });
  });

  test('come from a flag, then a variable, then the file', async () => {
    Object.assign(process.env, { PAWL_NAMESPACE: 'env', PAWL_CLUSTER_NAME: 'env', PAWL_CONTEXT: '' });
    const settings = await read('namespace: file\nclusterName: file\ncontext: file\n', ['--namespace=flag']);
    expect(settings).toMatchObject({ namespace: 'flag', clusterName: 'env', context: 'file' });
  });

  test('keep text that looks like a number as it was typed', async () => {
    expect(await read('namespace: 007\nclusterName: 1e3\n')).toMatchObject({
      namespace: '007',
      clusterName: '1e3',
    });
  });

  test.each([
    ['sweepInterval: 30', /settings: sweepInterval must be a duration/],
    ['selector: {team: db}', /selector must be a plain value, written as for --selector/],
    ['rolloutPrometheusUrl: prometheus:9090', /rolloutPrometheusUrl must be an http/],
    ['namespace: a\nnamespace: b', /fix line 2 \(duplicate key\)/],
    ['namespace: a\n---\nnamespace: b', /several YAML documents/],
    ['- a', /must hold "key: value" lines/],
    ['namespace: *nowhere', /not valid YAML/],
  ])('refuse %j with the fix', (text, message) => expect(read(text)).rejects.toThrow(message));
});

describe('a kubeconfig', () => {
  const config = (name, port, user = '{token: t}') =>
    `current-context: ${name}\ncontexts:\n- {name: ${name}, context: {cluster: c, user: u}}\n` +
    `clusters:\n- {name: c, cluster: {server: "https://127.0.0.1:${port}"}}\nusers:\n- {name: u, user: ${user}}\n`;

  test.each(AS_SAVED)('is read %s', async (_, save) => {
    const loaded = await loadKubeconfig({ kubeconfig: file('config', save(config('one', 1))) });
    expect(loaded.getCurrentCluster().server).toBe('https://127.0.0.1:1');
  });

  test('in several files is merged as kubectl does: the first wins, and a missing one is skipped', async () => {
    process.env.KUBECONFIG = ['/nonexistent', file('a', config('one', 1)), file('b', config('two', 2))].join(
      ':',
    );
    expect((await loadKubeconfig({})).getCurrentContext()).toBe('one');
    expect((await loadKubeconfig({ context: 'two' })).getCurrentCluster().server).toBe('https://127.0.0.1:1');
  });

  test('finds a token file beside itself', async () => {
    file('token', 'secret');
    const options = {};
    await (
      await loadKubeconfig({ kubeconfig: file('config', config('one', 1, '{tokenFile: token}')) })
    ).applyToHTTPSOptions(options);
    expect(options.headers.Authorization).toBe('Bearer secret');
  });

  test.each([
    ['', /current-context is not set/],
    ['contexts: 3', /fix contexts/],
    [config('one', 'port'), /server of cluster "c" must be an https/],
    [config('one', 1, '{client-key: lost.pem}'), /client-key names .*lost.pem, which does not exist/],
  ])('that is incomplete says what to fix: %#', (text, message) =>
    expect(loadKubeconfig({ kubeconfig: file('config', text) })).rejects.toThrow(message),
  );
});
