/** Runs a scenario under each fault, and reports. */
import { count } from '../../domain/text.ts';
import { Workspace } from '../../sandbox/workspace.ts';
import { cancellation } from './cancellation.ts';
import { chooser, runCases, type Case, type Fault } from './fault.ts';
import { frozenWorker } from './frozen-worker.ts';
import { crash, missedEvents, releaseFaults } from './process-faults.ts';
import { recordReference } from './reference.ts';
import { restoredEtcd, restoredTemporal } from './restores.ts';
import { rigFor, type Rig } from './rig.ts';
import type { CrashReport, Scenario } from './scenario.ts';
import { Site } from './site.ts';
import { specFaults } from './spec-faults.ts';
import { lostTemporal, temporalFaults } from './temporal-faults.ts';
import { watchFaults } from './watch-faults.ts';
import { lateWrite, lostReply } from './write-faults.ts';

const USUAL = [crash, lostReply, lateWrite, frozenWorker, lostTemporal];
export const FAULTS = [
  crash,
  lostReply,
  lateWrite,
  missedEvents,
  ...watchFaults,
  ...temporalFaults,
  ...releaseFaults,
  ...specFaults,
  frozenWorker,
  cancellation,
  restoredTemporal,
  restoredEtcd,
];

function faultsOf({ faults }: Scenario): Fault[] {
  if (faults === 'all') return FAULTS;
  const named = faults?.map((name) => {
    const fault = FAULTS.find((each) => each.name === name);
    if (fault) return fault;
    throw new Error(
      `faults: there is no "${name}". Choose from: ${FAULTS.map((each) => each.name).join('; ')}`,
    );
  });
  return named ?? USUAL;
}

function casesOf(site: Site, fault: Fault, seed: number): Case[] {
  const { only, sample, strikes } = site.scenario;
  const text = process.env.FAULT_CASES ?? '';
  const matching = (each?: number): Case[] =>
    fault.cases(site, chooser(seed), each).filter(({ label }) => {
      const title = `${fault.name}: ${label}`;
      return title.includes(text) && (only?.test(title) ?? true);
    });
  // A chosen write gets a copy to itself. Only a failure's own title names several writes.
  const single = matching();
  const cases = (text || only || sample) && single.length > 0 ? single : matching(strikes);
  // How often a write is repeated can depend on timing, but every run makes it once.
  return sample
    ? chooser(seed)(
        cases.filter(({ label }) => !/ #\d+$/.test(label)),
        sample,
      )
    : cases;
}

const quoted = (text: string): string => `'${text.replaceAll("'", "'\\''")}'`;

async function injectAll(site: Site, faults: Fault[]): Promise<CrashReport> {
  const { seed = Number(process.env.FAULT_SEED ?? 1), log = console.log } = site.scenario;
  await recordReference(site);
  const { writes, resting } = site.reference;
  log(`With no fault, it writes: ${writes.join(', ')}`);

  const injected: Record<string, number> = {};
  const failures: string[] = [];
  for (const fault of faults) {
    const startedAt = Date.now();
    const results = await runCases(site, fault, casesOf(site, fault, seed));
    const failed = results.flatMap(({ label, failure }) => {
      const title = `${fault.name}: ${label}`;
      return failure
        ? `${title}\n${failure}\nRepeat it with FAULT_SEED=${seed} FAULT_CASES=${quoted(title)}`
        : [];
    });
    const tried = (injected[fault.name] = results.reduce((sum, each) => sum + each.tried, 0));
    log(
      `${fault.name}: ${tried} injected, ${failed.length} failed, ${Math.round((Date.now() - startedAt) / 1000)} s`,
    );
    failures.push(...failed);
    // One bug usually fails under several faults, and each such case waits out its patience.
    if (failed.length > 0 && site.scenario.faults !== 'all') break;
    for (const failure of failed) log(failure);
  }
  if (failures.length > 0)
    throw new Error([`${count(failures.length, 'case')} failed.`, ...failures].join('\n\n'));
  if (!Object.values(injected).some(Boolean))
    throw new Error('no fault was injected: FAULT_CASES or "only" matches no case of this scenario');
  return { injected, resting };
}

/**
 * Plays a scenario once with no fault, and then once for each fault at each place. It rejects if something happens that
 * must never happen, or if a run does not end as the first did. The error names the write, and how to repeat the case.
 *
 * @example
 * await crashTest(new URL('./dist/controller.js', import.meta.url), {
 *   copy: (id) => ({
 *     resource: { type: Sites, key: { namespace: 'default', name: id } },
 *     acts: [
 *       { name: 'create', spec: { image: 'nginx:1' } },
 *       { name: 'change the image', spec: { image: 'nginx:2' } },
 *     ],
 *   }),
 * });
 */
export async function crashTest(subject: URL | Rig, scenario: Scenario): Promise<CrashReport> {
  const faults = faultsOf(scenario);
  const workspace = new Workspace();
  try {
    const rig = 'href' in subject ? await rigFor(subject, workspace, scenario.settings) : subject;
    const site = await Site.open(rig, scenario);
    return await injectAll(site, faults).finally(() => site.close());
  } finally {
    await workspace.close();
  }
}
