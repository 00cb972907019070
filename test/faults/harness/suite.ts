// Turns a built-in controller's scenario into tests. docs/reliability.md says what FAULTS chooses.
import { randomInt } from 'node:crypto';
import { crashTest, type Scenario } from 'pawl/testing';
import { controllers } from '../../../controllers/index.ts';
import { crdName } from '../../../domain/crd.ts';
import type { Rig } from '../../../testing/faults/rig.ts';
import { PAWL, type Installation } from '../../support/pawl.ts';
import { env, kube, outages, sandbox, workspace } from '../../support/stack.ts';
import { NEXT_RELEASE, type Patch } from './patches.ts';
import { buildRelease } from './release.ts';
import { soak } from './soak.ts';

const { FAULTS = 'sample', FAULT_SEED, FAULT_PATIENCE_MS = 240_000, SOAK_MINUTES = 20 } = process.env;
const seed = Number(FAULT_SEED ?? (FAULTS === 'sample' ? 1 : randomInt(2 ** 31)));
/** Jest's limit on a test. It is long so that the harness's limit on each wait, whose error names the case, comes first. */
const HOURS = 3 * 60 * 60_000;

interface BuiltIn extends Omit<Scenario, 'copy'> {
  /** Called once, on a sandbox that the file has to itself. The installation is not started. */
  prepare(): Promise<
    Pick<Scenario, 'copy'> & Pick<Rig, 'api' | 'others' | 'started'> & { installation: Installation }
  >;
  /** It is not its controller's main scenario, so a release gives it only a sample of the faults. */
  variant?: boolean;
  /** By top-level field of the spec, why `edits` leaves it out. */
  fixed?: Record<string, string>;
  /** Guards whose removal the harness must notice: in the cases that `at` matches, with the complaint `caught`. */
  guards: { name: string; patches: Patch[]; fault: string; at: RegExp; caught: RegExp; lanes?: number }[];
}

export function faultTests({ prepare, variant, fixed, guards, ...options }: BuiltIn) {
  const mode = FAULTS === 'release' ? (variant ? 'sample' : 'sweep') : FAULTS;
  let rig: Rig, scenario: Scenario, controller: string;

  beforeAll(async () => {
    const { installation, copy, started, ...proxies } = await prepare();
    ({ controller } = installation);
    let next, starting;
    rig = {
      others: [],
      ...proxies,
      workspace,
      kube,
      outages,
      temporalAddress: sandbox.address,
      release: PAWL,
      nextRelease: () => (next ??= buildRelease(controller, NEXT_RELEASE)),
      clusterName: installation.name,
      flags: installation.argsWith([]),
      env: { ...env, ...installation.env },
      owns: [],
      started: async () => (starting ??= started?.()),
    };
    scenario = {
      ...options,
      seed,
      patienceMs: Number(FAULT_PATIENCE_MS),
      copy,
      // Straight to the terminal, since Jest holds back a file's output until its end.
      log: (line) => mode === 'sample' || process.stdout.write(`${controller}: ${line}\n`),
    };
  }, HOURS);

  if (mode === 'sample') {
    test(
      'is safe and ends the same after a sample of crashes and lost replies',
      async () => {
        const sample = Math.min(2, options.lanes);
        expect(await crashTest(rig, { ...scenario, faults: ['crash', 'lost reply'], sample })).toEqual({
          injected: { crash: sample, 'lost reply': sample },
          resting: [],
        });
      },
      HOURS,
    );
  }

  if (mode === 'sweep') {
    test(
      'is safe and ends the same after every fault',
      async () => expect(await crashTest(rig, { ...scenario, faults: 'all' })).toMatchObject({ resting: [] }),
      HOURS,
    );

    // Jest refuses an empty table.
    if (guards.length > 0)
      (process.env.FAULT_CASES ? test.skip : test).each(guards)(
        'is caught without its guard: $name',
        async ({ patches, fault, at, caught, lanes = options.lanes }) => {
          const release = await buildRelease(controller, patches);
          await expect(
            crashTest({ ...rig, release }, { ...scenario, faults: [fault], only: at, lanes }),
          ).rejects.toThrow(caught);
        },
        HOURS,
      );
  }

  if (mode === 'soak') {
    test(
      'keeps its memory and its histories flat under random faults',
      async () => {
        const { failures, figures } = await soak(rig, scenario, controller, Number(SOAK_MINUTES));
        scenario.log(`by quarter: ${JSON.stringify(figures)}`);
        expect(failures).toEqual([]);
        // The first quarter is warm-up. A rollover waits for the pass and the flood that are under way.
        const { 'longest history': histories, ...memory } = figures;
        expect(Math.max(...histories)).toBeLessThan(2_000);
        for (const [figure, [, early, , late]] of Object.entries(memory))
          expect({ figure, grew: late > early * 1.15 + 10 }).toEqual({ figure, grew: false });
      },
      HOURS,
    );
  }

  test('every field of the spec is edited, or has a reason not to be', async () => {
    const { resource, edits } = await scenario.copy('unused', kube);
    const crd = controllers
      .flatMap(({ crds }) => crds)
      .find(({ metadata }) => metadata.name === crdName(resource.type));
    const fields = Object.keys(crd?.spec.versions[0].schema.openAPIV3Schema.properties.spec.properties ?? {});
    expect(Object.keys({ ...edits, ...fixed })).toEqual(expect.arrayContaining(fields));
    expect(Object.keys(edits)).not.toEqual([]);
  });
}
