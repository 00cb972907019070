// PD's client against answers that a real PD gives in test/real.
import http from 'node:http';
import { Kube } from '../../clients/kubernetes/client.ts';
import { kubeconfigOf } from '../../clients/kubernetes/config.ts';
import { KubeError, Transport } from '../../clients/kubernetes/transport.ts';
import { PdApi, whyPdIsDown } from '../../controllers/cluster/clients/pd.ts';
import { reply, serve } from '../../controllers/cluster/sandbox/serve.ts';

const stop = new AbortController();
const OTHERS = { health: [], members: { members: [] }, 'config/replicate': { 'max-replicas': 3 } };
let answers;
let healths = [];
const address = await serve(http.createServer(), stop.signal, async ({ url }, response) => {
  if (url.endsWith('/health') && healths.length > 0) return reply(response, 200, healths.shift());
  const other = OTHERS[url.replace('/pd/api/v1/', '')];
  return other ? reply(response, 200, other) : reply(response, ...answers.shift());
});
const server = { server: `http://${address}`, 'insecure-skip-tls-verify': true };
const transport = new Transport(await kubeconfigOf('pd', server, {}));
const pd = new PdApi(new Kube(transport), '', stop.signal);
afterAll(() => (stop.abort(), transport.close()));

function listing(state_name: string, capacity: string, minutesAgo: number) {
  const last_heartbeat_ts = new Date(Date.now() - minutesAgo * 60_000).toISOString();
  return [
    200,
    { stores: [{ store: { address: 'a', state_name }, status: { capacity, last_heartbeat_ts } }] },
  ];
}

test.each([
  ['a store that a new leader has yet to hear from', listing('Disconnected', '0B', 4), 'Up'],
  ['a store that this leader has stopped hearing from', listing('Disconnected', '1TiB', 1), 'Disconnected'],
  ['a store that was silent long before this leader', listing('Disconnected', '0B', 20), 'Disconnected'],
  ['a member that passes the request to a former leader', [500, Buffer.from('not leader\n')], 'Up'],
  ['no store yet', [500, 'TiKV cluster not bootstrapped, please start TiKV first'], undefined],
])('the report after %s', async (_, first, state) => {
  answers = [first, listing('Up', '1TiB', 0)];
  expect((await pd.report()).stores?.[0].state).toBe(state);
});

test('a quorum that is lost only while the leadership is handed over is not reported', async () => {
  const names = ['a', 'b', 'c'];
  OTHERS.members = { members: names.map((name) => ({ name })) };
  healths = ['a', 'abc'].map((healthy) => names.map((name) => ({ name, health: healthy.includes(name) })));
  answers = [listing('Up', '1TiB', 0)];
  expect((await pd.report()).members.map(({ healthy }) => healthy)).toEqual([true, true, true]);
});

test.each([
  [500, 'GET /pd/api/v1/health: 500 Internal Server Error', 'its members reach no leader'],
  [503, 'no endpoints available', 'no endpoints available'],
  [503, 'error trying to reach service: i/o timeout', undefined],
])('PD is down, or only out of reach, after %d %j', (code, message, why) =>
  expect(whyPdIsDown(new KubeError(code, message))).toBe(why),
);
