/** Would this release change a Cluster that is in sync? It runs the real checks, and none of their writes. */
import { oneLine } from 'pawl';
import { TASK_NAMES } from '../domain/graph.ts';
import { whySkipped, type Rehearsal } from '../domain/dry-run.ts';
import { Clusters, type Cluster } from '../domain/resource.ts';
import { preflight } from './preflight.ts';
import type { Means } from './survey.ts';
import { checkTasks } from './walk.ts';

function verdict(writes: string[], problems: string[]): Rehearsal {
  return {
    result: writes.length + problems.length > 0 ? 'failed' : 'passed',
    writes,
    problems: problems.map(oneLine),
  };
}

async function rehearse(cluster: Cluster, means: Means): Promise<Rehearsal> {
  const found = await preflight(cluster, means);
  switch (found.next) {
    case 'nothing':
      return verdict([], [found.reason]);
    case 'report':
      return verdict([], [found.obstacle.message]);
    case 'chore': {
      if (!found.annotations || Object.keys(found.annotations).length === 0)
        return verdict([found.write.what], []);
      // A new default is itself a write, but what matters is all that would follow from it.
      const annotations = { ...cluster.metadata.annotations, ...found.annotations };
      const { writes, problems } = await rehearse(
        { ...cluster, metadata: { ...cluster.metadata, annotations } },
        means,
      );
      return verdict([found.write.what, ...writes], problems);
    }
    case 'tasks': {
      const findings = await checkTasks(found.survey, { pastWrites: true });
      const problems = TASK_NAMES.flatMap((name) => {
        const { verdict: own, writes, skipped } = findings[name];
        return own.state === 'Ready' || skipped || writes.length > 0 ? [] : `${name}: ${own.message}`;
      });
      return verdict(
        TASK_NAMES.flatMap((name) => findings[name].writes.map(({ what }) => what)),
        problems,
      );
    }
  }
}

/** One try, on the Cluster as it is now. */
export async function tryDry({ metadata }: Cluster, means: Means): Promise<Rehearsal> {
  const cluster = await means.control.get(Clusters, metadata);
  const skipped = cluster?.metadata.uid === metadata.uid ? whySkipped(cluster) : 'it has gone';
  if (cluster && !skipped) return rehearse(cluster, means);
  return { result: 'skipped', writes: [], problems: [skipped ?? ''] };
}
