import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { chosenBy } from '../../clients/kubernetes/config.ts';
import { maySignalUnchecked } from '../../domain/cluster-check.ts';

const folder = mkdtempSync(join(tmpdir(), 'pawl-test-'));
const before = process.env;
afterAll(() => {
  process.env = before;
  rmSync(folder, { recursive: true });
});

const ALL = ['reconcile', 'retry', 'suspend', 'resume'];
const ALL_BUT_RESUME = ALL.slice(0, 3);

test.each([
  ['a KUBECONFIG that names no file', undefined, {}, ALL_BUT_RESUME],
  ['no current context', 'contexts: [{ name: a }]', {}, ALL_BUT_RESUME],
  ['a current context', 'current-context: a', {}, ALL_BUT_RESUME],
  ['a broken kubeconfig', '{', {}, ALL_BUT_RESUME],
  ['a named context', undefined, { context: 'a' }, []],
  ['a named kubeconfig', undefined, { kubeconfig: 'a' }, []],
])('the signals that may go to an unchecked cluster, given %s', (name, text, settings, allowed) => {
  process.env = { ...before, KUBECONFIG: join(folder, name) };
  if (text !== undefined) writeFileSync(process.env.KUBECONFIG, text);
  const chosen = chosenBy(settings);
  expect(ALL.filter((signal) => maySignalUnchecked(signal, chosen))).toEqual(allowed);
});
