/** `pawl plan`: what each resource's next pass would write. It needs read access to Kubernetes, and no Temporal. */
import { setMaxListeners } from 'node:events';
import { pino } from 'pino';
import { Registry } from 'prom-client';
import type { Tools } from '../../activities/step.ts';
import { eachOf } from '../../clients/async.ts';
import { connect } from '../../clients/kubernetes/client.ts';
import { contextNamespace, loadKubeconfig } from '../../clients/kubernetes/config.ts';
import { hasCode } from '../../clients/kubernetes/transport.ts';
import { jsonText } from '../../clients/json.ts';
import { Plan } from '../../clients/plan.ts';
import { messageOf, UsageError } from '../../domain/errors.ts';
import { titleOf } from '../../domain/identity.ts';
import { count } from '../../domain/text.ts';
import { finalizerOf, RECONCILE_WORKFLOW, type Controller } from '../../starters/controller.ts';
import type { Reconciler } from '../../starters/reconciler.ts';
import type { ProcessSettings } from '../../workers/settings.ts';
import { printAs, remark, showingProgress, type Format } from '../on-call/output.ts';
import { allKinds, parseArguments } from '../on-call/resources.ts';
import { assertRequired } from '../settings.ts';
import { planLines, type Row } from './output.ts';
import { planPass, type PlannedKind } from './pass.ts';
import { keysOf } from './resources.ts';

export interface PlanCall {
  args: string[];
  /** Every loaded controller, since a kind may be named that `settings.controllers` leaves out. */
  loaded: Controller[];
  settings: ProcessSettings;
  output: Format;
  allNamespaces?: boolean;
  ifResumed?: boolean;
}

async function passOf(
  { workflows }: Controller,
  { resource, hasWorkflow }: Reconciler,
): Promise<PlannedKind['pass']> {
  const [url, name] = hasWorkflow ? [workflows, resource.kind] : [RECONCILE_WORKFLOW, 'default'];
  const exported = (await import(url.href)) as Partial<Record<string, Partial<PlannedKind>>>;
  const pass = exported[name]?.pass;
  if (!pass) throw new Error(`${url.pathname} must export ${name} as lifecycle() returns it`);
  return pass;
}

export async function plan(call: PlanCall): Promise<void> {
  const { settings, output, allNamespaces, ifResumed: asIfResumed = false } = call;
  const { kind, name } = parseArguments(
    allKinds(call.loaded),
    call.args,
    'or pass its controller with --load',
  );
  if (name && allNamespaces) throw new UsageError('a name needs one namespace: use -n in place of -A');
  const namespace = allNamespaces
    ? undefined
    : (settings.namespace ?? (await contextNamespace(settings)) ?? 'default');
  // A plan answers its writes. One that a controller starts from elsewhere, such as a timer of its own, fails.
  const kube = connect(await loadKubeconfig(settings), { userAgent: 'pawl-cli' }).readOnly();
  const { signal } = new AbortController();
  setMaxListeners(0, signal);
  const rows: Row[] = [];
  const unread: string[] = [];

  async function planKind(controller: Controller, reconciler: Reconciler, tools: Tools): Promise<void> {
    const { resource: type, readOnly, owns } = reconciler;
    const found = await keysOf(reconciler, tools, settings, namespace);
    const keys = found.filter((key) => key.name === (name ?? key.name));
    if (keys.length === 0) return;
    assertRequired(controller.settings, settings);
    const steps = await new Plan().run('start', async () =>
      reconciler.steps(settings, tools, finalizerOf(controller)),
    );
    const hosted = {
      ...tools,
      type,
      readOnly,
      owns,
      steps,
      asIfResumed,
      pass: await passOf(controller, reconciler),
    };
    const planned = await showingProgress((show) => {
      let done = 0;
      return eachOf(keys, async (key) => {
        const row = {
          kind: type.kind,
          namespace: key.namespace ?? '',
          name: key.name,
          ...(await planPass(hosted, key)),
        };
        show(`Planned ${++done} of ${count(keys.length, type.kind)}`);
        return row;
      });
    });
    rows.push(...planned.sort((a, b) => (`${a.namespace} ${a.name}` < `${b.namespace} ${b.name}` ? -1 : 1)));
  }

  for (const controller of kind ? call.loaded : settings.controllers) {
    const tools: Tools = {
      kube,
      signal,
      log: pino({ level: 'silent' }),
      metrics: new Registry(),
      scope: { selector: settings.selector },
      watchTimeoutMs: settings.watchTimeout,
      wake: () => Promise.resolve(),
      writesAreOff: true,
    };
    for (const reconciler of controller.reconcilers.filter(
      ({ resource }) => resource === (kind?.type ?? resource),
    )) {
      await planKind(controller, reconciler, tools).catch((error: unknown) => {
        if (settings.selector && hasCode(error, 400))
          throw new UsageError(`--selector must be a label selector such as team=db: ${error.message}`);
        if (error instanceof UsageError || kind) throw error;
        unread.push(`${reconciler.resource.kind}: ${messageOf(error)}`);
      });
    }
  }

  if (kind && name && rows.length === 0) {
    const missing = titleOf(kind.type.kind, {
      namespace: kind.type.namespaced ? namespace : undefined,
      name,
    });
    throw new Error(`${missing} does not exist: check the name, -n and --selector`);
  }
  // Read back as plain JSON, since a field may hold a bigint.
  printAs(output, JSON.parse(jsonText(rows, true)), () => planLines(rows, output === 'wide'));
  if (
    rows.length === 0 &&
    namespace &&
    !settings.selector &&
    kind?.type.namespaced !== false &&
    unread.length === 0
  )
    remark(`No resources found in namespace ${namespace}. Add -A for every namespace.`);
  if (rows.some(({ state }) => state === 'Suspended'))
    remark('Add --if-resumed to see what the suspended resources would do.');
  for (const problem of unread) remark(`pawl: cannot plan ${problem}`);
  if (unread.length > 0 || rows.some(({ error }) => error)) process.exitCode = 1;
}
