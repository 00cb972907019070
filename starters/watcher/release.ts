/** Tells one release, with its settings, from another, so that each gives every resource a pass. */
import { createHash } from 'node:crypto';
import { readdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { jsonText } from '../../clients/json.ts';
import { packageRoot } from '../../clients/package-root.ts';
import { shortHash } from '../../domain/identity.ts';
import type { Settings, Values } from '../../domain/settings.ts';
import type { Controller } from '../controller.ts';

/** The shared settings that change what a workflow does or shows. */
const SHARED = ['suspendSignals', 'payloadCodec'];

/** A version number would miss a build from a branch. */
export async function hashOfCode(): Promise<string> {
  const folder = join(packageRoot, 'dist/packed');
  const hash = createHash('sha256');
  for (const file of (await readdir(folder)).sort()) hash.update(await readFile(join(folder, file)));
  return hash.digest('hex');
}

/** Secret settings are left out, since a hash in the memo would let a weak one be guessed. */
export function releaseOf(code: string, { settings }: Controller, values: Values<Settings>): string {
  const names = [...SHARED, ...Object.keys(settings).filter((name) => !settings[name]?.secret)];
  return shortHash(jsonText([code, names.map((name) => values[name] ?? null)], true));
}
