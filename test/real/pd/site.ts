// Groups of real PD processes, each with simulated stores and with Pawl's client.
import http from 'node:http';
import { text } from 'node:stream/consumers';
import { Kube } from '../../../clients/kubernetes/client.ts';
import { kubeconfigOf } from '../../../clients/kubernetes/config.ts';
import { Transport } from '../../../clients/kubernetes/transport.ts';
import { PdApi } from '../../../controllers/cluster/clients/pd.ts';
import { reply, serve } from '../../../controllers/cluster/sandbox/serve.ts';
import { Workspace } from '../../../sandbox/workspace.ts';
import { Members } from './members.ts';
import { openDatabaseNetwork } from './network.ts';
import { Stores } from './stores.ts';

const workspace = new Workspace();
const { signal } = workspace;
const network = await openDatabaseNetwork(workspace);
afterAll(() => workspace.close());

export async function startPd(group: string, config: string, count = 1) {
  const members = new Members(workspace, network, `pd.${group}`);
  const stores = new Stores(members);
  async function start(name: string) {
    const host = `${name}.pd-peer.${group}`;
    const member = await members.startWithFlags({ name, host, disk: `${group}-${name}`, config });
    // etcd refuses a new member for some seconds after the last one has joined.
    if (!member.daemon.running && /unhealthy cluster/.test(member.daemon.output)) return start(name);
    if (!member.daemon.running) await member.daemon.crashed();
    member.ready = true;
  }
  const names = Array.from({ length: count }, (_, index) => `pd-${index}`);
  for (const name of names) network.addressOf(`${name}.pd-peer.${group}`);
  for (const name of names) await start(name);

  const address = await serve(http.createServer(), signal, async (request, response) => {
    const path = request.url.replace('/pd/api/v1/', '');
    reply(response, ...(await members.proxy(path, await text(request))));
  });
  const server = { server: `http://${address}`, 'insecure-skip-tls-verify': true };
  const transport = new Transport(await kubeconfigOf('pd', server, {}));
  signal.addEventListener('abort', () => (transport.close(), stores.close()));

  return {
    members,
    stores,
    start,
    api: new PdApi(new Kube(transport), '', signal),
    kill: (name: string) => members.running.get(name).daemon.stop(),
    addStore: (index: number) => stores.start(`disk-${index}`, `tikv-${index}.peer:20160`, 'v8.5.2'),
  };
}
