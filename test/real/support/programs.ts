// The real programs, and their CRDs, in the folder that PAWL_REAL_BIN names. docs/testing.md lists them.
import { readdirSync, readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { parseAllDocuments } from 'yaml';

export const real = (name: string) => resolve(process.env.PAWL_REAL_BIN, name);

/** Every object in the YAML files of one of its folders, such as "calico-crds". */
export function realObjects(folder: string) {
  return readdirSync(real(folder))
    .filter((file) => /\.ya?ml$/.test(file))
    .flatMap((file) =>
      parseAllDocuments(readFileSync(join(real(folder), file), 'utf8'), { logLevel: 'error' }),
    )
    .flatMap((document) => document.toJS({ maxAliasCount: -1 }) ?? []);
}
