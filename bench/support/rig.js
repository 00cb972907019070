// A sandbox with meters. The API server's audit log counts requests, and Temporal's own counter its actions,
// so nothing stands between the controller and the servers.
import { randomUUID } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { open } from 'node:fs/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import PQueue from 'p-queue';
import { onInterrupt } from '../../dist/cli/interrupt.js';
import { startApiServer, writeKubeconfig } from '../../dist/sandbox/control-plane.js';
import { packageRoot } from '../../dist/clients/package-root.js';
import {
  installCrds,
  NO_CLOUD,
  sandboxCrds,
  startSandbox,
  temporalEnv,
  withoutVariables,
} from '../../dist/sandbox/sandbox.js';
import { installProgram } from '../../dist/sandbox/programs.js';
import { startTemporal } from '../../dist/sandbox/temporal.js';
import { freePort } from '../../dist/sandbox/workspace.js';
import { controllers } from '../../dist/controllers/index.js';

export const PAWL = [await installProgram('node'), `${packageRoot}/bin/pawl.js`];
const USER = 'controller';
const RESTING_CORES = 0.25;
/** Pawl runs as in its image: on the same major version of Node, with the same variables for memory. */
const IMAGE_ENV = Object.fromEntries(
  [...readFileSync(`${packageRoot}/Dockerfile`, 'utf8').matchAll(/ (NODE_\w+|MALLOC_\w+)=(\S+)/g)].map(
    ([, name, value]) => [name, value],
  ),
);
const READS = ['get', 'list', 'watch'];

export const interrupt = onInterrupt();

export const median = (values) => values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)];
export const range = (length) => Array.from({ length }, (_, index) => index);

export async function until(reached, everyMs = 10) {
  for (;;) {
    const result = await reached();
    if (result) return result;
    await sleep(everyMs, undefined, { signal: interrupt });
  }
}

export async function timed(work) {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

export function inParallel(items, work) {
  return new PQueue({ concurrency: 16 }).addAll(items.map((item) => () => work(item)));
}

/** A probe, a lease, or a look for a kind that is not installed. These go on while there is nothing to do. */
function isPoll({ requestURI, objectRef, responseStatus }) {
  if (!objectRef || /\/namespaces\/kube-system$|\/leases/.test(requestURI)) return true;
  return responseStatus?.code === 404 && !objectRef.name && !objectRef.namespace;
}

export class Rig {
  /** What the controller has asked of the API server, less its watches and polls. */
  requests = [];
  #watches = 0;
  #unread = '';

  /** With `bare`, nothing acts on objects: there is no controller manager, scheduler or kubelet. */
  static async open(workspace, controller, { command, bare = false, temporal = {} }) {
    const rig = Object.assign(new Rig(), { workspace, controller, command, metricsPort: await freePort() });
    const chosen = controllers.filter(({ name }) => name === controller);
    const policy = {
      ...{ apiVersion: 'audit.k8s.io/v1', kind: 'Policy', omitStages: ['RequestReceived'] },
      rules: [{ level: 'Metadata', users: [USER] }],
    };
    // An administrator with its own name, so that the audit log separates the controller from the benchmark.
    const token = randomUUID();
    const options = {
      temporal: { metricsPort: rig.metricsPort, untuned: true, settings: temporal },
      administrators: { [USER]: token },
      apiServer: {
        'audit-policy-file': await workspace.write('audit.json', JSON.stringify(policy)),
        'audit-log-path': workspace.path('audit.log'),
        'audit-log-maxsize': '10000',
      },
    };
    const api = bare
      ? {
          ...(await startApiServer(workspace, options.apiServer, options.administrators)),
          temporal: await startTemporal(workspace, options.temporal),
        }
      : await startSandbox(workspace, chosen, options);
    await installCrds(api.kube, sandboxCrds(chosen));
    const access = { ...api.admin, token };
    const KUBECONFIG = await writeKubeconfig(workspace.path(USER), access);
    const env = {
      ...withoutVariables('PAWL_', 'OTEL_'),
      ...api.env,
      ...NO_CLOUD,
      ...(!command && IMAGE_ENV),
      ...temporalEnv(api.temporal.address),
      KUBECONFIG,
    };
    return Object.assign(rig, {
      kube: api.kube,
      daemons: [...new Set([...api.daemons, api.temporal.daemon])],
      address: api.temporal.address,
      access,
      env,
      audit: await open(workspace.path('audit.log')),
    });
  }

  /** Has the controller impersonate `user`, so that RBAC applies to it. */
  async actAs(user) {
    this.env.KUBECONFIG = await writeKubeconfig(this.workspace.path(user), { ...this.access, as: user });
  }

  /** Starts the controller under test, and waits until it is ready. A --command counts as ready once it opens a watch. */
  async start(role = 'run', flags = []) {
    await this.#readAudit();
    const [watches, started] = [this.#watches, performance.now()];
    const own = [...PAWL, role, `--controllers=${this.controller}`, '--listen=127.0.0.1:0', ...flags];
    const daemon = this.workspace.start(
      role,
      this.command ? ['sh', '-c', `exec ${this.command}`] : own,
      this.env,
    );
    await daemon.until(async () =>
      this.command ? (await this.#readAudit(), this.#watches > watches) : daemon.output.includes('"ready"'),
    );
    const status = (field) =>
      Number(new RegExp(`${field}:\\s+(\\d+)`).exec(readFileSync(`/proc/${daemon.pid}/status`, 'utf8'))[1]) /
      1024;
    this.daemons.push(daemon);
    this.running = {
      pid: daemon.pid,
      readyMs: performance.now() - started,
      peakMiB: () => status('VmHWM'),
      nowMiB: () => status('VmRSS'),
      stop: (signal = 'SIGTERM') => daemon.stop(signal),
    };
    return this.running;
  }

  /** Waits until the controller has made no request for a while, and returns the time of its last request. */
  async quiet(forMs = 3_000) {
    const since = Date.now();
    const last = () => Math.max(since, this.requests.at(-1)?.at ?? 0);
    await until(async () => (await this.#readAudit(), Date.now() - last() > forMs), 250);
    return last();
  }

  /** Waits until the servers have finished the last measurement's work, so that it does not slow the next one. */
  async rested() {
    const spent = () => [...this.#cpu().values()].reduce((sum, seconds) => sum + seconds, 0);
    await until(async () => {
      const before = spent();
      await sleep(2_000);
      return spent() - before < 2 * RESTING_CORES;
    });
  }

  /** Runs `work`, and adds to its result what the controller spent until it was quiet again. */
  async metered(work) {
    await this.#readAudit();
    const [first, actions] = [this.requests.length, await this.#actions()];
    const cpuBefore = this.#cpu();
    const result = await work();
    const lastRequestAt = await this.quiet();
    const requests = this.requests.slice(first);
    return {
      ...result,
      lastRequestAt,
      requests: requests.length,
      urls: requests.map(({ url }) => url),
      writes: requests.filter(({ verb }) => !READS.includes(verb)),
      actions: (await this.#actions()) - actions,
      peakMiB: this.running?.peakMiB(),
      cpu: [...this.#cpu()].map(([daemon, s]) => [daemon.options.name, s - (cpuBefore.get(daemon) ?? 0)]),
    };
  }

  /** Seconds of CPU so far, for each running program. Linux counts in hundredths of a second. */
  #cpu() {
    const seconds = ({ pid }) => {
      const [user, system] = readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ')[1].split(' ').slice(11);
      return (Number(user) + Number(system)) / 100;
    };
    return new Map(this.daemons.filter(({ running }) => running).map((each) => [each, seconds(each)]));
  }

  async #actions() {
    const text = await (await fetch(`http://127.0.0.1:${this.metricsPort}/metrics`)).text();
    const samples = text.match(/^action\{.*namespace="default".*$/gm) ?? [];
    return samples.reduce((sum, line) => sum + Number(line.split(' ').at(-1)), 0);
  }

  async #readAudit() {
    const lines = (this.#unread + (await this.audit.readFile('utf8'))).split('\n');
    this.#unread = lines.pop();
    for (const entry of lines.map((line) => JSON.parse(line))) {
      const { verb, requestURI, stageTimestamp } = entry;
      if (verb === 'watch') this.#watches++;
      else if (!isPoll(entry)) this.requests.push({ verb, url: requestURI, at: Date.parse(stageTimestamp) });
    }
  }
}
