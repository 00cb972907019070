// Random faults for a long time, against processes that are never restarted, so that a leak would show.
import { listRunning } from '../../../clients/temporal/workflows.ts';
import { taskQueue } from '../../../domain/identity.ts';
import { chooser, runCases, type Fault, type Result } from './fault.ts';
import { Run } from './run.ts';
import type { Site } from './site.ts';

const MIB = 2 ** 20;
const SAMPLE_MS = 5_000;
const CASES_A_ROUND = 2;

async function measure(site: Site, resident?: Run) {
  const { temporal, name, controller } = site.setting.installation;
  const sample = {};
  for (const role of ['watcher', 'worker'] as const) {
    const { text } = await site.process(role).get('/metrics');
    const mib = (metric) => Number(new RegExp(`^${metric} (\\d+)`, 'm').exec(text)[1]) / MIB;
    sample[`${role} heap MiB`] = mib('nodejs_heap_size_used_bytes');
    sample[`${role} resident MiB`] = mib('process_resident_memory_bytes');
  }
  for (const handle of resident?.handles ?? []) await handle.signal('reconcile').catch(() => undefined);
  const running = await listRunning(temporal, taskQueue(name, controller));
  const described = await Promise.all(
    running.map((each) => temporal.client.workflow.getHandle(each.workflowId).describe()),
  );
  return {
    ...sample,
    'longest history': Math.max(0, ...described.map(({ historyLength }) => historyLength)),
  };
}

/** Memory by its low point, which is what a garbage collection leaves, and history by its high point. */
function quarters(samples: object[]) {
  const part = (index) => samples.slice((samples.length * index) / 4, (samples.length * (index + 1)) / 4);
  const extreme = (figure) => (figure === 'longest history' ? Math.max : Math.min);
  return Object.fromEntries(
    Object.keys(samples[0]).map((figure) => [
      figure,
      [0, 1, 2, 3].map((index) =>
        Math.round(extreme(figure)(...part(index).map((sample) => sample[figure]))),
      ),
    ]),
  );
}

export async function soak(site: Site, faults: Fault[], seed: number, minutes: number) {
  // One copy lives throughout, so that there is a history that could grow. A lone lane has no room for it.
  const resident = site.scenario.lanes > 1 ? new Run(site) : undefined;
  await resident?.open();
  await resident?.play(...resident.copy.acts);
  const samples = [];
  // A sample that falls into an outage is skipped.
  const sampling = setInterval(
    () =>
      measure(site, resident).then(
        (each) => samples.push(each),
        () => undefined,
      ),
    SAMPLE_MS,
  );

  const choose = chooser(seed);
  const results: Result[] = [];
  const deadline = Date.now() + minutes * 60_000;
  while (Date.now() < deadline) {
    const [fault] = choose(faults, 1);
    const round = await runCases(site, fault, choose(fault.cases(site, choose), CASES_A_ROUND));
    results.push(
      ...round.map((each) => ({ ...each, failure: each.failure && `${fault.name}: ${each.failure}` })),
    );
  }
  clearInterval(sampling);
  await resident?.endsAs('settled');
  return { results, figures: quarters(samples) };
}
