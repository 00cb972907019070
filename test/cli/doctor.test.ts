import { jest } from '@jest/globals';
import { Suspensions } from '../../domain/suspension-kind.ts';
import { cliInProcess } from '../support/in-process-cli.ts';
import { Installation, withInstallation } from '../support/pawl.ts';
import { apiProxy } from '../support/proxies.ts';

function failuresIn({ stdout }) {
  return Object.fromEntries(
    JSON.parse(stdout).flatMap(({ ok, check, detail, fix }) => (ok ? [] : [[check, `${detail} | ${fix}`]])),
  );
}

const failures = async (installation, flags = '', env = {}) =>
  failuresIn(await cliInProcess(installation, `doctor -o json ${flags}`.trim(), env));

afterEach(() => jest.restoreAllMocks());

test(
  'doctor tells at once that a watcher has been killed',
  withInstallation(async (installation) => {
    const check = 'Watchers for zone-aware-update';
    const watcher = await installation.start('watcher');
    // Doctor listens for 7 s by this clock. While the clock stands still, a slow watcher cannot be late.
    const clock = jest.spyOn(performance, 'now').mockReturnValue(0);
    expect((await failures(installation))[check]).toBeUndefined();

    await watcher.kill();
    let now = 0;
    clock.mockImplementation(() => (now += 500));
    expect((await failures(installation))[check]).toMatch(
      /none is running.* \| start one with "pawl watcher/,
    );
  }),
);

test.concurrent('doctor asks for the Suspension kind only where a controller needs it', async () => {
  const api = await apiProxy();
  api.intercept(/\/apis\/pawl\.dev\//, ({ refuse }) => refuse(404, 'not found'));
  const [needed, unneeded] = await Promise.all(
    ['--controllers provisioner', ''].map((flags) =>
      failures(new Installation(), flags, { KUBECONFIG: api.kubeconfig }),
    ),
  );
  expect(needed['CRD for suspensions']).toMatch(/Consolidation cannot be stored \| pawl crds/);
  expect(unneeded['CRD for suspensions']).toBeUndefined();
});

test.concurrent('doctor names each Suspension that stops nothing', async () => {
  const specs = {
    real: { kind: 'zoneawareupdate', name: 'web' },
    everything: {},
    placed: { kind: 'Klusterlet', namespace: 'db' },
    misspelt: { kind: 'Consolidations' },
    named: { kind: 'Consolidation', name: 'default' },
    node: { kind: 'CalicoNode', name: 'n1' },
    all: { kind: 'consolidation' },
  };
  // They are cluster-scoped, so real ones would stop other tests' controllers.
  const items = Object.entries(specs).map(([name, spec]) => ({ metadata: { name }, spec }));
  const api = await apiProxy();
  api.intercept(new RegExp(`^GET .*/${Suspensions.plural}`), ({ response }) =>
    response.end(JSON.stringify({ metadata: {}, items })),
  );
  const result = await new Installation().cli('doctor -o json', { KUBECONFIG: api.kubeconfig });
  const found = failuresIn(result);
  expect(result.code).toBe(1);
  expect(Object.entries(found).filter(([check]) => check.startsWith('Suspension'))).toEqual([
    ['Suspension placed', expect.stringContaining('remove spec.namespace')],
    ['Suspension misspelt', expect.stringMatching(/no loaded controller has the kind Consolidations/)],
    ['Suspension named', expect.stringContaining('remove spec.name')],
  ]);
});
