// The real PD processes of one database, and the Service in front of them.
import { existsSync } from 'node:fs';
import http from 'node:http';
import { connect } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { eventually } from '../../../sandbox/eventually.ts';
import { LOOPBACK } from '../../../sandbox/workspace.ts';
import { real } from '../support/programs.ts';
import { relay } from '../support/relay.js';

/** These keep a PD that has nothing to do from using the processor, and its leader in office on a busy machine. */
export const CALM = 'lease = 10\nelection-interval = "6s"\ntso-update-physical-interval = "1s"\n';

let lastPort = 20_000;

/** Resolves to the status and the bytes of PD's answer. */
function send(port: number, method: string, path: string, body?: string, timeoutMs = 10_000) {
  return new Promise<[number, Buffer]>((resolve, reject) => {
    const options = { host: LOOPBACK, port, method, path: `/pd/api/v1/${path}`, agent: false };
    const done = (reply) => buffer(reply).then((bytes) => resolve([reply.statusCode, bytes]), reject);
    http
      .request({ ...options, signal: AbortSignal.timeout(timeoutMs) }, done)
      .on('error', reject)
      .end(body);
  });
}

export class Members {
  /** By name: the `daemon`, its `port` on this machine, and whether the Service sends it requests (`ready`). */
  running = new Map();
  /** Every process so far. */
  daemons = [];
  /** Each request through `proxy` so far, as "STATUS path" with any reason. */
  answered = [];
  #founder;
  #turn = 0;
  #cut = false;
  #sockets = new Set();
  #joined = Promise.resolve();

  constructor(
    private workspace,
    private network,
    public service: string,
  ) {
    network.addService(service, (socket) => {
      const port = this.#next();
      if (this.#cut || !port) return socket.destroy();
      this.#sockets.add(socket.on('close', () => this.#sockets.delete(socket)));
      relay(socket, connect({ host: LOOPBACK, port, allowHalfOpen: true }));
    });
  }

  #next() {
    const ready = [...this.running.values()].filter(({ ready }) => ready);
    return ready[this.#turn++ % ready.length]?.port;
  }

  /** While cut, the Service is closed to the programs inside the network. Pawl and the test still reach PD. */
  cut(cut: boolean) {
    this.#cut = cut;
    if (cut) for (const socket of this.#sockets) socket.destroy();
  }

  hasData = (disk: string) => existsSync(this.workspace.path(`${disk}/member`));

  /** Resolves once the process answers or has ended. Members join one at a time, as etcd demands. */
  async start({ name, host, disk, config, flags = [], joins = false }) {
    const address = this.network.addressOf(host);
    const [inside, folder] = [++lastPort, this.workspace.path(disk)];
    const member = { port: await this.network.publish(inside), ready: false, daemon: undefined };
    const command = [
      real('pd-server'),
      `--config=${await this.workspace.write(`${disk}.toml`, config)}`,
      `--data-dir=${folder}`,
      `--client-urls=http://${address}:2379,http://${LOOPBACK}:${inside}`,
      `--peer-urls=http://${address}:2380`,
      ...flags,
    ];
    const launch = async () => {
      this.daemons.push((member.daemon = this.network.start(name, command)));
      this.running.set(name, member);
      void member.daemon.exited.then(() => this.running.get(name) === member && this.running.delete(name));
      const answers = () => send(member.port, 'GET', 'ping', undefined, 1_000);
      await member.daemon.until(answers, this.workspace.signal).catch(() => undefined);
    };
    await (joins && !this.hasData(disk) ? (this.#joined = this.#joined.then(launch, launch)) : launch());
    return member;
  }

  /** Starts a member with its addresses as flags. The first one founds the group, and the others join it. */
  async startWithFlags({ name, host, disk, config }) {
    this.#founder ??= disk;
    const founds = this.#founder === disk;
    const flags = [
      `--name=${name}`,
      `--advertise-client-urls=http://${host}.svc:2379`,
      `--advertise-peer-urls=http://${host}.svc:2380`,
      founds ? `--initial-cluster=${name}=http://${host}.svc:2380` : `--join=http://${this.service}:2379`,
    ];
    this.network.addressOf(host);
    if (!founds && !this.hasData(disk)) await eventually(() => this.ask('leader'));
    return this.start({ name, host, disk, config, flags, joins: !founds });
  }

  /** Answers as the API server's Service proxy would. */
  async proxy(path: string, body?: string, method = body ? 'POST' : 'GET') {
    const port = this.#next();
    if (!port) return [503, { message: `no endpoints available for service "${this.service}"` }];
    const [status, reply] = await send(port, method, path, body).catch((error) => [
      503,
      { message: `error trying to reach service: ${error.message}` },
    ]);
    this.answered.push(`${status} ${path}${status === 200 ? '' : ` ${reply.message ?? reply}`}`);
    return [status, reply];
  }

  /** Asks as an administrator with pd-ctl would, and rejects unless PD agrees. */
  async ask(path: string, body?: object, method?: string) {
    const [status, reply] = await this.proxy(path, body && JSON.stringify(body), method);
    if (status !== 200) throw new Error(`${path}: ${status} ${reply.message ?? reply}`);
    return JSON.parse(reply);
  }
}
