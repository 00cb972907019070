// One pod whose containers really run: their processes, restarts, probes and status.
import { readFileSync } from 'node:fs';
import { get as getHttp } from 'node:http';
import { get as getHttps } from 'node:https';
import { setTimeout as sleep } from 'node:timers/promises';
import { persist } from '../../../clients/async.ts';
import { hasCode } from '../../../clients/kubernetes/transport.ts';
import { Pods } from '../../../domain/kubernetes.ts';
import { containerCommand } from './container.ts';
import { openNetwork } from './network.ts';
import { volumesOf } from './volumes.ts';

/** A real kubelet waits 10 s and more between restarts, and about a minute between updates of a volume. */
const RETRY_MS = 1_000;

export class RunningPod {
  /** By name: each container's `runs` (one Daemon for each start), and whether it is `ready`. */
  containers = {};
  /** Why the pod's volumes or containers last failed to be set up. */
  error = '';
  network;
  #ending = new AbortController();
  #life: Promise<unknown>;
  #reported = Promise.resolve();

  constructor(
    public site,
    public pod,
  ) {
    for (const { name } of pod.spec.containers) this.containers[name] = { runs: [], ready: false };
    site.workspace.signal.addEventListener('abort', () => this.#ending.abort());
    this.#life = this.#live().catch((error) => (this.error = error.message));
  }

  get runs() {
    return Object.values(this.containers).flatMap(({ runs }) => runs);
  }

  /** What its containers have written, through all restarts. */
  get output() {
    return this.runs.map(({ output }) => output).join('');
  }

  /** Runs a command beside the first container, with its files, environment and network, as `kubectl exec` does. */
  async exec(command: string[]) {
    const run = await this.#start({ ...this.pod.spec.containers[0], command, args: [] });
    return { code: await run.exited, output: run.output };
  }

  async #start(container) {
    const { site, pod, network } = this;
    const image = site.imageOf(container.image);
    return network.start(
      container.name,
      await containerCommand(site, pod, container, image, this.#volumes, network.hostsFile),
    );
  }

  get #volumes() {
    return this.site.workspace.path(`pod-${this.pod.metadata.uid}`);
  }

  /** Sends SIGTERM, then SIGKILL after the grace period, and removes the pod. */
  async end(graceSeconds: number) {
    if (this.#ending.signal.aborted) return;
    this.#ending.abort();
    await this.#life;
    await Promise.all(this.runs.map((run) => terminate(run, graceSeconds)));
    await this.network?.close();
    await this.#write(() => this.site.kube.delete(Pods, this.pod.metadata, 0));
  }

  /** Resolves to false once the pod is ending. */
  #pause = (ms: number) => sleep(ms, true, { signal: this.#ending.signal }).catch(() => false);

  async #untilItWorks(attempt) {
    do
      try {
        return await attempt();
      } catch ({ message }) {
        this.error = message;
      }
    while (await this.#pause(RETRY_MS));
    throw new Error(this.error);
  }

  async #live() {
    const { site, pod } = this;
    if (pod.spec.initContainers) throw new Error('this kubelet runs no init containers');
    const refresh = volumesOf(site, pod, this.#volumes);
    await this.#untilItWorks(refresh);
    this.network = await openNetwork(site.workspace, [site.server, ...site.reach]);
    const keepFresh = async () => {
      while (await this.#pause(RETRY_MS)) await refresh().catch(() => undefined);
    };
    await Promise.allSettled([keepFresh(), ...pod.spec.containers.map((each) => this.#keepRunning(each))]);
  }

  async #keepRunning(container) {
    const state = this.containers[container.name];
    do {
      const run = await this.#untilItWorks(() => this.#start(container));
      state.runs.push(run);
      const setReady = (ready: boolean) => ((state.ready = ready), this.#report());
      setReady(false);
      await this.#supervise(container, run, setReady);
      if (!this.#ending.signal.aborted) setReady(false);
    } while (await this.#pause(RETRY_MS));
  }

  /** Returns when the process has ended, or the pod is ending. */
  async #supervise(container, run, setReady) {
    const { startupProbe, livenessProbe, readinessProbe } = container;
    const watch = (probe, verdict) => this.#probe(container, probe, run, verdict);
    const restart = () => terminate(run, this.pod.spec.terminationGracePeriodSeconds);
    if (startupProbe) await watch(startupProbe, (passed) => passed || restart());
    if (run.running && !readinessProbe) setReady(true);
    await Promise.all([
      readinessProbe && watch(readinessProbe, (passed) => void setReady(passed)),
      livenessProbe && watch(livenessProbe, (passed) => !passed && restart()),
    ]);
    while (run.running && (await this.#pause(100)));
  }

  /** Calls `verdict` whenever a threshold is reached, until it returns something. */
  async #probe(container, probe, run, verdict) {
    const { initialDelaySeconds = 0, periodSeconds, successThreshold, failureThreshold } = probe;
    const wait = async (seconds: number) =>
      (await Promise.race([this.#pause(seconds * 1000), run.exited])) === true;
    let [last, inARow] = [undefined, 0];
    for (let go = await wait(initialDelaySeconds); go; go = await wait(periodSeconds)) {
      const passed = await this.#answers(container, probe);
      [last, inARow] = [passed, passed === last ? inARow + 1 : 1];
      if (inARow === (passed ? successThreshold : failureThreshold) && (await verdict(passed))) return;
    }
  }

  async #answers({ ports }, { httpGet, timeoutSeconds }) {
    if (!httpGet) throw new Error((this.error = 'this kubelet makes only HTTP probes'));
    const inside = ports?.find(({ name }) => name === httpGet.port)?.containerPort ?? httpGet.port;
    const target = { host: '127.0.0.1', port: await this.network.publish(inside), path: httpGet.path };
    // A kubelet does not check the certificate of a pod that it probes.
    const options = {
      ...target,
      agent: false,
      rejectUnauthorized: false,
      signal: AbortSignal.timeout(timeoutSeconds * 1000),
    };
    return new Promise((resolve) =>
      (httpGet.scheme === 'HTTPS' ? getHttps : getHttp)(options, (reply) =>
        resolve(reply.resume().statusCode < 400),
      ).on('error', () => resolve(false)),
    );
  }

  #report() {
    const { metadata, spec } = this.pod;
    const containerStatuses = spec.containers.map(({ name, image }) => {
      const { ready, runs } = this.containers[name];
      return { name, image, ready, restartCount: Math.max(0, runs.length - 1) };
    });
    const [ready, lastTransitionTime] = [
      containerStatuses.every(({ ready }) => ready),
      new Date().toISOString(),
    ];
    const conditions = ['ContainersReady', 'Ready'].map((type) => ({
      type,
      status: ready ? 'True' : 'False',
      lastTransitionTime,
    }));
    const patch = {
      metadata: { uid: metadata.uid },
      status: { phase: 'Running', conditions, containerStatuses },
    };
    this.#reported = this.#reported.then(() =>
      this.#write(() => this.site.kube.patch(Pods, metadata, patch, 'status')),
    );
  }

  async #write(request) {
    const attempt = () =>
      request().catch((error) => {
        if (!hasCode(error, 404, 409, 422)) throw error;
      });
    await persist(attempt, this.site.workspace.signal).catch(() => undefined);
  }
}

async function terminate(run, graceSeconds: number) {
  if (!run.running) return true;
  // The daemon is bubblewrap. Its first child is the Daemon's tether, and its second the container's process 1.
  const child = Number(readFileSync(`/proc/${run.pid}/task/${run.pid}/children`, 'utf8').split(' ')[1]);
  if (child) process.kill(child, 'SIGTERM');
  const timer = setTimeout(() => run.stop(), child ? graceSeconds * 1000 : 0);
  await run.exited;
  clearTimeout(timer);
  return true;
}
