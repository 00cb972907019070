// What Temporal Cloud and a self-hosted server answer, where the dev server differs. All is served from loopback.
import { once } from 'node:events';
import http2 from 'node:http2';
import { PassThrough } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { status } from '@grpc/grpc-js';
import proto from '@temporalio/proto';
import { findSearchAttributes } from '../../cli/on-call/doctor.ts';
import { isCloud, Temporal } from '../../clients/temporal/connection.ts';
import { SearchAttributes } from '../../clients/temporal/search-attributes.ts';
import { listRunning } from '../../clients/temporal/workflows.ts';
import { SEARCH_ATTRIBUTES } from '../../domain/search-attributes.ts';
import { identity } from '../support/certificates.ts';

const CLOUD_NAME = 'pawl.a1b2c.tmprl.cloud';
const own = identity(CLOUD_NAME);
const { AddSearchAttributesRequest } = proto.temporal.api.operatorservice.v1;

/** `answer` returns a gRPC code and its message, or nothing for an empty reply. */
async function connect(answer, cloud = false) {
  const server = cloud ? http2.createSecureServer(own) : http2.createServer();
  server.on('stream', async (stream, headers) => {
    const refusal = answer(
      headers[':path'].split('/').pop(),
      (await buffer(stream.pipe(new PassThrough()))).subarray(5),
    );
    const trailers = { 'grpc-status': refusal?.[0] ?? 0, 'grpc-message': refusal?.[1] ?? '' };
    stream.respond({ ':status': 200, 'content-type': 'application/grpc' }, { waitForTrailers: true });
    stream.on('wantTrailers', () => stream.sendTrailers(trailers)).end(refusal ? undefined : Buffer.alloc(5));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const tls = cloud && { serverNameOverride: CLOUD_NAME, serverRootCACertificate: Buffer.from(own.cert) };
  const address = `127.0.0.1:${server.address().port}`;
  const temporal = new Temporal({ namespace: 'pawl.a1b2c', connection: { address, tls } });
  cleanups.push(async () => (await temporal.close(), server.close()));
  return temporal;
}
const cleanups = [];
afterAll(() => Promise.all(cleanups.map((cleanUp) => cleanUp())));

const ALL = [...SEARCH_ATTRIBUTES, 'PawlReason'];

/** A namespace that has the attributes `known`. `refuse` may refuse a request to add some. */
async function namespaceWith(known: string[], refuse, cloud = false) {
  const [requests, warnings] = [[], []];
  const temporal = await connect((method, body) => {
    if (method === 'CountWorkflowExecutions') {
      const unknown = ALL.find((name) => body.includes(`${name} =`) && !known.includes(name));
      return unknown && [status.INVALID_ARGUMENT, `invalid search attribute: ${unknown}`];
    }
    const names = Object.keys(AddSearchAttributesRequest.decode(body).searchAttributes);
    requests.push(names);
    return refuse(names) || void known.push(...names);
  }, cloud);
  const attributes = new SearchAttributes(temporal, { warn: (_, message) => warnings.push(message) });
  return { temporal, attributes, requests, warnings };
}

describe('search attributes', () => {
  test('on Temporal Cloud, the watcher and doctor give a tcld command that names only those missing', async () => {
    const known = ['PawlCluster', 'PawlKind', 'PawlName'];
    const refuse = () => [status.PERMISSION_DENIED, 'Request unauthorized.'];
    const { temporal, attributes, requests, warnings } = await namespaceWith(known, refuse, true);
    const command =
      'tcld namespace search-attributes add --namespace pawl.a1b2c ' +
      '--search-attribute PawlNamespace=Keyword --search-attribute PawlState=Keyword --search-attribute PawlReason=Keyword';
    await attributes.ensure();
    await attributes.ensure();
    expect(warnings).toEqual([expect.stringMatching(`add them with: ${command}$`)]);
    expect((await findSearchAttributes(temporal)).fix).toBe(`run: ${command}`);
    expect([attributes.available, requests]).toEqual([false, []]);

    known.push('PawlNamespace', 'PawlState');
    await attributes.ensure();
    expect([attributes.available, attributes.reasonColumn]).toEqual([true, undefined]);
    expect(await findSearchAttributes(temporal)).toEqual({
      detail: expect.stringMatching(/^registered, but .* PawlReason=Keyword$/),
    });

    known.push('PawlReason');
    await attributes.ensure();
    expect(attributes.reasonColumn).toBe('reason');
    expect(await findSearchAttributes(temporal)).toEqual({ detail: 'registered' });
  });

  test('a namespace with room for only four gets none', async () => {
    const known = ['A', 'B', 'C', 'D', 'E', 'F'];
    const { attributes, warnings } = await namespaceWith(
      known,
      (names) => known.length + names.length > 10 && [status.INVALID_ARGUMENT, 'cannot have more than 10'],
    );
    await attributes.ensure();
    expect(known).toHaveLength(6);
    expect(warnings).toEqual([expect.stringContaining('temporal operator search-attribute create')]);
  });

  test('a server that refuses to add an existing one gets the rest', async () => {
    const known = ['PawlKind'];
    const { attributes } = await namespaceWith(
      known,
      (names) => names.some((name) => known.includes(name)) && [status.ALREADY_EXISTS, 'already exists'],
    );
    await attributes.ensure();
    expect([attributes.available, known.toSorted()]).toEqual([true, ALL.toSorted()]);
  });

  test('a namespace with room for only five gets all but the reason', async () => {
    const refuse = (names) =>
      names.includes('PawlReason') && [status.INVALID_ARGUMENT, 'cannot have more than 10'];
    const { attributes } = await namespaceWith([], refuse);
    await attributes.ensure();
    expect([attributes.available, attributes.reasonColumn]).toEqual([true, undefined]);
  });
});

test.each([
  [`${CLOUD_NAME}:7233`, undefined, true],
  ['us-east-1.aws.api.temporal.io:7233', true, true],
  ['10.0.0.7:7233', { serverNameOverride: 'aws-us-east-1.region.tmprl.cloud' }, true],
  ['temporal.io.example.com:7233', { serverNameOverride: 'temporal' }, false],
])('whether %s with the TLS settings %j is Temporal Cloud: %s', (address, tls, expected) =>
  expect(isCloud({ namespace: 'pawl', connection: { address, tls } })).toBe(expected),
);

test('a list that the namespace’s rate limit refuses several times waits its turn', async () => {
  let refusals = 3;
  const temporal = await connect(() =>
    refusals-- > 0 ? [status.RESOURCE_EXHAUSTED, 'namespace rate limit exceeded'] : undefined,
  );
  expect(await listRunning(temporal, 'queue')).toEqual([]);
});

test('a namespace that does not exist is reported with the command that creates it', async () => {
  const temporal = await connect(() => [status.NOT_FOUND, 'Namespace pawl.a1b2c is not found.']);
  await expect(temporal.ping()).rejects.toThrow(
    '"temporal operator namespace create --namespace pawl.a1b2c"',
  );
});
