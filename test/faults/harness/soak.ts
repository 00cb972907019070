// Random faults for a long time, against processes that are never restarted, so that a leak would show.
import { listRunning } from '../../../clients/temporal/workflows.ts';
import { taskQueue } from '../../../domain/identity.ts';
import { FAULTS } from '../../../testing/faults/crash-test.ts';
import { chooser, runCases } from '../../../testing/faults/fault.ts';
import { recordReference } from '../../../testing/faults/reference.ts';
import { Run } from '../../../testing/faults/run.ts';
import { Site } from '../../../testing/faults/site.ts';

const MIB = 2 ** 20;
const SAMPLE_MS = 5_000;
const CASES_A_ROUND = 2;

async function measure(site: Site, controller: string, resident?: Run) {
  const { temporal, rig } = site;
  const sample = {};
  for (const role of ['watcher', 'worker'] as const) {
    const text = await (await fetch(`${site.process(role).url}/metrics`)).text();
    const mib = (metric) => Number(new RegExp(`^${metric} (\\d+)`, 'm').exec(text)[1]) / MIB;
    sample[`${role} heap MiB`] = mib('nodejs_heap_size_used_bytes');
    sample[`${role} resident MiB`] = mib('process_resident_memory_bytes');
  }
  for (const handle of resident?.handles ?? []) await handle.signal('reconcile').catch(() => undefined);
  const running = await listRunning(temporal, taskQueue(rig.clusterName, controller));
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

export async function soak(rig, scenario, controller: string, minutes: number) {
  const site = await Site.open(rig, scenario);
  await recordReference(site);
  // One copy lives throughout, so that there is a history that could grow. A lone lane has no room for it.
  const resident = site.lanes > 1 ? await Run.open(site) : undefined;
  await resident?.play(...resident.copy.acts);
  const samples = [];
  // A sample that falls into an outage is skipped.
  const sampling = setInterval(
    () =>
      measure(site, controller, resident).then(
        (each) => samples.push(each),
        () => undefined,
      ),
    SAMPLE_MS,
  );

  const choose = chooser(scenario.seed);
  const faults = FAULTS.filter(({ kills }) => !kills);
  const failures = [];
  let tried = 0;
  const deadline = Date.now() + minutes * 60_000;
  while (Date.now() < deadline) {
    const [fault] = choose(faults, 1);
    for (const result of await runCases(site, fault, choose(fault.cases(site, choose), CASES_A_ROUND))) {
      tried += result.tried;
      if (result.failure) failures.push(`${fault.name}: ${result.label}\n${result.failure}`);
    }
  }
  clearInterval(sampling);
  await resident?.endsAs('settled');
  await site.close();
  scenario.log(`FAULT_SEED=${scenario.seed}; ${tried} injected, ${failures.length} failed`);
  return { failures, figures: quarters(samples) };
}
