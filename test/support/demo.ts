import { mkdtempSync, readdirSync, readFileSync } from 'node:fs';
import { eventually } from './eventually.ts';

/** A TMPDIR for one run. Every process of that run inherits it, which is how they are found. */
export function isolated(workspace) {
  const TMPDIR = mkdtempSync(workspace.path('tmp-'));
  const environment = (pid) => {
    try {
      return readFileSync(`/proc/${pid}/environ`, 'utf8');
    } catch {
      return '';
    }
  };
  const processes = () => readdirSync('/proc').filter((pid) => environment(pid).includes(`TMPDIR=${TMPDIR}`));
  const expectNoProcess = () => eventually(() => expect(processes()).toEqual([]), 10_000);
  return { TMPDIR, processes, expectNoProcess, files: () => readdirSync(TMPDIR) };
}

/** What `pawl demo` prints when it is not on a terminal. */
export function expectWholeDemo(stdout: string) {
  expect(stdout).toMatch(/Temporal UI +http:\/\/127\.0\.0\.1:\d+\nKubeconfig +\//);
  expect(
    [...stdout.matchAll(/batch \d: .*\((.*)\)/g)].slice(0, 7).map(([, pods]) => pods.replaceAll('web-', '')),
  ).toEqual(['9', '6, 3', '0', '10, 7, 4', '1', '11, 8, 5', '2']);
  expect(stdout).toMatch(/batch 3[^]*Killed the worker[^]*batch 4[^]*Rollout complete/);
  expect(stdout).toMatch(/\$ pawl plan[^]*\(web-10, web-7, web-4\), once approved[^]*12 writes for 1 of 1/);
  expect(stdout).toMatch(
    /Notification.* is stuck[^]*\$ pawl describe[^]*cannot delete resource "pods"[^]*\$ pawl retry/,
  );
  expect(stdout).toMatch(/Notification.* awaits approval[^]*4 of 12 pods, zone 2 of 3[^]*Approved/);
  expect(stdout.match(/Z +ZoneAwareUpdate default\/web +delete Pod/g)).toHaveLength(12);
  expect(stdout).toMatch(/delete Pod default\/web-10 +an approval by[^]*What to try next/);
  expect(stdout).toMatch(/Applied=True[^]*Available=True[^]*It is back[^]*Pass triggered by/);
  expect(stdout).toMatch(/ready +access[^]*ready +database[^]*Phase Running[^]*default +shop +passed/);
  expect(stdout).toMatch(/pod default\/doomed does not exist; release at [^]*The address is released/);
  expect(stdout).toMatch(
    /spot-a .* PDB [^]*spot-c .* NoFit [^]*Would remove spot-b[^]*its NodeClaim are gone/,
  );
  expect(stdout).not.toContain('\u001b');
}
