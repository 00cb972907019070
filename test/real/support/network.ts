// A network of their own for real programs, which often listen on every address or call the internet. Here they have
// only a loopback interface, and reach just the ports that the test passes through. It needs bubblewrap and nsenter.
import { once } from 'node:events';
import { mkdirSync, writeFileSync } from 'node:fs';
import { connect, createServer, isIP } from 'node:net';
import { join } from 'node:path';
import { packageRoot } from '../../../clients/package-root.ts';
import { LOOPBACK, type Workspace } from '../../../sandbox/workspace.ts';
import { relay } from './relay.js';

/**
 * Loopback ports of this machine that programs inside may reach. A port, "host:port" or URL keeps its address.
 * `{ 'pd.db:2379': port }` gives a port another address inside.
 */
export type Reach = (number | string | Record<string, number | string>)[];

const portOf = (address: number | string) => Number(/(\d+)\/?$/.exec(String(address))[1]);
const halfOpen = { allowHalfOpen: true };
let count = 0;

export async function openNetwork(workspace: Workspace, reach: Reach = []) {
  const folder = workspace.path(`net-${count++}`);
  const [door, hostsFile] = [join(folder, 'in'), join(folder, 'hosts')];
  mkdirSync(folder);

  const servers = [];
  async function serve(address, dial) {
    const server = createServer(halfOpen, (socket) => relay(socket, dial())).listen(address);
    servers.push(server.unref());
    await once(server, 'listening');
    return server;
  }

  const names = new Map([['localhost', LOOPBACK]]);
  const pairs = reach.flatMap((each) =>
    typeof each === 'object' ? Object.entries(each) : [[`${LOOPBACK}:${portOf(each)}`, each]],
  );
  const routes = [];
  for (const [inside, outside] of new Map(pairs)) {
    const [name, port] = inside.split(':');
    if (!isIP(name) && !names.has(name)) names.set(name, `127.1.0.${names.size}`);
    const path = join(folder, `out-${routes.length}`);
    await serve({ path }, () => connect({ host: LOOPBACK, port: portOf(outside), ...halfOpen }));
    routes.push({ host: names.get(name) ?? name, port: Number(port), path });
  }
  writeFileSync(hostsFile, [...names].map(([name, address]) => `${address} ${name}\n`).join(''));

  const holder = workspace.start('network', [
    ...['bwrap', '--unshare-user', '--uid', '0', '--gid', '0', '--cap-add', 'ALL', '--unshare-net'],
    ...['--die-with-parent', '--dev-bind', '/', '/', '--ro-bind', hostsFile, '/etc/hosts'],
    ...[process.execPath, join(packageRoot, 'test/real/support/inside.js'), JSON.stringify({ routes, door })],
  ]);
  const [, pid] = await holder.until(async () => /^pid (\d+)/m.exec(holder.output), workspace.signal);
  const published = new Map<number, Promise<number>>();

  function knock(port: number) {
    const [socket, header] = [connect({ path: door, ...halfOpen }), Buffer.alloc(2)];
    header.writeUInt16BE(port);
    socket.write(header);
    return socket;
  }

  /** The command that runs `command` in this network. */
  const enclose = (command: string[]) => [
    ...['nsenter', `--target=${pid}`, '--user', '--net', '--mount', '--preserve-credentials', '--wd=.'],
    ...command,
  ];

  return {
    hostsFile,
    enclose,
    start: (name: string, command: string[], env = {}) => workspace.start(name, enclose(command), env),
    /** Resolves to a loopback port of this machine that leads to 127.0.0.1:`port` inside. */
    publish(port: number) {
      const listen = async () => (await serve({ host: LOOPBACK, port: 0 }, () => knock(port))).address().port;
      if (!published.has(port)) published.set(port, listen());
      return published.get(port);
    },
    async close() {
      for (const server of servers) server.close();
      await holder.stop();
    },
  };
}
