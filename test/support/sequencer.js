// Starts the largest test files first, so that no slow one is left to run alone at the end. Jest does the same, but it
// would not count the parts that a file imports from a folder beside it.
import { readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import Sequencer from '@jest/test-sequencer';

function sizeOf({ path }) {
  // Unit tests are quick whatever their size, so they fill the gaps at the end.
  if (path.includes('/test/unit/')) return 0;
  const imports = readFileSync(path, 'utf8').matchAll(/^import .*'(\.\/.+)';$/gm);
  const parts = [...imports].map(([, part]) => join(path, '..', part));
  return [path, ...parts].reduce((sum, file) => sum + statSync(file).size, 0);
}

export default class extends Sequencer {
  sort(tests) {
    return tests.toSorted((a, b) => sizeOf(b) - sizeOf(a));
  }
}
