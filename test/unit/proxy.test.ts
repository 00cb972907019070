import { proxyFor } from '../../clients/proxy.ts';

const PROXY = 'http://proxy.test:3128';
const proxied = (server: string, NO_PROXY = '') =>
  proxyFor(new URL(server), { HTTPS_PROXY: PROXY, NO_PROXY }) !== undefined;

test.each(['localhost', '127.0.0.1', '127.8.9.10', '[::1]', '[::ffff:127.0.0.1]'])(
  '%s is never proxied',
  (host) => expect(proxied(`https://${host}:6443`)).toBe(false),
);

test.each([
  ['*', ['a.test', '192.0.2.1'], []],
  ['corp.test', ['corp.test', 'api.corp.test:6443'], ['notcorp.test', 'corp.test.other.test']],
  ['.corp.test', ['api.corp.test'], ['corp.test']],
  ['*.corp.test', ['api.corp.test'], ['corp.test']],
  [' , other.test , CORP.test', ['corp.test'], ['a.test']],
  ['corp.test:443', ['corp.test'], ['corp.test:6443']],
  ['192.0.2.1', ['192.0.2.1:6443'], ['192.0.2.10']],
  ['192.0.2.0/25', ['192.0.2.127'], ['192.0.2.128', 'a.test', '[2001:db8::1]']],
  ['2001:db8::/64', ['[2001:db8::1]'], ['[2001:db8:1::1]', '192.0.2.1']],
  ['2001:DB8:0::1', ['[2001:db8::1]:6443'], ['[2001:db8::2]']],
  ['[2001:db8::1]:6443', ['[2001:db8::1]:6443'], ['[2001:db8::1]']],
  ['.2.1,192.0.2.0/99,:443', [], ['192.0.2.1', 'a.test']],
])('NO_PROXY=%j exempts %j, and not %j', (list, direct, others) =>
  expect([...direct, ...others].filter((host) => proxied(`https://${host}`, list))).toEqual(others),
);

test.each([
  ['https://a.test', { https_proxy: 'proxy.test:3128' }, PROXY],
  ['https://a.test', { HTTPS_PROXY: PROXY, https_proxy: 'http://other.test' }, PROXY],
  ['https://a.test', { HTTPS_PROXY: PROXY, no_proxy: 'a.test' }, undefined],
  ['https://a.test', { HTTP_PROXY: PROXY }, undefined],
  ['http://a.test', { HTTPS_PROXY: PROXY }, undefined],
  ['http://a.test', { HTTP_PROXY: PROXY }, PROXY],
])('%s under %j goes through %s', (server, env, proxy) => expect(proxyFor(new URL(server), env)).toBe(proxy));

test('a bad proxy is refused without being quoted', () =>
  expect(() => proxyFor(new URL('https://a.test'), { HTTPS_PROXY: 'ftp://ann:hunter2@proxy.test' })).toThrow(
    /^HTTPS_PROXY must be an http:\/\/, https:\/\/ or socks5:\/\/ URL$/,
  ));
