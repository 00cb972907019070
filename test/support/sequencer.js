// Starts the largest test files first, so that no slow one is left to run alone at the end. Jest does the same, but it
// would not count the parts that a file imports from the folder beside it.
import { existsSync, readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import Sequencer from '@jest/test-sequencer';

function sizeOf({ path }) {
  const folder = path.replace(/\.test\.ts$/, '');
  const parts = existsSync(folder) ? readdirSync(folder).map((name) => join(folder, name)) : [];
  const bytes = [path, ...parts].reduce((sum, file) => sum + statSync(file).size, 0);
  // Unit tests are quick whatever their size, so they fill the gaps at the end.
  return path.includes('/test/unit/') ? 0 : bytes;
}

export default class extends Sequencer {
  sort(tests) {
    return tests.toSorted((a, b) => sizeOf(b) - sizeOf(a));
  }
}
