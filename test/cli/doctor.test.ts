import { Suspensions } from '../../domain/suspension-kind.ts';
import { Installation, withInstallation } from '../support/pawl.ts';
import { apiProxy } from '../support/proxies.ts';

async function failures(installation, flags = '', env = {}) {
  const { stdout } = await installation.cli(`doctor -o json ${flags}`.trim(), env);
  return Object.fromEntries(
    JSON.parse(stdout).flatMap(({ ok, check, detail, fix }) => (ok ? [] : [[check, `${detail} | ${fix}`]])),
  );
}

test.concurrent(
  'doctor tells at once that a watcher has been killed',
  withInstallation(async (installation) => {
    const check = 'Watchers for zone-aware-update';
    const watcher = await installation.start('watcher');
    expect((await failures(installation))[check]).toBeUndefined();
    await watcher.kill();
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
  const found = await failures(new Installation(), '', { KUBECONFIG: api.kubeconfig });
  expect(Object.entries(found).filter(([check]) => check.startsWith('Suspension'))).toEqual([
    ['Suspension real', expect.stringContaining('pawl suspend zoneawareupdates/NAME')],
    ['Suspension misspelt', expect.stringMatching(/no loaded controller has the kind Consolidations/)],
    ['Suspension named', expect.stringContaining('remove spec.name')],
  ]);
});
