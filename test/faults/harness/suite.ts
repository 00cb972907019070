// Turns a scenario into tests. FAULTS chooses the quick sample, the whole sweep or the soak.
import { randomInt } from 'node:crypto';
import { crdName } from '../../../domain/crd.ts';
import { controllers } from '../../../controllers/index.ts';
import { PAWL } from '../../support/pawl.ts';
import { cancellation } from './cancellation.ts';
import { chooser, runCases, type Case, type Fault, type Result } from './fault.ts';
import { frozenWorker } from './frozen-worker.ts';
import { crash, missedEvents, rollBack, twoReleases, upgrade } from './process-faults.ts';
import { buildRelease } from './release.ts';
import { restoredEtcd, restoredTemporal } from './restores.ts';
import type { Scenario } from './scenario.ts';
import { Site } from './site.ts';
import { soak } from './soak.ts';
import { specFaults } from './spec-faults.ts';
import { temporalFaults } from './temporal-faults.ts';
import { watchFaults } from './watch-faults.ts';
import { lateWrite, lostReply } from './write-faults.ts';

const FAULTS = [
  ...[crash, lostReply, lateWrite, missedEvents],
  ...[...watchFaults, ...temporalFaults],
  ...[twoReleases, upgrade, rollBack],
  ...specFaults,
  ...[frozenWorker, cancellation, restoredTemporal, restoredEtcd],
];
const { FAULTS: mode = 'sample', FAULT_SEED, FAULT_CASES = '', SOAK_MINUTES = 20 } = process.env;
const seed = Number(FAULT_SEED ?? (mode === 'sample' ? 1 : randomInt(2 ** 31)));
const HOURS = 3 * 60 * 60_000;

/** Its end states are what every disturbed run is held to. */
async function recordUndisturbed(run) {
  const { acts, removal } = run.copy;
  const rest = async () => (await run.lookAgain(), run.state());
  await run.play(acts[0]);
  const creation = [...run.writes];
  await run.play(...acts.slice(1));
  const settled = await rest();
  await run.play(removal);
  const removed = await rest();
  const names = [...acts, removal].map(({ name }) => name);
  run.site.reference = { copy: run.copy, acts: names, writes: run.writes, creation, settled, removed };
}

/** How often a write is repeated can depend on timing, but every run makes it once. */
const isCertain = ({ label }: Case) => !/ #\d+$/.test(label);

function sweep(site: Site, fault: Fault) {
  const strikes = FAULT_CASES ? 1 : (site.scenario.strikes ?? 1);
  const cases = fault.cases(site, chooser(seed), strikes);
  return runCases(
    site,
    fault,
    cases.filter(({ label }) => RegExp(FAULT_CASES).test(label)),
  );
}

export function faultTests(scenario: Scenario) {
  const faults = FAULTS.filter(({ name }) => !scenario.immune?.includes(name));
  let site: Site;

  /** Straight to the terminal, since Jest holds back a file's output until its end. */
  function say(line: string) {
    if (mode !== 'sample') process.stdout.write(`${site.setting.installation.controller}: ${line}\n`);
  }

  function judge(name: string, results: Result[], startedAt: number) {
    const failures = results.flatMap(({ failure }) => failure ?? []);
    const tried = results.reduce((sum, each) => sum + each.tried, 0);
    const missed = results.flatMap((each) => each.missed);
    const seconds = Math.round((Date.now() - startedAt) / 1000);
    say(`${name}: ${tried} tried, ${failures.length} failed, ${missed.length} repeated, ${seconds} s`);
    if (missed.length > 0)
      say(`${name}: repeated, since a first copy did not make them: ${missed.join(', ')}`);
    for (const failure of failures) say(`${name}: ${failure}`);
    if (failures.length > 0) throw new Error(`Repeat with FAULT_SEED=${seed}\n\n${failures.join('\n\n')}`);
    expect(tried).toBeGreaterThan(0);
  }

  beforeAll(async () => {
    site = await Site.open(scenario);
    const [{ failure }] = await runCases(site, {}, [{ label: 'undisturbed', run: recordUndisturbed }]);
    if (failure) throw new Error(failure);
    say(`FAULT_SEED=${seed}; an undisturbed run writes ${site.reference.writes.join(', ')}`);
  }, HOURS);

  test('every field of the spec is edited, or has a reason not to be', () => {
    const { resource, edits, fixed } = site.reference.copy;
    const crd = controllers
      .flatMap(({ crds }) => crds)
      .find(({ metadata }) => metadata.name === crdName(resource.type));
    const fields = Object.keys(crd?.spec.versions[0].schema.openAPIV3Schema.properties.spec.properties ?? {});
    expect(Object.keys({ ...edits, ...fixed })).toEqual(expect.arrayContaining(fields));
    expect(Object.keys(edits)).not.toEqual([]);
  });

  if (mode === 'sample') {
    test('is safe and ends the same after a sample of crashes and lost replies', async () => {
      const [choose, startedAt] = [chooser(seed), Date.now()];
      const count = Math.min(2, scenario.lanes);
      const crashes = choose(crash.cases(site, choose).filter(isCertain), count);
      const lost = choose(lostReply.cases(site, choose).filter(isCertain), 1);
      expect([crashes.length, lost.length]).toEqual([count, 1]);
      judge('sample', await runCases(site, crash, [...crashes, ...lost]), startedAt);
    });
  }

  if (mode === 'sweep') {
    test.each(faults)(
      'is safe and ends the same after: $name',
      async (fault) => {
        const startedAt = Date.now();
        judge(fault.name, await sweep(site, fault), startedAt);
      },
      HOURS,
    );

    test.each(scenario.guards)(
      'is caught without its guard: $name',
      async ({ name, patch, fault: faultName, at, caught }) => {
        const fault = FAULTS.find((each) => each.name === faultName);
        const cases = fault.cases(site, chooser(seed)).filter(({ label }) => at.test(label));
        site.release = await buildRelease(site.setting.installation.controller, [patch]);
        await site.restore();
        const results = await runCases(site, fault, cases).finally(
          () => ((site.release = PAWL), site.restore()),
        );
        const failures = results.flatMap(({ failure }) => failure ?? []);
        say(`without ${name}: ${failures.length} of ${results.length} cases of ${faultName} fail`);
        expect(failures).toContainEqual(expect.stringMatching(caught));
      },
      HOURS,
    );
  }

  if (mode === 'soak') {
    test(
      'keeps its memory and its histories flat under random faults',
      async () => {
        const startedAt = Date.now();
        const { results, figures } = await soak(
          site,
          faults.filter(({ kills }) => !kills),
          seed,
          Number(SOAK_MINUTES),
        );
        say(`by quarter: ${JSON.stringify(figures)}`);
        judge('soak', results, startedAt);
        // The first quarter is warm-up. A rollover waits for the pass and the flood that are under way.
        const { 'longest history': histories, ...memory } = figures;
        expect(Math.max(...histories)).toBeLessThan(2_000);
        for (const [figure, [, early, , late]] of Object.entries(memory))
          expect({ figure, grew: late > early * 1.15 + 10 }).toEqual({ figure, grew: false });
      },
      HOURS,
    );
  }
}
