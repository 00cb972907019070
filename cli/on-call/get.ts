import { setTimeout as sleep } from 'node:timers/promises';
import { stringify } from 'yaml';
import { untilAborted } from '../../clients/async.ts';
import { messageOf, UsageError } from '../../domain/errors.ts';
import { onInterrupt } from '../interrupt.ts';
import { age, paint, print, printAs, remark, table, type Format } from './output.ts';
import { parseArguments } from './resources.ts';
import { inNamespace, type Entry, type Session } from './session.ts';

const WATCH_INTERVAL_MS = 2_000;

export interface GetOptions {
  output: Format;
  allNamespaces?: boolean;
  stuck?: boolean;
  watch?: boolean;
}

export function toRecord({ type, namespace = '', name, state, reason, since, workflowId }: Entry): object {
  return { kind: type.kind, namespace, name, state, reason, since, workflowId };
}

function toTable(entries: Entry[], { output, allNamespaces }: GetOptions): string[] {
  const columns: [string, (entry: Entry) => string][] = [
    ['KIND', ({ type }) => type.kind],
    ['NAME', ({ name }) => name || '-'],
    ['STATE', ({ state }) => paint(state)],
    ['SINCE', ({ since }) => age(since)],
    ['REASON', ({ reason }) => reason],
  ];
  if (allNamespaces) columns.unshift(['NAMESPACE', ({ namespace = '' }) => namespace]);
  if (output === 'wide') columns.splice(-1, 0, ['WORKFLOW', ({ workflowId }) => workflowId]);
  const rows = entries.map((entry) => columns.map(([, cell]) => cell(entry)));
  return table([columns.map(([heading]) => heading), ...rows], output !== 'wide');
}

/** Says where else to look, since an empty list from the wrong place reads as good news. */
export function noneFound(
  what: string,
  namespace: string | undefined,
  elsewhere: number,
  total: number,
): string {
  if (total === 0)
    return 'Temporal has no such workflows at all: check --cluster-name, TEMPORAL_NAMESPACE and that a watcher is running.';
  const where = namespace === undefined ? '' : ` in namespace ${namespace}`;
  return `No ${what} found${where}.${elsewhere > 0 ? ` Other namespaces have ${elsewhere}: add -A.` : ''}`;
}

export async function get(session: Session, args: string[], options: GetOptions): Promise<void> {
  const { kind, name } = parseArguments(session.kinds, args);
  if (name && options.allNamespaces)
    throw new UsageError('a name needs one namespace: use -n in place of -A');
  const namespace = options.allNamespaces ? undefined : await session.namespace();
  const read = async (): Promise<Entry[]> =>
    name ? [(await session.describe(await session.resource(args))).entry] : session.list(kind);
  const stuckOnly = (entries: Entry[]): Entry[] =>
    entries.filter(({ state }) => !options.stuck || state === 'Stuck');

  const all = await read();
  const entries = stuckOnly(inNamespace(all, namespace));
  if (entries.length === 0)
    remark(
      noneFound(
        options.stuck ? 'stuck resources' : 'resources',
        namespace,
        stuckOnly(all).length,
        all.length,
      ),
    );
  for (const each of new Set(all.map((entry) => entry.controller))) {
    if (await session.hasWorker(each)) continue;
    remark(`No worker is running for ${each.name}, so its states may be out of date.`);
  }
  if (options.watch) return watch(entries, async () => inNamespace(await read(), namespace), options);
  printAs(options.output, entries.map(toRecord), () => (entries.length > 0 ? toTable(entries, options) : []));
}

/** Prints a row for each change until interrupted. With --stuck, that includes a resource ceasing to be. */
async function watch(first: Entry[], read: () => Promise<Entry[]>, options: GetOptions): Promise<void> {
  const signal = onInterrupt();
  const shown = new Map<string, Entry>();
  let headed = false;

  function show(changes: Entry[]): void {
    for (const entry of changes) {
      shown.set(entry.workflowId, entry);
      if (options.output === 'json') print(JSON.stringify(toRecord(entry)));
      if (options.output === 'yaml') process.stdout.write(`---\n${stringify(toRecord(entry))}`);
    }
    if (options.output === 'json' || options.output === 'yaml' || changes.length === 0) return;
    // Laid out beside all that was shown before, so that the columns stay in line.
    const [heading = '', ...rows] = toTable([...changes, ...shown.values()], options);
    print(...(headed ? [] : [heading]), ...rows.slice(0, changes.length));
    headed = true;
  }

  function isNews(entry: Entry): boolean {
    const before = shown.get(entry.workflowId);
    if (before?.state === entry.state && (before.reason === entry.reason || entry.state === 'Gone'))
      return false;
    return !options.stuck || entry.state === 'Stuck' || before?.state === 'Stuck';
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
