/** Tells one release, with its settings, from another, so that each gives every resource a pass. */
import { createHash } from 'node:crypto';
import { readdir, readFile } from 'node:fs/promises';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { jsonText } from '../clients/json.ts';
import { packageRoot } from '../clients/package-root.ts';
import { shortHash } from '../domain/identity.ts';
import type { Settings, Values } from '../domain/settings.ts';
import type { Controller } from './controller.ts';
import type { Reconciler } from './reconciler.ts';

/** The shared settings that change what a workflow does or shows. */
const SHARED = ['suspendSignals', 'payloadCodec'];

/** The built files that hold Pawl's code: the packed command, and the workflow bundles. */
const CODE = /^packed.|\.bundle\.js$/;

/** A version number would miss a build from a branch. */
async function hashOfCode(): Promise<string> {
  const folder = join(packageRoot, 'dist');
  const hash = createHash('sha256');
  const files = (await readdir(folder, { recursive: true })).filter((file) => CODE.test(file));
  for (const file of files.sort()) hash.update(await readFile(join(folder, file)));
  return hash.digest('hex');
}

let code: Promise<string> | undefined;

/** Secret settings are left out, since a hash in the memo would let a weak one be guessed. */
export async function releaseOf(
  { settings, reconcilers }: Controller,
  values: Values<Settings>,
): Promise<string> {
  const names = [...SHARED, ...Object.keys(settings).filter((name) => !settings[name]?.secret)];
  const versions = reconcilers.map(({ version }) => version ?? null);
  return shortHash(
    jsonText([await (code ??= hashOfCode()), versions, names.map((name) => values[name] ?? null)], true),
  );
}

/** The name under which Temporal lists a worker. A watcher reads the release from it. */
export function workerIdentity(release: string): string {
  return `${process.pid}@${hostname()}#${release}`;
}

export function runsRelease(identity: string, release: string): boolean {
  return identity.endsWith(`#${release}`);
}

/** The hash would miss a change to a secret setting. So while one is set, a reconciler counts as having no version. */
export function trustedVersion(
  { settings }: Controller,
  { version }: Reconciler,
  values: Values<Settings>,
): string | undefined {
  const hasSecret = Object.keys(settings).some(
    (name) => settings[name]?.secret && values[name] !== undefined,
  );
  return hasSecret ? undefined : version;
}
