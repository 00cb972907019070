import http from 'node:http';
import fc from 'fast-check';
import { parseJson } from '../../clients/json.ts';
import { Kube } from '../../clients/kubernetes/client.ts';
import { kubeconfigOf } from '../../clients/kubernetes/config.ts';
import { loadSecretKubeconfig } from '../../clients/kubernetes/secret-config.ts';
import { Transport } from '../../clients/kubernetes/transport.ts';
import { parseYamlMapping } from '../../clients/yaml-file.ts';
import { Pods } from '../../domain/kubernetes.ts';
import { serve } from '../../controllers/cluster/sandbox/serve.ts';

const TOO_DEEP = 'nested more than 100 levels deep';
const nested = (levels: number, inner = '') => '['.repeat(levels) + inner + ']'.repeat(levels);
const parseYaml = (text: string) => parseYamlMapping(text, (problem) => new Error(problem));

test.each([
  ['brackets', `a: ${nested(5000)}`],
  ['brackets that never close', `a: ${'['.repeat(100_000)}`],
  ['braces', `a: ${'{a: '.repeat(5000)}`],
  ['dashes', `a:\n${'- '.repeat(5000)}x`],
  ['complex keys', `${'? '.repeat(5000)}x`],
  ['indentation', Array.from({ length: 300 }, (_, n) => `${' '.repeat(n)}a:\n`).join('')],
  ['aliases', `a: &a ${nested(60, 'x')}\nb: ${nested(60, '*a')}`],
  ['an alias of itself', 'a: &a [*a]'],
])('a kubeconfig in a Secret is refused if nested too deeply by %s', (_, text) =>
  expect(loadSecretKubeconfig(text)).rejects.toThrow(TOO_DEEP),
);

test('aliases that double an empty list at each line are refused', () => {
  const lines = Array.from({ length: 40 }, (_, n) => `m${n + 1}: &m${n + 1} [*m${n}, *m${n}]`);
  return expect(loadSecretKubeconfig(['m0: &m0 []', ...lines].join('\n'))).rejects.toThrow('expands too far');
});

test('YAML may have exactly 100 levels, and any brackets in its strings', () => {
  expect(parseYaml(`a: ${nested(99, 'x')}\nb: "${nested(500)}"`).b).toBe(nested(500));
  expect(() => parseYaml(`a: ${nested(100)}`)).toThrow(TOO_DEEP);
});

test('JSON may have exactly 100 levels, whatever its strings hold', () =>
  fc.assert(
    fc.property(fc.string({ unit: fc.constantFrom(...'[]{}"\\a') }), fc.boolean(), (text, lossless) => {
      const within = `[${JSON.stringify(text)},${nested(99, JSON.stringify(text))}]`;
      expect(parseJson(within, lossless)).toEqual(JSON.parse(within));
      expect(parseJson(`[${within}]`, lossless)).toBeUndefined();
    }),
    { seed: 1 },
  ));

describe('an object that is nested too deeply', () => {
  const stop = new AbortController();
  afterAll(() => stop.abort());
  const deep = `{"metadata":{"name":"deep"},"spec":${nested(9000)},"status":{"phase":"Running"}}`;
  const plain = '{"metadata":{"name":"plain"}}';
  const writes = [];
  let kube: Kube;

  beforeAll(async () => {
    const address = await serve(http.createServer(), stop.signal, async ({ method, url }, response) => {
      if (method !== 'GET') writes.push(url);
      if (url.includes('watch=true'))
        return response.end([deep, plain].map((each) => `{"type":"ADDED","object":${each}}\n`).join(''));
      return response.end(url.includes('/deep') ? deep : `{"metadata":{},"items":[${deep},${plain}]}`);
    });
    const cluster = { server: `http://${address}`, 'insecure-skip-tls-verify': true };
    kube = new Kube(new Transport(await kubeconfigOf('test', cluster, {})));
  });

  test('is refused when read alone', () =>
    expect(kube.get(Pods, { name: 'deep' })).rejects.toThrow(`/pods/deep: the reply is ${TOO_DEEP}`));

  test.each([false, true])('stops no list or watch, and is never written back (%s)', async (lossless) => {
    const type = { ...Pods, lossless };
    const watched = [];
    const options = { resourceVersion: '1', timeoutMs: 5000, onOpen: () => undefined };
    await kube.watch(type, options, (_, object) => watched.push(object));
    for (const objects of [watched, await kube.list(type), await kube.listCached(type, {})]) {
      expect(JSON.parse(JSON.stringify(objects))).toMatchObject([
        { metadata: { name: 'deep' }, status: { phase: 'Running' } },
        { metadata: { name: 'plain' } },
      ]);
      await expect(kube.replace(type, objects[0])).rejects.toThrow(TOO_DEEP);
    }
    expect(writes).toEqual([]);
  });
});
