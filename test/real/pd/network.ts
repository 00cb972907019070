// One closed network for PD and the operators, with the host names that Kubernetes would give to pods and Services.
import { appendFileSync } from 'node:fs';
import http from 'node:http';
import { createServer } from 'node:net';
import { once } from 'node:events';
import { NO_CLOUD } from '../../../sandbox/sandbox.ts';
import { LOOPBACK } from '../../../sandbox/workspace.ts';
import { openNetwork, type Reach } from '../support/network.ts';

const SERVICES = 8;
/** Every simulated TiKV and TiDB has this address. A request's Host header says which one is meant. */
const STAND_INS = '127.3.1.1';
const STATUS_PORTS = [10080, 20180];

export async function openDatabaseNetwork(workspace, reach: Reach = []) {
  async function listen(server) {
    await once(server.listen(0, LOOPBACK).unref(), 'listening');
    return server.address().port;
  }
  const services = Array.from({ length: SERVICES }, (_, index) => ({
    address: `127.3.0.${index + 1}`,
    server: createServer({ allowHalfOpen: true }),
  }));
  const standIns = new Map<string, (path: string) => [number, string]>();
  const status = http.createServer(({ headers, url }, response) => {
    const [code, body] = standIns.get(headers.host.replace(/(\.svc)?:\d+$/, ''))?.(url) ?? [
      503,
      'not running',
    ];
    response.writeHead(code, { connection: 'close' }).end(body);
  });

  const routes = {};
  for (const { address, server } of services) routes[`${address}:2379`] = await listen(server);
  const statusPort = await listen(status);
  for (const port of STATUS_PORTS) routes[`${STAND_INS}:${port}`] = statusPort;
  const network = await openNetwork(workspace, [...reach, routes]);

  const addresses = new Map<string, string>();
  function name(host: string, address: string) {
    if (!addresses.has(host)) {
      addresses.set(host, address);
      appendFileSync(network.hostsFile, `${address} ${host} ${host}.svc\n`);
    }
    return addresses.get(host);
  }

  return {
    publish: network.publish,
    start: (title: string, command: string[], env = {}) =>
      network.start(title, command, { ...NO_CLOUD, ...env }),
    /** The address of a pod that really runs. It stays the same for a later pod of that name. */
    addressOf: (host: string) => name(host, `127.2.0.${addresses.size + 1}`),
    /** Gives `accept` each connection that is made inside to port 2379 of `host`. */
    addService(host: string, accept) {
      const { address, server } = services.shift();
      server.on('connection', accept);
      name(host, address);
    },
    /** Answers on the status port of `host`, until the returned function is called. */
    standIn(host: string, answer) {
      name(host, STAND_INS);
      standIns.set(host, answer);
      return () => standIns.delete(host);
    },
  };
}
