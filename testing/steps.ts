/** A controller's steps, called in the test's process, with no Temporal and no watcher. */
import { fileURLToPath } from 'node:url';
import { pino } from 'pino';
import { Registry } from 'prom-client';
import { runStep } from '../activities/run-step.ts';
import type { Tools } from '../activities/step.ts';
import { loadControllers } from '../cli/launch.ts';
import { behindDoor, type Door } from '../clients/door.ts';
import { Kube } from '../clients/kubernetes/client.ts';
import { loadKubeconfig } from '../clients/kubernetes/config.ts';
import { Transport } from '../clients/kubernetes/transport.ts';
import { keepingSecrets } from '../clients/secrets.ts';
import type { Key, ResourceType } from '../domain/kubernetes.ts';
import { defaultsOf } from '../domain/settings.ts';
import { writeKubeconfig } from '../sandbox/control-plane.ts';
import { grant } from '../sandbox/rbac.ts';
import { startKubernetes } from '../sandbox/sandbox.ts';
import { USER } from '../sandbox/sandboxed.ts';
import { Workspace } from '../sandbox/workspace.ts';
import { finalizerOf } from '../starters/controller.ts';
import { declaredRules } from '../starters/permissions.ts';

interface StepOptions {
  /** The step's name. The default is `reconcile`, and a reconciler that has that also has `finalize`. */
  step?: string;
  args?: unknown[];
  /** Awaited before each write. It can change the world at that exact point, or throw to fail the write. */
  beforeWrite?: (write: string) => unknown;
}

interface StepResult {
  /** What the step returned, or "gone" or "suspended" if it did not run. */
  result: unknown;
  /** Such as "DELETE /api/v1/namespaces/a/pods/b", or the description given to `step.change`. */
  writes: string[];
}

/** A control plane on this machine, on which your test decides when each step runs. */
export interface StepTester {
  /** An administrator's client. */
  kube: Kube;
  /** Makes one attempt at one step of a resource. It rejects with the step's own error. */
  run(type: ResourceType, key: Key, options?: StepOptions): Promise<StepResult>;
  close(): Promise<void>;
}

const OPEN: Door = { permit: () => Promise.resolve() };

/** A door that tells `onWrite` of each write once. The writes that `onWrite` makes are not the step's. */
export function reportingDoor(onWrite: (description: string) => unknown): Door {
  // The Kubernetes client asks twice for each write: before it connects, and again before it sends.
  const asked = new Set<string>();
  return {
    async permit(description) {
      if (asked.delete(description)) return;
      await behindDoor(OPEN, () => Promise.resolve(description).then(onWrite));
      if (/^[A-Z]+ \//.test(description)) asked.add(description);
    },
  };
}

/** As Temporal carries a step's arguments and result. */
const throughJson = (value: unknown): unknown =>
  (JSON.parse(JSON.stringify({ value })) as { value?: unknown }).value;

async function testerIn(
  workspace: Workspace,
  module: URL,
  settings: Record<string, string>,
): Promise<StepTester> {
  const { signal } = workspace;
  const controllers = await loadControllers(fileURLToPath(module));
  const api = await startKubernetes(workspace, controllers);
  await grant(api.kube, USER, declaredRules(controllers, settings));
  const kubeconfig = await writeKubeconfig(workspace.path(USER), { ...api.admin, as: USER });
  const tools: Tools = {
    kube: new Kube(new Transport(await loadKubeconfig({ kubeconfig })), signal),
    log: pino({ level: 'silent' }),
    metrics: new Registry(),
    scope: {},
    signal,
    watchTimeoutMs: 120_000,
    wake: () => Promise.resolve(),
  };
  const kinds = await Promise.all(
    controllers.flatMap((controller) =>
      controller.reconcilers.map(async ({ resource: type, readOnly, owns, steps }) => {
        const values = defaultsOf(controller.settings, settings);
        return { type, readOnly, owns, steps: await steps(values, tools, finalizerOf(controller)) };
      }),
    ),
  );

  async function run(
    type: ResourceType,
    { namespace, name }: Key,
    options: StepOptions = {},
  ): Promise<StepResult> {
    const { step = 'reconcile', args = [], beforeWrite } = options;
    const kind = kinds.find((each) => each.type.kind === type.kind);
    if (!kind) throw new Error(`the module has no reconciler for ${type.kind}`);
    const body = kind.steps[step];
    if (!body)
      throw new Error(`${type.kind} has no step "${step}". It has: ${Object.keys(kind.steps).join(', ')}`);

    const writes: string[] = [];
    const door = reportingDoor(async (write) => (await beforeWrite?.(write), writes.push(write)));
    const call = {
      target: { kind: type.kind, namespace, name, clusterUid: '', scope: {} },
      passStartedAt: Date.now(),
    };
    const attempt = {
      ...tools,
      ...kind,
      kube: tools.kube.withSignal(signal, door),
      call,
      door,
      suspendSignals: false,
    };
    const work = (): ReturnType<typeof runStep> =>
      runStep(attempt, (given) => body(given, ...(args.map(throughJson) as never[])));
    const reply = await keepingSecrets(() => behindDoor(door, work));
    return { result: reply.type === 'done' ? throughJson(reply.value) : reply.type, writes };
  }
  return { kube: api.kube, run, close: () => workspace.close() };
}

/**
 * Starts a control plane for the controllers of `module`, and no Temporal. Their steps get only the declared permissions.
 *
 * @example
 * const steps = await startSteps(new URL('./dist/controller.js', import.meta.url));
 * const key = { namespace: 'default', name: 'shop' };
 * await steps.kube.create(Sites, { metadata: key, spec: { image: 'nginx' } });
 * const { result, writes } = await steps.run(Sites, key);
 * await steps.close();
 */
export function startSteps(module: URL, settings: Record<string, string> = {}): Promise<StepTester> {
  const workspace = new Workspace();
  return workspace.closingOnFailure(testerIn(workspace, module, settings));
}
