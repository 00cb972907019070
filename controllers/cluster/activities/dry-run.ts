/** Finds what this release would change in a Synced Cluster. It runs the real checks and writes, in a plan. */
import { oneLine, Plan, type FieldChange } from 'pawl';
import { TASK_NAMES } from '../domain/graph.ts';
import { whySkipped, type Rehearsal } from '../domain/dry-run.ts';
import { Clusters, type Cluster } from '../domain/resource.ts';
import { preflight } from './preflight.ts';
import type { Means } from './survey.ts';
import type { Write } from './task.ts';
import { checkTasks } from './walk.ts';

function verdict(writes: string[], problems: string[], fields: Rehearsal['fields'] = {}): Rehearsal {
  const result = writes.length + problems.length > 0 ? 'failed' : 'passed';
  return { result, writes, problems: problems.map(oneLine), fields };
}

/** A plan fails a write to a cloud or to PD, which then has no fields to show. */
async function fieldsOf(writes: Write[]): Promise<Rehearsal['fields']> {
  const [plan, fields] = [new Plan(), new Map<string, FieldChange[]>()];
  for (const write of writes) await plan.run(write.what, () => write.run()).catch(() => undefined);
  for (const { step, verb, fields: changed = [] } of plan.writes)
    if (verb === 'update') fields.set(step, [...(fields.get(step) ?? []), ...changed]);
  return Object.fromEntries(fields);
}

async function rehearse(cluster: Cluster, means: Means): Promise<Rehearsal> {
  const found = await preflight(cluster, means);
  if (found.next === 'nothing') return verdict([], [found.reason]);
  if (found.next === 'report') return verdict([], [found.obstacle.message]);
  if (found.next === 'tasks') {
    const findings = await checkTasks(found.survey, { pastWrites: true });
    const problems = TASK_NAMES.flatMap((name) => {
      const { verdict: own, writes, skipped } = findings[name];
      return own.state === 'Ready' || skipped || writes.length > 0 ? [] : `${name}: ${own.message}`;
    });
    const writes = TASK_NAMES.flatMap((name) => findings[name].writes);
    return verdict(
      writes.map(({ what }) => what),
      problems,
      await fieldsOf(writes),
    );
  }
  if (Object.keys(found.annotations ?? {}).length === 0) return verdict([found.write.what], []);
  // Storing a new default flag is a write. Go on as if it were stored, to list the writes that it would cause.
  const annotations = { ...cluster.metadata.annotations, ...found.annotations };
  const then = await rehearse({ ...cluster, metadata: { ...cluster.metadata, annotations } }, means);
  return verdict([found.write.what, ...then.writes], then.problems, then.fields);
}

/** One try, on the Cluster as it is now. */
export async function tryDry({ metadata }: Cluster, means: Means): Promise<Rehearsal> {
  const cluster = await means.control.get(Clusters, metadata);
  const skipped = cluster?.metadata.uid === metadata.uid ? whySkipped(cluster) : 'it has gone';
  if (cluster && !skipped) return new Plan().run('check', () => rehearse(cluster, means));
  return { result: 'skipped', writes: [], problems: [skipped ?? ''], fields: {} };
}
