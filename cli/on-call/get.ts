import { setTimeout as sleep } from 'node:timers/promises';
import { stringify } from 'yaml';
import { untilAborted } from '../../clients/async.ts';
import { messageOf, UsageError } from '../../domain/errors.ts';
import { AWAITS_APPROVAL } from '../../domain/report.ts';
import { onInterrupt } from '../interrupt.ts';
import { age, paint, print, printAs, remark, table } from './output.ts';
import { inNamespace, type Call, type Entry } from './session.ts';

const WATCH_INTERVAL_MS = 2_000;

type GetCall = Call<{ allNamespaces?: boolean; allClusters?: boolean; stuck?: boolean; watch?: boolean }>;

export function toRecord({
  clusterName,
  type,
  namespace = '',
  name,
  state,
  reason,
  since,
  progress,
  workflowId,
}: Entry): object {
  return {
    cluster: clusterName,
    kind: type.kind,
    namespace,
    name,
    state,
    reason,
    since,
    progress,
    workflowId,
  };
}

function toTable(entries: Entry[], { output, allNamespaces, allClusters, watch }: GetCall): string[] {
  const columns: [string, (entry: Entry) => string][] = [
    ['KIND', ({ type }) => type.kind],
    ['NAME', ({ name }) => name || '-'],
    ['STATE', ({ state }) => paint(state)],
    ['SINCE', ({ since }) => age(since)],
    ['REASON', ({ reason }) => reason],
  ];
  // A watch prints its heading once, so it cannot add the column later.
  if (watch || entries.some(({ progress }) => progress))
    columns.splice(-1, 0, ['PROGRESS', ({ progress }) => progress?.text ?? '-']);
  if (allNamespaces || allClusters) columns.unshift(['NAMESPACE', ({ namespace = '' }) => namespace]);
  if (allClusters) columns.unshift(['CLUSTER', ({ clusterName }) => clusterName || '-']);
  if (output === 'wide') columns.splice(-1, 0, ['WORKFLOW', ({ workflowId }) => workflowId]);
  const rows = entries.map((entry) => columns.map(([, cell]) => cell(entry)));
  return table([columns.map(([heading]) => heading), ...rows], output !== 'wide');
}

/**
 * The entries in `namespace`, and with `stuck` only those that are Stuck. If there are none it says where else to
 * look, since an empty list from the wrong place reads as good news.
 */
export function select(all: Entry[], namespace: string | undefined, stuck = false): Entry[] {
  const anywhere = all.filter(({ state }) => !stuck || state === 'Stuck');
  const found = inNamespace(anywhere, namespace);
  if (found.length > 0) return found;
  const where = namespace === undefined ? '' : ` in namespace ${namespace}`;
  const others = anywhere.length > 0 ? ` Other namespaces have ${anywhere.length}: add -A.` : '';
  remark(
    all.length === 0
      ? 'Temporal has no such workflows at all: check --cluster-name, TEMPORAL_NAMESPACE and that a watcher is running. Its /readyz names any CRD that it waits for.'
      : `No ${stuck ? 'stuck ' : ''}resources found${where}.${others}`,
  );
  return [];
}

export async function get(call: GetCall): Promise<void> {
  const { session, args, allNamespaces, allClusters } = call;
  const { kind, name } = await session.parse(args, { allClusters });
  if (name && allNamespaces) throw new UsageError('a name needs one namespace: use -n in place of -A');
  const namespace = allNamespaces
    ? undefined
    : allClusters
      ? session.settings.namespace
      : await session.namespace();
  const read = async (): Promise<Entry[]> =>
    name && !allClusters
      ? [(await session.describe(await session.resource(args))).entry]
      : (await session.list(kind, { allClusters })).filter((entry) => entry.name === (name ?? entry.name));

  const all = await read();
  const entries = select(all, namespace, call.stuck);
  for (const { controller, clusterName } of oneForEachQueue(all)) {
    if (await session.hasWorker(controller, clusterName)) continue;
    const where = allClusters && clusterName ? ` in ${clusterName}` : '';
    remark(`No worker is running for ${controller.name}${where}, so its states may be out of date.`);
  }
  if (call.watch) return watch(entries, async () => inNamespace(await read(), namespace), call);
  printAs(call.output, entries.map(toRecord), () => (entries.length > 0 ? toTable(entries, call) : []));
  if (call.output) return;
  const stuck = entries.find(({ state }) => state === 'Stuck');
  const first = stuck ?? entries.find(({ reason }) => reason.startsWith(AWAITS_APPROVAL));
  if (first && !allClusters) remark(`For the details and the way on: ${session.suggest('describe', first)}`);
  if (stuck) remark(`Stuck resources in Temporal UI: ${session.stuckLink(allClusters)}`);
}

export function oneForEachQueue(entries: Entry[]): Entry[] {
  return [
    ...new Map(entries.map((entry) => [`${entry.clusterName}/${entry.controller.name}`, entry])).values(),
  ];
}

/** Prints a row for each change until interrupted. With --stuck, that includes a resource that stops being Stuck. */
async function watch(first: Entry[], read: () => Promise<Entry[]>, call: GetCall): Promise<void> {
  const signal = onInterrupt();
  const shown = new Map<string, Entry>();
  let headed = false;

  function show(changes: Entry[]): void {
    for (const entry of changes) {
      shown.set(entry.workflowId, entry);
      if (call.output === 'json') print(JSON.stringify(toRecord(entry)));
      if (call.output === 'yaml') process.stdout.write(`---\n${stringify(toRecord(entry))}`);
    }
    if (call.output === 'json' || call.output === 'yaml' || changes.length === 0) return;
    // Column widths count the earlier rows too, so that the columns stay aligned.
    const [heading = '', ...rows] = toTable([...changes, ...shown.values()], call);
    print(...(headed ? [] : [heading]), ...rows.slice(0, changes.length));
    headed = true;
  }

  function isNews(entry: Entry): boolean {
    const before = shown.get(entry.workflowId);
    const same = before?.reason === entry.reason && before.progress?.text === entry.progress?.text;
    if (before?.state === entry.state && (same || entry.state === 'Gone')) return false;
    return !call.stuck || entry.state === 'Stuck' || before?.state === 'Stuck';
  }

  show(first);
  await untilAborted(signal, async () => {
    await sleep(WATCH_INTERVAL_MS, undefined, { signal });
    const entries = await read().catch((error: unknown) => remark(`pawl: ${messageOf(error)}; retrying`));
    if (!entries) return;
    const present = new Set(entries.map(({ workflowId }) => workflowId));
    const gone = [...shown.values()]
      .filter(({ workflowId }) => !present.has(workflowId))
      .map((entry): Entry => ({
        ...entry,
        state: 'Gone',
        reason: 'Its workflow has ended',
        since: new Date().toISOString(),
      }));
    show([...entries, ...gone].filter(isNews));
  });
}
