import fc from 'fast-check';
import { keepingSecrets, noteResource, noteSecrets } from '../../clients/secrets.ts';
import { concealed } from '../../domain/errors.ts';

const PATH = '/api/v1/namespaces/db/secrets/login';
const base64 = (text) => Buffer.from(text).toString('base64');
const resource = {
  metadata: { name: 'orders' },
  spec: { owner: 'shopper' },
  status: { error: 'leaked-before' },
};

function masked(body, text, path = PATH) {
  return keepingSecrets(async () => {
    noteResource(resource);
    noteSecrets(path, body);
    return concealed(text);
  });
}

test.each([
  [
    'a list',
    { items: [{ data: { a: base64('first-one') } }, { data: { a: base64('second-one') } }] },
    'first-one second-one',
    '*** ***',
  ],
  [
    'a URL’s password',
    { stringData: { url: 'postgres://app:p%40ss@word@db:5432/x' } },
    'p%40ss@word on db:5432',
    '*** on db:5432',
  ],
  ['SQL’s quoting', { stringData: { a: "it's-secret" } }, "near 'it''s-secret'", "near '***'"],
  ['a value that leaked into the status', { stringData: { a: 'leaked-before' } }, 'leaked-before', '***'],
  [
    'the resource’s own words',
    { stringData: { a: 'orders', b: 'shopper' } },
    'orders of shopper',
    'orders of shopper',
  ],
  ['a short value', { stringData: { port: '5432' } }, '5432 NTQzMg==', '5432 NTQzMg=='],
  ['a patch that removes a key', { data: { a: null } }, 'null', 'null'],
])('%s', async (_, body, text, expected) => expect(await masked(body, text)).toBe(expected));

test('a ConfigMap’s values are no secret, even in a namespace named secrets', async () => {
  const path = '/api/v1/namespaces/secrets/configmaps/secrets';
  expect(await masked({ stringData: { a: 'plain text' } }, 'plain text', path)).toBe('plain text');
});

test('no value shows, however it is quoted', () =>
  fc.assert(
    fc.asyncProperty(
      fc.string({ unit: 'binary', minLength: 12 }),
      fc.constantFrom(String, base64, encodeURIComponent, (text) => JSON.stringify(text).slice(1, -1)),
      async (value, quote) => expect(await masked({ data: { a: base64(value) } }, quote(value))).toBe('***'),
    ),
    { seed: 1 },
  ));
